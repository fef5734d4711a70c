from kfp.dsl import Artifact, Dataset, Input, Model

from components import stage


@stage
def register(
    plan: str,
    run_id: str,
    traces: Input[Dataset],
    rows: Input[Dataset],
    model: Input[Model],
    evidence: Input[Artifact],
    decision: Input[Artifact],
) -> None:
    """Store the candidate as a version, whether it passed or was blocked."""
    from pathlib import Path

    from flexjudge.kubeflow.task import task
    from flexjudge.records import layout
    from flexjudge.stages import register

    with task("register", plan) as this:
        made = register.register(
            Path(traces.path, layout.TRACES),
            Path(rows.path, layout.ROWS),
            Path(model.path, layout.CHECKPOINT),
            Path(evidence.path),
            Path(decision.path),
            this.params,
            run_id,
        )
        this.report(made)
