from kfp.dsl import (
    Artifact,
    Input,
    Model,
    Output,
)

from components import stage


@stage
def begin_attempt(plan: str, weights: str, suites: list[str]) -> str:
    """Fix which attempt at the champion this is. With no suites to fan out, the evaluation does that itself."""
    if not suites:
        return ""
    from flexjudge.params.stages import EvaluateStage
    from flexjudge.pipeline.task import task
    from flexjudge.stages import evaluate

    with task("attempt", plan) as this:
        return evaluate.begin_attempt(this.workspace, weights, this.params(EvaluateStage))


@stage
def evaluate(plan: str, data: str, model: Input[Model], evidence: Output[Artifact]) -> None:
    """Look up the champion, make the judgments that the store lacks, and gather the evidence."""
    from pathlib import Path

    from flexjudge.models.finding import local_model
    from flexjudge.params.stages import EvaluateStage
    from flexjudge.pipeline import checkpoints
    from flexjudge.pipeline.task import task
    from flexjudge.stages import evaluate

    with task("evaluate", plan, data) as this:
        candidate = local_model(checkpoints.folder_of(this.workspace, Path(model.path)))
        evaluate.evaluate(this.workspace, candidate, Path(evidence.path), this.params(EvaluateStage), this.policy)


@stage
def evaluate_suite(plan: str, data: str, model: Input[Model], suite: str, standard: str) -> None:
    """Put every judge's replies on one suite in the store. `standard` is an input only for the cache's sake."""
    from pathlib import Path

    from flexjudge.models.finding import local_model
    from flexjudge.params.stages import EvaluateStage
    from flexjudge.pipeline import checkpoints
    from flexjudge.pipeline.task import task
    from flexjudge.stages import evaluate

    with task("suite", plan, data) as this:
        candidate = local_model(checkpoints.folder_of(this.workspace, Path(model.path)))
        evaluate.evaluate_suite(this.workspace, candidate, suite, this.params(EvaluateStage), this.policy)
