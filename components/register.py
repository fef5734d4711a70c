from kfp.dsl import (
    Artifact,
    Dataset,
    Input,
    Model,
    OutputPath,
)

from components import stage


@stage
def register(
    plan: str,
    data_commit: str,
    traces: Input[Dataset],
    rows: Input[Dataset],
    model: Input[Model],
    evidence: Input[Artifact],
    decision: Input[Artifact],
    request: OutputPath(str),
) -> str:
    """Store the candidate as a version, and return the decision. A local condition reads no named output."""
    import json
    from pathlib import Path

    from flexjudge.params.stages import ReleaseStage
    from flexjudge.pipeline import checkpoints, outcome
    from flexjudge.pipeline.task import task
    from flexjudge.records import layout
    from flexjudge.stages import register

    with task("register", plan) as this, checkpoints.with_its_summary(this.workspace, Path(model.path)) as checkpoint:
        outputs = register.Outputs(
            traces=Path(traces.path, layout.TRACES),
            rows=Path(rows.path, layout.ROWS),
            checkpoint=checkpoint,
            evidence=Path(evidence.path),
            decision=Path(decision.path),
        )
        made = register.register(this.workspace, outputs, this.params(ReleaseStage), data_commit or None)
        reached = outcome.Reached(
            version=made.version,
            decision=made.decision.decision,
            wants_labels=made.decision.waits and not made.objection,
        )
        outcome.record(this.workspace, "register", reached)
        this.report(made)
    Path(request).write_text(json.dumps({"model": f"v{made.version}", "automatic": True}))
    return made.decision.decision
