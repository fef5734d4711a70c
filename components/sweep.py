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
def measure_trial(plan: str, data: str, value: str, model: Input[Model], scores: Output[Artifact]) -> None:
    """Measure a trial on the selection half of each suite."""
    from pathlib import Path

    from flexjudge.kubeflow.task import task
    from flexjudge.params.stages import EvaluateStage
    from flexjudge.records import layout
    from flexjudge.stages import sweep

    with task("measure", plan, data) as this:
        sweep.measure_trial(
            value, Path(model.path, layout.CHECKPOINT), Path(scores.path), this.params(EvaluateStage).evaluate
        )


@stage
def choose(
    key: str,
    trials: list[dict[str, str]],
    all_scores: Input[list[Artifact]],
    all_traces: Input[list[Dataset]],
    all_rows: Input[list[Dataset]],
    all_models: Input[list[Model]],
    traces: Output[Dataset],
    rows: Output[Dataset],
    model: Output[Model],
    plot: Output[HTML],
) -> NamedTuple("outputs", evaluate_plan=str, register_plan=str):
    """Pick the winner, plot the curve, and hand the winner's outputs on."""
    from collections import namedtuple
    from pathlib import Path

    from flexjudge.kubeflow.task import task
    from flexjudge.stages import sweep

    with task("choose") as this:
        plans = {trial["setting"]: trial for trial in trials}
        result = sweep.choose(key, list(plans), [Path(scores.path) for scores in all_scores], Path(plot.path))
        made = [[Path(artifact.path) for artifact in artifacts] for artifacts in (all_traces, all_rows, all_models)]
        sweep.copy_winner(result.best.weights, made, [Path(artifact.path) for artifact in (traces, rows, model)])
        this.report(result)
    outputs = namedtuple("outputs", ["evaluate_plan", "register_plan"])
    return outputs(plans[result.winner]["evaluate_plan"], plans[result.winner]["register_plan"])
