"""The record of an item's removal. It holds the item's id and digests, and none of its text."""

from typing import Literal, get_args

from pydantic import Field

from flexjudge.records.base import Record, digest_of
from flexjudge.records.lineage import Fingerprint
from flexjudge.records.releases import Entry
from flexjudge.records.signatures import Envelope
from flexjudge.records.tricks import TrickKind, tricked_id

ERASED = "[erased]"
"""Stands where the text was."""


class Footprint(Record):
    """How an item is known in the store's files."""

    item: str
    suites: list[str] = []
    """Those that it was judged in."""
    was_prompt: bool = False
    """Whether the teacher or a policy was asked about it, for training."""
    fingerprints: list[str] = []
    """The digests of its fingerprints, since a lineage lists those with no id."""
    same_media: list[str] = []
    """The other items that show one of its media. Their thumbnails go too."""
    same_content: list[str] = []
    """The other ids under which all of it is stored again."""
    recorded_as: list[str] = Field(default=[], exclude_if=lambda ids: not ids)
    """The ids of the requests that a server kept under this id, or that their callers sent with it."""

    @property
    def ids(self) -> set[str]:
        return with_tricked(self.item)

    @property
    def is_id_alone(self) -> bool:
        """It may be a prompt or in any suite: it was recorded traffic, or else no version had it."""
        return self.item in self.recorded_as or not (self.suites or self.was_prompt)


class Erasure(Record):
    footprint: Footprint | None
    """None in an entry that only signs those before it."""
    reason: str
    files: dict[str, str] = {}
    """For each file that is rewritten, the SHA-256 that it had and the one that it gets."""


class ErasureEntry(Entry):
    schema_version: Literal[3] = 3
    erasure: Erasure
    signature: Envelope | None


def with_tricked(item: str) -> set[str]:
    return {item, *(tricked_id(item, kind) for kind in get_args(TrickKind))}


def fingerprint_digest(fingerprint: Fingerprint) -> str:
    return digest_of([fingerprint.question, sorted(fingerprint.responses), sorted(fingerprint.marks)])[:32]
