"""What each stage records about its work, and the lineage that joins them."""

from typing import Any, Literal

from pydantic import Field

from flexjudge.records.base import Record, Stored
from flexjudge.records.usage import Usage

LINEAGE_FILE = "lineage.json"
ROWS_FILE = "rows.jsonl"
DROPPED_FILE = "dropped.jsonl"
FINGERPRINTS_FILE = "fingerprints.jsonl"


class DataSet(Record):
    name: str
    source: str
    revision: str | None = None
    """The hub commit of a public data set."""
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
    schema_version: Literal[1, 2] = 2
    params: dict[str, Any] = {}
    """The sections of the profile that the stage ran with."""
    teacher: ModelOrigin
    prompts: DataSet
    traces: DataSet
    usage: Usage | None = None
    """Where the teacher is an endpoint."""
    not_asked: dict[str, int] = Field(default={}, exclude_if=lambda reasons: not reasons)
    """How many prompts were left out, for each reason why curation would have dropped them."""
    environment: Environment


class Message(Record):
    role: Literal["system", "user", "assistant"]
    content: str


class TrainingRow(Record):
    """trl's conversational prompt-completion format. Text alone, unless the profile asks for rows with `images`."""

    id: str
    prompt: list[Message]
    completion: list[Message]
    format: Literal["pair", "single"]
    scale: Literal[10, 5] | None
    """None where the verdict is a choice."""
    images: list[str] = []
    """Relative to the file of rows. They stand before the user's text."""


class Fingerprint(Record):
    """What the overlap check needs to know of an item, whether it is trained on or judged."""

    question: str
    responses: list[str]
    marks: list[str] = []
    """The digest of each of its media, and its origin."""
    has_media: bool = False


class Dropped(Record):
    trace: int
    """Its position in the traces file, from 1."""
    id: str
    reason: str


class CurateSummary(Stored):
    schema_version: Literal[1, 2] = 2
    params: dict[str, Any] = {}
    """The sections of the profile that the stage ran with."""
    traces: DataSet
    rows: DataSet
    dropped: dict[str, int]
    kept: dict[str, int]
    """By format and scale."""
    hardened: dict[str, int] = Field(default={}, exclude_if=lambda counts: not counts)
    """How many of the kept rows got each kind of trick."""
    checked_against: list[str]
    """The suites and probes with which no row overlaps."""
    rubric: str | None = Field(default=None, exclude_if=lambda rubric: rubric is None)
    """The one that every item of every suite has. It becomes the trained judge's default."""
    environment: Environment


class TrainSummary(Stored):
    schema_version: Literal[1, 2] = 2
    params: dict[str, Any] = {}
    """The sections of the profile that the stage ran with."""
    base: ModelOrigin
    rows: DataSet
    weights: str
    losses: list[float]
    run_key: str | None = None
    """Names the MLflow run that the loss was streamed to."""
    environment: Environment


class PreferenceRow(Record):
    """trl's conversational preference format."""

    id: str
    prompt: list[Message]
    chosen: list[Message]
    rejected: list[Message]
    images: list[str] = []


class PreferenceSummary(Stored):
    registry: str
    """The registered model of which the judge is a version."""
    judge: ModelOrigin
    policy: ModelOrigin
    prompts: DataSet
    rows: DataSet
    dropped: dict[str, int]
    environment: Environment


class Lineage(Stored):
    """A trained judge has `curate`, and `distill` unless the user brought the traces.

    A tuned policy has `preferences`. An imported judge has `imported`, and where its tensors were trained in
    this store, also the `origin` that has them and all that its lineage has.
    """

    schema_version: Literal[1, 2, 3] = 3
    params: dict[str, Any]
    """Each section as the stage that reads it recorded it."""
    distill: DistillSummary | None = None
    curate: CurateSummary | None = None
    preferences: PreferenceSummary | None = None
    train: TrainSummary | None = None
    imported: ModelOrigin | None = None
    calibrated: str | None = Field(default=None, exclude_if=lambda weights: weights is None)
    """The digest of the trained checkpoint with its thresholds, where the pipeline gave it any."""
    origin: str | None = None
    """Such as `staging/v3`."""
    kfp_run: str | None
    data_commit: str | None = None
    """The git commit whose DVC data the run started from."""
    environment: Environment
    """Where it was registered. On a cluster, its commit is that of the submitter's workspace."""

    @property
    def weights(self) -> str:
        made = self.imported or self.train
        return self.calibrated or (made and made.weights) or ""

    @property
    def teacher(self) -> ModelOrigin | None:
        """The model whose judgments it learned from."""
        return self.distill.teacher if self.distill else self.preferences.judge if self.preferences else None

    @property
    def data_sets(self) -> list[DataSet]:
        """From the prompts to the rows."""
        prompts = [summary.prompts for summary in (self.distill, self.preferences) if summary]
        traces = [self.curate.traces] if self.curate else []
        return prompts + traces + ([self.train.rows] if self.train else [])
