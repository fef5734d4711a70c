"""What an audit found."""

from typing import Any

from flexjudge.records.base import Record, Stored
from flexjudge.records.decision import Decision
from flexjudge.records.erasures import ErasureEntry
from flexjudge.records.evidence import Evidence
from flexjudge.records.lineage import Lineage
from flexjudge.records.releases import ShownRelease, Version


class Sibling(Record):
    """Another version with the same tensors, under other settings or another registered model."""

    name: str
    version: int
    outcomes: list[str]
    """Of each decision on it, oldest first."""


class ServerAnswer(Record):
    """What a running server said that it serves. Where several share the address, one of them answered."""

    url: str
    version: str | None
    weights: str
    engine: str


class Audit(Stored):
    name: str
    version: Version
    ok: bool
    problems: list[str]
    notes: list[str]
    """What is not as it could be, and is no sign of damage."""
    unchecked: list[str]
    """What could not be checked, and why."""
    same_tensors: list[Sibling]
    champion: int | None
    serving: str | None
    """The InferenceService that is set to serve this version, where a cluster is configured."""
    server: ServerAnswer | None = None
    """Only where a server was asked."""
    releases: list[ShownRelease]
    """The whole log, so that every override shows in every later audit."""
    signing: str
    """Whether the release log is signed, and whether that was checked."""
    signatures: dict[str, list[str]]
    """The addresses of the checkpoint's signatures that hold, by the name of their trusted key."""
    erasures: list[ErasureEntry]
    """All that count, of the whole store."""
    files: dict[str, str]
    """The SHA-256 of each file of the checkpoint."""
    calibration: dict[str, Any] | None = None
    cascade: dict[str, Any] | None = None
    """Both as the version's settings have them."""
    promises: list[str] = []
    """The same in words."""
    # Each is None where its files failed verification.
    lineage: Lineage | None
    evidence: Evidence | None
    decision: Decision | None
    judge: "Audit | None" = None
    """For a tuned policy, the audit of the judge whose preferences it learned."""
