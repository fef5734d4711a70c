from kfp.dsl import Dataset, Output

from components import stage


@stage
def distill(plan: str, traces: Output[Dataset]) -> None:
    """Ask the teacher about every prompt."""
    from pathlib import Path

    from flexjudge.kubeflow.task import task
    from flexjudge.records import layout
    from flexjudge.stages import distill

    with task("distill", plan) as this:
        distill.distill(Path(traces.path, layout.TRACES), this.params)
