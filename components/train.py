from kfp.dsl import (
    Dataset,
    Input,
    Model,
    Output,
    OutputPath,
)

from components import stage


@stage
def train(
    plan: str, data: str, store_state: str, rows: Input[Dataset], model: Output[Model], weights: OutputPath(str)
) -> None:
    """Fine-tune the base on text-only rows. `store_state` is only for the cache's sake."""
    from functools import partial
    from pathlib import Path

    from flexjudge.params.stages import TrainStage
    from flexjudge.pipeline.checkpoints import train_and_store
    from flexjudge.pipeline.task import task
    from flexjudge.records import layout
    from flexjudge.stages import train

    with task("train", plan, data) as this:
        rows_file = Path(rows.path, layout.ROWS)
        training = partial(train.train, this.workspace, rows_file, params=this.params(TrainStage))
        digest = train_and_store(this.workspace, training, this.plan, data, rows_file, Path(model.path))
    Path(weights).write_text(digest)
