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
            data_commit or None,
        )
        this.report(made)
    Path(request).write_text(json.dumps({"model": f"v{made.version}", "automatic": True}))
    return made.decision.decision
