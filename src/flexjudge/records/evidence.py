"""What an evaluation hands to the gate: a folder of judgments files, and this index to them."""

import base64
from typing import Any, Literal

from pydantic import Field

from flexjudge.records.base import Record, Stored
from flexjudge.records.decision import Champion
from flexjudge.records.items import MediaKind, Modality
from flexjudge.records.lineage import DataSet, Environment, Fingerprint
from flexjudge.records.usage import Usage

EVIDENCE_FILE = "evidence.json"
EXAM_FILE = "exam.jsonl"
EXHIBITS_FILE = "exhibits.jsonl"
CANDIDATE_FILE = "candidate.jsonl"
WITHHELD_FILE = "withheld.jsonl"
BASE_FILE = "base.jsonl"
YES_OR_NO_FILE = "base.yes-or-no.jsonl"


def under_tricks(judgments_file: str) -> str:
    """The file of the same judge's judgments on tricked items."""
    return f"{judgments_file.removesuffix('.jsonl')}.tricks.jsonl"


def on_pools(judgments_file: str) -> str:
    """The file of the same judge's judgments on pools. Its rows have the labels that were given by then."""
    return f"{judgments_file.removesuffix('.jsonl')}.pools.jsonl"


class SuiteFacts(Record):
    data: DataSet
    modalities: list[Modality]
    probe: bool = False
    needs_media: bool = False
    adversarial: bool = False
    task: str | None = None
    """How the judge was asked, with the scale where it gave scores. Format 1 does not say."""
    look: int = -1
    """The policy's look at which drawing stopped, from 0. A suite that is judged only once takes the last, -1."""
    tricked: int = Field(default=0, exclude_if=lambda items: not items)
    """How many of its items were also judged with a trick."""
    by_yes_or_no: bool = Field(default=False, exclude_if=lambda asked: not asked)
    """Whether the base, which is the bar here and cannot write a verdict, was also read by its own yes or no."""
    sample_of: str | None = Field(default=None, exclude_if=lambda suite: suite is None)
    """For a sample that asks a task which no suite does: the suite that its items come from."""
    pool: bool = Field(default=False, exclude_if=lambda is_pool: not is_pool)
    """Whether its pairs are unlabelled but for the disputes. Its digest then leaves the labels out."""

    @property
    def name(self) -> str:
        return self.data.name


class ExamItem(Record):
    """One item of the exam, so that a later exam can be shown to keep it."""

    suite: str
    item: str
    content: str
    """The digest of all that the item holds, with its label and the bytes of its media."""
    unlabelled: str | None = None
    """The same without its id and its label, so that a mended one is known. Formats 1 and 2 have none."""
    fingerprint: Fingerprint


UNDER_TRICKS = "auto: under tricks"
"""Stands in a slice's place, for the anchor of a suite's tricked items."""


class Anchor(Record):
    """The release that a suite or probe, or one of its slices, is held against beside the champion."""

    suite: str
    slice: str | None = None
    version: int
    weights: str
    hosted: bool = False


class Standard(Record):
    """What the registry holds a candidate to."""

    attempt: int = 1
    """One more than the candidates that have been tried against this champion, and have not passed."""
    anchors: list[Anchor] = []
    old_items: dict[str, list[list[str]]] = {}
    """For each suite that has grown, the ids that it held before. New items must not hide a loss on those."""
    slice_counts: dict[str, dict[str, int]] = {}
    """By suite and slice, among how few slices an earlier exam tested it. New slices must not weaken that test."""


class Baseline(Record):
    """A release that the candidate was compared with."""

    version: int
    weights: str
    role: Literal["champion", "earlier", "anchor"]
    """Where the candidate is the champion itself, an `earlier` release stands in for it."""
    suites: list[str] | None = None
    """Those that it was measured on. None is all."""
    tricked: bool = Field(default=False, exclude_if=lambda tricked: not tricked)
    """Whether it judged the tricked items of those suites too."""
    hosted: bool = Field(default=False, exclude_if=lambda hosted: not hosted)
    trained_on: dict[str, list[str]] = Field(default={}, exclude_if=lambda items: not items)
    """By suite, the items that overlap with its training rows."""

    @property
    def file(self) -> str:
        return f"v{self.version}.jsonl"

    @property
    def name(self) -> str:
        return f"{'release' if self.role == 'earlier' else self.role} v{self.version}"

    def was_measured_on(self, suite: str) -> bool:
        return self.suites is None or suite in self.suites


class Evidence(Stored):
    schema_version: Literal[1, 2, 3] = 3
    weights: str
    hosted: bool = False
    """The candidate is an endpoint, which answers no probes."""
    modalities: list[Modality] = []
    """What the candidate takes, where that is known. In format 1 it is what the base takes."""
    base_weights: str | None
    """None for a hosted candidate, which has no base."""
    base_modalities: list[Modality]
    champion: Champion | None
    rivals: list[Baseline]
    """The champion comes first."""
    standard: Standard = Standard()
    suites: list[SuiteFacts]
    samples: list[SuiteFacts] = []
    """For the tasks that are served, and that no suite asks."""
    pools: list[SuiteFacts] = Field(default=[], exclude_if=lambda pools: not pools)
    policy: dict[str, Any]
    params: dict[str, Any] = {}
    """The sections of the profile that the stage ran with."""
    usage: dict[str, Usage] = {}
    """What each endpoint was asked for, by its judgments file."""
    fallback_tokens: float | None = Field(default=None, exclude_if=lambda tokens: tokens is None)
    """What the fallback takes for a pair, where the candidate is a cascade."""
    protocol: str
    environment: Environment


class Thumbnail(Record):
    caption: str
    kind: MediaKind
    data: str
    """Base64: a JPEG for an image or a video's frames, an MP3 for audio. Formats 1 and 2 have a WAV."""

    @property
    def media_type(self) -> str:
        if self.kind != "audio":
            return "image/jpeg"
        return "audio/wav" if base64.b64decode(self.data[:8]).startswith(b"RIFF") else "audio/mpeg"


class Exhibit(Record):
    """An item that the candidate got wrong, or that flipped, kept so that the report needs no access to the suite."""

    suite: str
    item: str
    question: str
    responses: dict[str, str]
    media: list[Thumbnail]
