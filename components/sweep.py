from typing import NamedTuple

from kfp.dsl import (
    HTML,
    Artifact,
    Dataset,
    Input,
    Model,
    Output,
)

from components import stage


@stage
def measure_trial(
    plan: str,
    data: str,
    value: str,
    traces: Input[Dataset],
    rows: Input[Dataset],
    model: Input[Model],
    trial: Output[Artifact],
) -> None:
    """Measure a trial on the selection half of each suite, and keep with its scores what registration would need."""
    from pathlib import Path

    from flexjudge.params.stages import EvaluateStage
    from flexjudge.pipeline import checkpoints
    from flexjudge.pipeline.task import task
    from flexjudge.stages import sweep

    with task("measure", plan, data) as this:
        checkpoint = checkpoints.folder_of(this.workspace, Path(model.path))
        sweep.measure_trial(
            this.workspace, value, checkpoint, Path(trial.path), this.params(EvaluateStage).evaluate, this.policy
        )
        sweep.keep_records(sweep.Made(Path(traces.path), Path(rows.path), Path(model.path)), Path(trial.path))


@stage
def choose(
    key: str,
    trials: list[dict[str, str]],
    measured: Input[list[Artifact]],
    traces: Output[Dataset],
    rows: Output[Dataset],
    model: Output[Model],
    plot: Output[HTML],
) -> NamedTuple("outputs", evaluate_plan=str, register_plan=str):
    """Pick the winner, plot the curve, and hand the winner's outputs on."""
    from collections import namedtuple
    from pathlib import Path

    from flexjudge.pipeline.task import task
    from flexjudge.stages import sweep

    with task("choose") as this:
        plans = {trial["setting"]: trial for trial in trials}
        folders = [Path(trial.path) for trial in measured]
        result = sweep.choose(key, list(plans), folders, Path(plot.path))
        sweep.hand_on(result.winner, folders, sweep.Made(Path(traces.path), Path(rows.path), Path(model.path)))
        this.report(result)
    outputs = namedtuple("outputs", ["evaluate_plan", "register_plan"])
    return outputs(plans[result.winner]["evaluate_plan"], plans[result.winner]["register_plan"])
