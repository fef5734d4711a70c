"""Share a step's rows among the GPUs, so that a step is the same on any machine."""

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.params.profile import TrainParams


def spread(params: TrainParams, gpus: int) -> TrainParams:
    """The same training, with `processes` and `accumulation` spelt out for a machine with this many GPUs."""
    if gpus and params.processes and params.processes > gpus:
        raise InputError(
            f"train.processes is {params.processes}, but each needs a GPU of its own, and this machine has {gpus}. "
            "Lower it, or leave it out."
        )
    devices = params.processes or max(1, gpus)
    if params.rows_per_step is None:
        return params.model_copy(update={"processes": devices})
    batches = params.rows_per_step // params.batch_size
    processes = max(count for count in range(1, devices + 1) if batches % count == 0)
    if processes < devices:
        progress.note(f"training on {processes} of {devices} GPUs, the most that share {batches} batches a step evenly")
    return params.model_copy(
        update={"processes": processes, "accumulation": batches // processes, "rows_per_step": None}
    )
