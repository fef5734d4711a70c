"""A training job, and what its processes report."""

from pathlib import Path

from flexjudge.params.judge import MediaParams
from flexjudge.params.profile import TrainParams
from flexjudge.records.base import Record, Stored

# Under torchrun, a worker reports by printing lines that start with these.
STEP_MARK = "flexjudge-step "
ERROR_MARK = "flexjudge-error "


class TrainingJob(Stored):
    base: Path
    rows: Path
    work: Path
    """Holds saved states, and in the end the trained tensors. A second run with the same folder resumes."""
    params: TrainParams
    media: MediaParams
    dpo_beta: float | None = None
    """Set where the rows are preferences."""

    @property
    def tensors(self) -> Path:
        return self.work / "trained.safetensors"

    @property
    def log(self) -> Path:
        """All that the processes printed under torchrun."""
        return self.work / "training.log"

    @property
    def outcome(self) -> Path:
        return self.work / "outcome.json"


class TrainingResult(Stored):
    losses: list[float]


class Step(Record):
    number: int
    total: int
    loss: float
