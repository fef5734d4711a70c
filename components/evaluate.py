from kfp.dsl import Artifact, Input, Model, Output

from components import stage


@stage
def evaluate(plan: str, model: Input[Model], evidence: Output[Artifact]) -> None:
    """Look up the champion, and judge it, the base and the candidate."""
    from pathlib import Path

    from flexjudge.judge.models import find_model
    from flexjudge.kubeflow.task import task
    from flexjudge.records import layout
    from flexjudge.stages import evaluate

    with task("evaluate", plan) as this:
        candidate = find_model(str(Path(model.path, layout.CHECKPOINT)))
        evaluate.evaluate(candidate, Path(evidence.path), this.params, this.policy)
