"""Versions, and the entries of the two logs that the store keeps about a registered model."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from flexjudge.records.base import Record, Stored
from flexjudge.records.decision import Champion
from flexjudge.records.evidence import Anchor
from flexjudge.records.signatures import Envelope

HOSTED_FILE = "endpoint.json"
CHAMPION = "champion"
"""Follows the @ in a model's name, and is the alias in MLflow."""
NOT_GATED = "not gated"


class Entry(Stored):
    """One link of an append-only log."""

    schema_version: Literal[1, 2, 3] = 3
    number: int
    previous: str | None
    """The SHA-256 of the entry before."""
    actor: str
    time: datetime


class Head(Record):
    """The last entry of a log. Its digest stands for all before it."""

    number: int
    digest: str | None


class Released(Record):
    """A version, with the digests that it had when it was promoted."""

    version: int
    weights: str
    lineage: str
    decision: str
    """Its policy and its exam are the bar, for as long as this version is the champion."""


class Correction(Record):
    """An item of the exam that got another label, or was removed."""

    suite: str
    item: str
    old_label: str | float
    old_content: str | None
    """The item's digest. Format 1 kept none."""
    label: str | float | None = None
    """None where it was removed."""
    content: str | None = None
    renamed: str | None = None
    """Its new id, where its file gives none. It is then named after its content, label and all."""

    @property
    def new_item(self) -> str:
        return self.renamed or self.item


class Change(Record):
    """A change of champion or of the bar's exam. `sign` changes neither, and answers for the log so far."""

    action: Literal["promote", "rollback", "amend", "sign"]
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
    corrections: list[Correction] = []
    """Those of an amendment. They also hold for the bar of any earlier release that a rollback brings back."""
    suites: dict[str, str] = {}
    """The digest of each suite after an amendment, by its digest before, where the old replies still answer it."""
    quorum: int = 0
    """The `approvals` of its policy, where it brings a new decision."""
    approvals: list[Envelope] = []


class Release(Entry, Change):
    """An entry of the release log."""

    proof: str | None = None
    """For a server that has no store. It shows that the champion was released."""
    signature: Envelope | None = None


class ShownRelease(Release):
    """An entry with what the trusted keys make of it. Where one of them signed it, that one's name is the actor."""

    signed_by: str | None = None
    approved_by: list[str] = []
    """With the signer, for an entry that brings a new decision."""
    unverified: bool = False
    """There are trusted keys, and none of them signed it, so its actor is only a claim."""


class Registered(Record):
    kind: Literal["registered"] = "registered"
    version: int
    weights: str
    """The digest of its files, the settings among them."""
    tensors: str | None
    """The digest of its tensors alone. For a version of an older format, this and `hosted` wait for `Identified`."""
    hosted: bool | None
    lineage: str
    created: datetime


class Identified(Record):
    """The checkpoint of a version of an older format was read."""

    kind: Literal["identified"] = "identified"
    version: int
    tensors: str
    hosted: bool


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
    """It passed or waits, but under less than the bar. That counts as a failed attempt."""
    waits: bool = Field(default=False, exclude_if=lambda waits: not waits)
    """Nothing but missing labels kept it from passing."""
    bar: str
    """The same for decisions under the same policy, on the same exam and against the same base."""
    suites: list[str] | None
    """None for a decision of an older format."""
    pools: list[str] = Field(default=[], exclude_if=lambda pools: not pools)
    time: datetime | None
    """None for a decision of format 1."""

    @property
    def met_the_bar(self) -> bool:
        return self.outcome == "pass" and not self.below_the_bar

    @property
    def is_open(self) -> bool:
        """Whether it is neither a pass nor a failed attempt yet."""
        return self.waits and not self.below_the_bar


class Freed(Record):
    """A version's checkpoint was removed to save space, or was registered again after that."""

    kind: Literal["freed"] = "freed"
    version: int
    restored: bool = False


class Trusted(Record):
    """MLflow was rebuilt from this store although it had seen another, as after a restore from a backup."""

    kind: Literal["trusted"] = "trusted"
    reason: str
    despite: str


class Erased(Record):
    """An erasure rewrote files of this model's versions. MLflow witnesses the erasure log through this."""

    kind: Literal["erased"] = "erased"
    head: Head


Event = Registered | Identified | Attempted | Decided | Freed | Trusted | Erased


class LedgerEntry(Entry):
    events: list[Annotated[Event, Field(discriminator="kind")]]
    """These happen together or not at all."""


class Version(Record):
    number: int
    weights: str
    tensors: str | None
    lineage: str
    decision: str
    """The latest. A tuned policy has none."""
    outcome: str
    decisions: list[Decided]
    """All of them, oldest first."""
    freed: bool
    source: str
    run_id: str = ""
    """Its run in MLflow, where that was asked and has the version."""
    created: datetime

    @property
    def released(self) -> Released:
        return Released(version=self.number, weights=self.weights, lineage=self.lineage, decision=self.decision)


class Hosted(Stored):
    """Stands in a checkpoint's place for a model behind an endpoint."""

    url: str
    revision: str
    """Its stored replies are reused for as long as this stays the same."""
