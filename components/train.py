from kfp.dsl import (
    Dataset,
    Input,
    Model,
    Output,
    OutputPath,
)

from components import stage


@stage
def train(plan: str, data: str, rows: Input[Dataset], model: Output[Model], weights: OutputPath(str)) -> None:
    """Fine-tune the base on text-only rows."""
    from pathlib import Path

    from flexjudge.kubeflow.task import task
    from flexjudge.params.stages import TrainStage
    from flexjudge.records import layout
    from flexjudge.stages import train

    with task("train", plan, data) as this:
        made = train.train(Path(rows.path, layout.ROWS), Path(model.path, layout.CHECKPOINT), this.params(TrainStage))
    Path(weights).write_text(made.weights)
