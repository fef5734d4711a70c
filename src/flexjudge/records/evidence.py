"""What an evaluation hands to the gate: a folder of judgments files, and this index to them."""

from typing import Any, Literal

from flexjudge.records.base import Record, Stored
from flexjudge.records.decision import Champion
from flexjudge.records.items import MediaKind, Modality
from flexjudge.records.lineage import DataSet, Environment

EVIDENCE_FILE = "evidence.json"
EXHIBITS_FILE = "exhibits.jsonl"
CANDIDATE_FILE = "candidate.jsonl"
WITHHELD_FILE = "withheld.jsonl"
BASE_FILE = "base.jsonl"


class SuiteFacts(Record):
    data: DataSet
    modalities: list[Modality]
    probe: bool = False
    needs_media: bool = False
    adversarial: bool = False
    look: int = -1
    """The policy's look at which drawing stopped, from 0. A suite that is judged only once takes the last, -1."""

    @property
    def name(self) -> str:
        return self.data.name


class Rival(Record):
    """A release that the candidate was compared with."""

    version: int
    weights: str
    role: Literal["champion", "earlier"]

    @property
    def file(self) -> str:
        return f"v{self.version}.jsonl"


class Evidence(Stored):
    weights: str
    base_weights: str
    base_modalities: list[Modality]
    champion: Champion | None
    rivals: list[Rival]
    suites: list[SuiteFacts]
    policy: dict[str, Any]
    protocol: str
    environment: Environment


class Thumbnail(Record):
    caption: str
    kind: MediaKind
    data: str
    """Base64: a JPEG for an image or a video's frames, a WAV for audio."""


class Exhibit(Record):
    """An item that flipped, kept so that the report needs no access to the suite."""

    suite: str
    item: str
    question: str
    responses: dict[str, str]
    media: list[Thumbnail]
