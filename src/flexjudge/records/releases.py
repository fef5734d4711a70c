"""Versions, and the entries of the release log."""

from datetime import datetime
from typing import Literal

from flexjudge.records.base import Record, Stored


class Released(Record):
    """A version, with the digests that it had when it was promoted."""

    version: int
    weights: str
    lineage: str
    decision: str


class Release(Stored):
    number: int
    previous: str | None
    """The SHA-256 of the entry before."""
    action: Literal["promote", "rollback"]
    champion: Released | None
    """The champion from here on. None after a first release that failed to serve."""
    actor: str
    time: datetime
    reason: str | None = None
    overrides: str | None = None
    """The refusal that was overridden, for `reason`."""
    canary: int | None = None
    service: str | None = None
    """The InferenceService that follows this release, as NAMESPACE/NAME."""


class Version(Record):
    """What MLflow holds about a version. Anyone may edit that, so the digests only say where to look."""

    number: int
    weights: str
    lineage: str
    decision: str
    outcome: str
    source: str
    run_id: str
    created: datetime

    @property
    def released(self) -> Released:
        return Released(version=self.number, weights=self.weights, lineage=self.lineage, decision=self.decision)
