"""What each stage records about its work, and the lineage that joins them."""

from typing import Any, Literal

from flexjudge.records.base import Record, Stored

LINEAGE_FILE = "lineage.json"
ROWS_FILE = "rows.jsonl"
DROPPED_FILE = "dropped.jsonl"


class DataSet(Record):
    name: str
    source: str
    rows: int
    content: str | None = None
    """The digest of the items as read, with their media."""
    sha256: str | None = None
    """Of the file. Generated items have none."""
    dvc_md5: str | None = None
    """The hash by which DVC knows the same file."""
    licence: str | None = None


class ModelOrigin(Record):
    name: str
    revision: str | None = None
    """The hub commit, or the SHA-256 of a file of recorded replies."""
    weights: str | None = None


class Environment(Record):
    """Where a stage ran."""

    git_commit: str | None
    git_dirty: bool | None
    image: str | None
    python: str
    packages: dict[str, str]


class DistillSummary(Stored):
    teacher: ModelOrigin
    prompts: DataSet
    traces: DataSet
    environment: Environment


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: str


class TrainingRow(Record):
    """trl's conversational prompt-completion format. It has no place for media."""

    id: str
    prompt: list[Message]
    completion: list[Message]
    format: Literal["pair", "single"]
    scale: Literal[10, 5] | None
    """None where the verdict is a choice."""


class Dropped(Record):
    trace: int
    """Its position in the traces file, from 1."""
    id: str
    reason: str


class CurateSummary(Stored):
    traces: DataSet
    rows: DataSet
    dropped: dict[str, int]
    environment: Environment


class TrainSummary(Stored):
    base: ModelOrigin
    rows: DataSet
    weights: str
    losses: list[float]
    environment: Environment


class Lineage(Stored):
    params: dict[str, Any]
    distill: DistillSummary | None
    """None where the user brought the traces."""
    curate: CurateSummary
    train: TrainSummary
    kfp_run: str | None

    @property
    def data_sets(self) -> list[DataSet]:
        return [*([self.distill.prompts] if self.distill else []), self.curate.traces, self.curate.rows]
