from typing import NamedTuple

from kfp.dsl import (
    Artifact,
    Dataset,
    Input,
    Model,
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
) -> NamedTuple("outputs", request=str, outcome=str):
    """Store the candidate as a version, whether it passed or was blocked."""
    import json
    from collections import namedtuple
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
    outputs = namedtuple("outputs", ["request", "outcome"])
    return outputs(json.dumps({"model": f"v{made.version}"}), made.decision.decision)
