from kfp.dsl import (
    Dataset,
    Output,
)

from components import stage


@stage
def distill(plan: str, data: str, occasion: str, traces: Output[Dataset]) -> None:
    """Ask the teacher what no shard has asked, and gather the traces. `occasion` is only for the cache's sake."""
    from pathlib import Path

    from flexjudge.params.stages import DistillStage
    from flexjudge.pipeline.task import task
    from flexjudge.records import layout
    from flexjudge.stages import distill

    with task("distill", plan, data) as this:
        distill.distill(this.workspace, Path(traces.path, layout.TRACES), this.params(DistillStage))


@stage
def distill_shard(plan: str, data: str, occasion: str, shard: str) -> None:
    """Put the teacher's replies to one shard of the prompts in the store."""
    from flexjudge import progress
    from flexjudge.params.stages import DistillStage
    from flexjudge.pipeline.task import task
    from flexjudge.stages import distill

    with task("shard", plan, data) as this:
        progress.note(
            f"{distill.distill_shard(this.workspace, int(shard), this.params(DistillStage)):,} traces in shard {shard}"
        )
