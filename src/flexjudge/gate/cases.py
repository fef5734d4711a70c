"""A case is all that the gate looks at for one suite, wherever the judgments came from."""

from dataclasses import dataclass
from typing import Any

from flexjudge.errors import InputError
from flexjudge.params.policy import Policy, SuitePolicy
from flexjudge.records.base import quoted
from flexjudge.records.decision import Check, Status
from flexjudge.records.evidence import SuiteFacts
from flexjudge.scoring.metrics import METRICS, USUAL_METRIC, Metric
from flexjudge.scoring.sheets import EMPTY, Sheet


@dataclass(frozen=True)
class Reference:
    """A judge that the candidate is compared with."""

    name: str
    sheet: Sheet
    version: int | None = None
    places: frozenset[str | None] | None = None
    """The slices that it is the anchor of, with None for the whole suite. By default it is compared everywhere."""
    tricked: Sheet | None = None
    """Its judgments on the tricked items, where it was asked about them."""

    def covers(self, slice_name: str | None) -> bool:
        return self.places is None or slice_name in self.places


@dataclass(frozen=True)
class Case:
    """A sheet is empty where the suite is missing from that judge's file."""

    suite: str
    policy: Policy
    candidate: Sheet
    references: tuple[Reference, ...]
    """The main one comes first: the champion, or the base where there is none. Anchors follow."""
    facts: SuiteFacts | None = None
    """None for bare files, of which nothing is known but the judgments."""
    look: int = -1
    attempt: int = 1
    withheld: Sheet | None = None
    """The candidate without the media, where the suite needs media."""
    tricked: Sheet | None = None
    """The candidate on the suite's tricked items, where it has any. A tricked item's slice is its kind of trick."""
    base: Reference | None = None
    """Where the main reference is a release."""
    champion_lacks_media: bool = False
    old_items: tuple[frozenset[str], ...] = ()

    @property
    def reference(self) -> Reference:
        """A first candidate that is hosted has none, since it has no base."""
        return self.references[0] if self.references else Reference("nothing", EMPTY)

    @property
    def rules(self) -> SuitePolicy:
        return self.policy.suites.get(self.suite, SuitePolicy())

    @property
    def metric(self) -> Metric:
        named, task = self.rules.metric, self.candidate.task
        if named is None:
            return USUAL_METRIC[task]
        if task not in METRICS[named].tasks:
            raise InputError(
                f"The policy asks for {named} on {quoted(self.suite)}, whose labels are for a {task} task."
            )
        return METRICS[named]

    @property
    def is_probe(self) -> bool:
        return self.candidate.task == "probe"

    @property
    def is_adversarial(self) -> bool:
        return self.facts.adversarial if self.facts else self.rules.adversarial

    @property
    def rate(self) -> float:
        """The error rate that this look may spend."""
        return self.policy.looks[self.look].alpha

    @property
    def tries(self) -> int:
        """Among how many attempts that rate is shared, when a bound is to be proved."""
        return min(self.attempt, self.policy.attempt_cap)

    @property
    def is_last_look(self) -> bool:
        return self.look in (-1, len(self.policy.looks) - 1)

    @property
    def modality(self) -> str | None:
        return "+".join(self.facts.modalities) if self.facts else None

    def check(self, kind: str, status: Status, topic: str, reason: str, **figures: Any) -> Check:
        place = f"{self.suite}/{figures['slice']}" if figures.get("slice") else self.suite
        name = f"{place} {topic}"
        return Check(
            kind=kind, status=status, name=name, reason=reason, suite=self.suite, modality=self.modality, **figures
        )
