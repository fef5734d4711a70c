"""Versions, and the entries of the two logs that the store keeps about a registered model."""

from datetime import datetime
from typing import Literal

from flexjudge.records.base import Record, Stored
from flexjudge.records.decision import Champion
from flexjudge.records.evidence import Anchor

HOSTED_FILE = "endpoint.json"
NOT_GATED = "not gated"


class Entry(Stored):
    """One link of an append-only log."""

    schema_version: Literal[1, 2] = 2
    number: int
    previous: str | None
    """The SHA-256 of the entry before."""
    actor: str
    time: datetime


class Released(Record):
    """A version, with the digests that it had when it was promoted."""

    version: int
    weights: str
    lineage: str
    decision: str
    """Its policy and its exam are the bar, for as long as this version is the champion."""


class Change(Record):
    """A change of champion."""

    action: Literal["promote", "rollback"]
    champion: Released | None
    """The champion from here on. None after a first release that failed to serve."""
    reason: str | None = None
    overrides: str | None = None
    """The refusal that was overridden, for `reason`."""
    canary: int | None = None
    service: str | None = None
    """The InferenceService that follows this release, as NAMESPACE/NAME."""
    anchors: list[Anchor] | None = None
    """Those in force from here on, where a promotion brings a new champion. Format 1 has none."""


class Release(Entry, Change):
    """An entry of the release log."""


class Registered(Record):
    kind: Literal["registered"] = "registered"
    version: int
    weights: str
    lineage: str
    created: datetime


class Attempted(Record):
    """A candidate began its evaluation against a champion."""

    kind: Literal["attempted"] = "attempted"
    weights: str
    champion: Champion


class Decided(Record):
    kind: Literal["decided"] = "decided"
    version: int
    decision: str
    """The digest of the bundle that holds the decision and its evidence."""
    outcome: str
    champion: Champion | None
    attempt: int
    below_the_bar: bool = False
    """It passed, but under less than the bar. That counts as a failed attempt."""
    time: datetime | None
    """None for a decision of format 1."""


class Freed(Record):
    """A version's checkpoint was removed to save space, or was registered again after that."""

    kind: Literal["freed"] = "freed"
    version: int
    restored: bool = False


Event = Registered | Attempted | Decided | Freed


class LedgerEntry(Entry):
    events: list[Event]
    """These happen together or not at all."""


class Version(Record):
    number: int
    weights: str
    lineage: str
    decision: str
    """The latest. A tuned policy has none."""
    outcome: str
    decisions: list[Decided]
    """All of them, oldest first."""
    freed: bool
    source: str
    run_id: str
    """Its run in MLflow. Empty where MLflow lacks the version."""
    created: datetime

    @property
    def released(self) -> Released:
        return Released(version=self.number, weights=self.weights, lineage=self.lineage, decision=self.decision)


class Hosted(Stored):
    """Stands in a checkpoint's place for a model behind an endpoint."""

    url: str
    revision: str
    """Its stored replies are reused for as long as this stays the same."""
