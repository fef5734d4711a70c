from kfp.dsl import (
    Artifact,
    Input,
    Model,
    Output,
)

from components import stage


@stage
def evaluate(plan: str, data: str, model: Input[Model], evidence: Output[Artifact]) -> None:
    """Look up the champion, make the judgments that the store lacks, and gather the evidence."""
    from pathlib import Path

    from flexjudge.judge.models import find_model
    from flexjudge.kubeflow.task import task
    from flexjudge.records import layout
    from flexjudge.stages import evaluate

    with task("evaluate", plan, data) as this:
        candidate = find_model(str(Path(model.path, layout.CHECKPOINT)))
        evaluate.evaluate(candidate, Path(evidence.path), this.params, this.policy)


@stage
def evaluate_suite(plan: str, data: str, model: Input[Model], suite: str, releases: str) -> None:
    """Put every judge's replies on one suite in the store. `releases` is an input only for the cache's sake."""
    from pathlib import Path

    from flexjudge.judge.models import find_model
    from flexjudge.kubeflow.task import task
    from flexjudge.records import layout
    from flexjudge.stages import evaluate

    with task("suite", plan, data) as this:
        evaluate.evaluate_suite(find_model(str(Path(model.path, layout.CHECKPOINT))), suite, this.params, this.policy)
