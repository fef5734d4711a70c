from kfp import dsl

from components.curate import curate
from components.distill import distill
from components.ending import finish
from components.evaluate import evaluate
from components.lookup import lookup
from components.sweep import choose, measure_trial
from components.train import train
from pipelines.ending import gate_and_register
from pipelines.pods import Pods, pipeline


@pipeline
def sweep(pods: Pods, lookup_plan: str, key: str, trials: list[dict[str, str]]) -> None:
    """Train once for each value of a parameter, choose on half of each suite, and gate the winner on the other half."""
    with dsl.ExitHandler(pods.finishing(finish(promotes=False))):
        found = pods.cpu(lookup(plan=lookup_plan), cached=False).outputs
        suites = found["curate_data"]
        # One at a time, so that trials which share a teacher take its traces from the cache.
        with dsl.ParallelFor(trials, parallelism=1) as trial:
            taught = distill(plan=trial.distill_plan, data=found["distill_data"], occasion=found["occasion"])
            traces = pods.gpu(taught, "teacher").outputs["traces"]
            rows = pods.cpu(curate(plan=trial.curate_plan, data=suites, traces=traces)).outputs["rows"]
            training = train(
                plan=trial.train_plan, data=found["train_data"], store_state=found["store_state"], rows=rows
            )
            made = {"traces": traces, "rows": rows, "model": pods.gpu(training, "train").outputs["model"]}
            measuring = measure_trial(plan=trial.evaluate_plan, data=suites, value=trial.setting, **made)
            measured = pods.gpu(measuring, "judge").outputs["trial"]
        best = pods.cpu(choose(key=key, trials=trials, measured=dsl.Collected(measured)), cached=False).outputs
        evaluation = pods.gpu(
            evaluate(plan=best["evaluate_plan"], data=found["evaluate_data"], model=best["model"]),
            "judge",
            cached=False,
        )
        winner = {name: best[name] for name in ("traces", "rows", "model")}
        gate_and_register(pods, best["register_plan"], found["data_commit"], evaluation, **winner)
