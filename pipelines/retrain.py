from kfp import dsl

from components.curate import curate
from components.distill import distill
from components.evaluate import evaluate
from components.gate import gate
from components.register import register
from components.train import train


@dsl.pipeline(name="flexjudge-retrain")
def retrain(distill_plan: str, curate_plan: str, train_plan: str, evaluate_plan: str, register_plan: str) -> None:
    """Retrain a judge, gate it and register it. Each plan is a stage's settings with the digests of its inputs."""
    traces = distill(plan=distill_plan).outputs["traces"]
    rows = curate(plan=curate_plan, traces=traces).outputs["rows"]
    model = train(plan=train_plan, rows=rows).outputs["model"]
    evaluation = evaluate(plan=evaluate_plan, model=model)
    evidence = evaluation.outputs["evidence"]
    gating = gate(evidence=evidence)
    registration = register(
        plan=register_plan,
        run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
        traces=traces,
        rows=rows,
        model=model,
        evidence=evidence,
        decision=gating.outputs["decision"],
    )
    # These depend on who the champion is now, which no cache key holds.
    for task in (evaluation, gating, registration):
        task.set_caching_options(False)
