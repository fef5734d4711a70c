from kfp.dsl import (
    Dataset,
    Input,
    Model,
    Output,
)

from components import stage


@stage
def prefer(plan: str, data: str, occasion: str, rows: Output[Dataset]) -> None:
    """Sample two answers to each prompt, and keep the pairs that the judge is sure of."""
    from pathlib import Path

    from flexjudge.params.stages import PreferenceStage
    from flexjudge.pipeline.task import task
    from flexjudge.records import layout
    from flexjudge.stages import preferences

    with task("prefer", plan, data) as this:
        preferences.prefer(this.workspace, Path(rows.path, layout.ROWS), this.params(PreferenceStage))


@stage
def tune_policy(plan: str, data: str, store_state: str, rows: Input[Dataset], model: Output[Model]) -> None:
    """Tune the policy with DPO. `store_state` is only for the cache's sake."""
    from functools import partial
    from pathlib import Path

    from flexjudge.params.stages import PreferenceStage
    from flexjudge.pipeline.checkpoints import train_and_store
    from flexjudge.pipeline.task import task
    from flexjudge.records import layout
    from flexjudge.stages import preferences

    with task("tune", plan, data) as this:
        rows_file = Path(rows.path, layout.ROWS)
        training = partial(preferences.tune_policy, this.workspace, rows_file, params=this.params(PreferenceStage))
        train_and_store(this.workspace, training, this.plan, data, rows_file, Path(model.path))


@stage
def register_policy(plan: str, rows: Input[Dataset], model: Input[Model]) -> None:
    """Store the policy as a version whose lineage names the judge."""
    from pathlib import Path

    from flexjudge.params.stages import PreferenceStage
    from flexjudge.pipeline import checkpoints, outcome
    from flexjudge.pipeline.task import task
    from flexjudge.records import layout
    from flexjudge.stages import preferences

    with task("register", plan) as this, checkpoints.with_its_summary(this.workspace, Path(model.path)) as checkpoint:
        made = preferences.register_policy(
            this.workspace, Path(rows.path, layout.ROWS), checkpoint, this.params(PreferenceStage)
        )
        outcome.record(this.workspace, "register", outcome.Reached(version=made.version))
        this.report(made)
