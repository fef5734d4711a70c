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

    from flexjudge.kubeflow.task import task
    from flexjudge.params.stages import PreferenceStage
    from flexjudge.records import layout
    from flexjudge.stages import preferences

    with task("prefer", plan, data) as this:
        preferences.prefer(Path(rows.path, layout.ROWS), this.params(PreferenceStage))


@stage
def tune_policy(plan: str, data: str, rows: Input[Dataset], model: Output[Model]) -> None:
    """Tune the policy with DPO."""
    from pathlib import Path

    from flexjudge.kubeflow.task import task
    from flexjudge.params.stages import PreferenceStage
    from flexjudge.records import layout
    from flexjudge.stages import preferences

    with task("tune", plan, data) as this:
        preferences.tune_policy(
            Path(rows.path, layout.ROWS), Path(model.path, layout.CHECKPOINT), this.params(PreferenceStage)
        )


@stage
def register_policy(plan: str, rows: Input[Dataset], model: Input[Model]) -> None:
    """Store the policy as a version whose lineage names the judge."""
    from pathlib import Path

    from flexjudge.kubeflow.task import task
    from flexjudge.params.stages import PreferenceStage
    from flexjudge.records import layout
    from flexjudge.stages import preferences

    with task("register", plan) as this:
        this.report(
            preferences.register_policy(
                Path(rows.path, layout.ROWS), Path(model.path, layout.CHECKPOINT), this.params(PreferenceStage)
            )
        )
