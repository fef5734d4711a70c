from kfp.dsl import (
    Dataset,
    Input,
    Output,
)

from components import stage


@stage
def curate(plan: str, data: str, traces: Input[Dataset], rows: Output[Dataset]) -> None:
    """Select the training rows."""
    from pathlib import Path

    from flexjudge.params.stages import CurateStage
    from flexjudge.pipeline.task import task
    from flexjudge.records import layout
    from flexjudge.stages import curate

    with task("curate", plan, data) as this:
        curate.curate(
            this.workspace, Path(traces.path, layout.TRACES), Path(rows.path, layout.ROWS), this.params(CurateStage)
        )
