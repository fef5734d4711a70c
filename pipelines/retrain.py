from kfp import dsl

from components.curate import curate
from components.distill import distill, distill_shard
from components.ending import finish
from components.evaluate import begin_attempt, evaluate, evaluate_suite
from components.lookup import lookup
from components.promote import promote_version
from components.train import train
from flexjudge.params.cluster import MAX_PARALLEL
from pipelines.ending import gate_and_register
from pipelines.pods import Pods, pipeline


@pipeline
def retrain(
    pods: Pods,
    lookup_plan: str,
    distill_plan: str,
    curate_plan: str,
    train_plan: str,
    evaluate_plan: str,
    register_plan: str,
    shards: list[str],
    suites: list[str],
    promote: bool,
) -> None:
    """Retrain a judge, gate it and register it. Each plan is a stage's settings with the digests of its inputs."""
    with dsl.ExitHandler(pods.finishing(finish(promotes=promote))):
        found = pods.cpu(lookup(plan=lookup_plan), cached=False).outputs
        # The GPU tasks of each loop put their replies in the store, and the CPU task after it gathers them.
        # With no shards or suites, as on a laptop, that task makes the replies itself.
        teaching = {"plan": distill_plan, "data": found["distill_data"], "occasion": found["occasion"]}
        with dsl.ParallelFor(shards, parallelism=MAX_PARALLEL) as shard:
            sharded = pods.gpu(distill_shard(**teaching, shard=shard), "teacher")
        traces = pods.cpu(distill(**teaching)).after(sharded).outputs["traces"]
        rows = pods.cpu(curate(plan=curate_plan, data=found["curate_data"], traces=traces)).outputs["rows"]
        training = train(plan=train_plan, data=found["train_data"], store_state=found["store_state"], rows=rows)
        trained = pods.gpu(training, "train").outputs
        model = trained["model"]
        attempt = pods.cpu(begin_attempt(plan=evaluate_plan, weights=trained["weights"], suites=suites), cached=False)
        judging = {"plan": evaluate_plan, "data": found["evaluate_data"], "model": model}
        with dsl.ParallelFor(suites, parallelism=MAX_PARALLEL) as suite:
            judged = pods.gpu(evaluate_suite(**judging, suite=suite, standard=attempt.output), "judge")
        evaluation = pods.cpu(evaluate(**judging), cached=False).after(judged)
        made = gate_and_register(
            pods, register_plan, found["data_commit"], evaluation, traces=traces, rows=rows, model=model
        )
        with dsl.If(made.outputs["Output"] == "pass", name="passed"), dsl.If(promote == True, name="promotion"):  # noqa: E712
            pods.promoting(promote_version(plan=register_plan, request=made.outputs["request"]))
