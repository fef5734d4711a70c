"""A case is all that the gate looks at for one suite, wherever the judgments came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from flexjudge.errors import InputError
from flexjudge.params.policy import Policy, SuitePolicy
from flexjudge.records.base import quoted
from flexjudge.records.decision import Check, Status
from flexjudge.records.evidence import SuiteFacts
from flexjudge.scoring.metrics import METRICS, TOP_ACCURACY, USUAL_METRIC, Metric
from flexjudge.scoring.sheets import EMPTY, Mask, Sheet

SHORTER_IS_BETTER = "auto: shorter is better"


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
    trained_on: frozenset[str] = frozenset()
    """The items that overlap with its training rows."""

    hosted: bool = False

    def covers(self, slice_name: str | None) -> bool:
        return self.places is None or slice_name in self.places

    @cached_property
    def fair(self) -> Mask:
        """Whether each item shows how good it is. On the others it looks worse or better than it is."""
        return ~self.sheet.among(self.unanswered | self.sheet.mined | self.trained_on)

    @cached_property
    def unanswered(self) -> frozenset[str]:
        """The items on which none of its requests got a reply."""
        sheet = self.sheet
        return frozenset() if sheet.failed is None else frozenset(sheet.items[sheet.per_item(sheet.failed) == 1])

    @cached_property
    def answers(self) -> Sheet:
        """Its judgments, less the failed requests of each item that has others."""
        sheet = self.sheet
        if sheet.failed is None:
            return sheet
        return sheet.with_judgments(~sheet.failed | sheet.among(self.unanswered)[sheet.item_of])


@dataclass(frozen=True)
class Case:
    """A sheet is empty where the suite is missing from that judge's file."""

    suite: str
    policy: Policy
    candidate: Sheet
    references: tuple[Reference, ...]
    """The main one comes first: the champion, or the base for a probe or where there is none. Anchors follow."""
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
    slice_counts: Mapping[str, int] = field(default_factory=dict)
    """Among how few slices an earlier exam tested each of its own."""
    is_pool: bool = False
    """Its labels may be lacking, so only `gate/pools.py` can tell what it shows."""

    @property
    def reference(self) -> Reference:
        """A first candidate that is hosted has none, since it has no base."""
        return self.references[0] if self.references else Reference("nothing", EMPTY)

    @property
    def rules(self) -> SuitePolicy:
        return self.policy.for_suite(self.suite)

    @property
    def metric(self) -> Metric:
        named, task = self.rules.metric, self.candidate.task
        if self.sample_of and task == "ranking":
            return TOP_ACCURACY
        if named is None:
            return USUAL_METRIC[task]
        if task not in METRICS[named].tasks:
            raise InputError(
                f"The policy asks for {named} on {quoted(self.suite)}, whose labels are for a {task} task."
            )
        return METRICS[named]

    @cached_property
    def slices(self) -> dict[str, Mask]:
        """Those that the items name, and those in which an overall figure is known to hide a loss."""
        sheet = self.candidate
        automatic = {}
        if sheet.task == "pair" and not self.is_pool:
            automatic[SHORTER_IS_BETTER] = sheet.among(sheet.shorter_is_better | self.reference.sheet.shorter_is_better)
        if sheet.task in ("pass_fail", "score") and len(labels := np.unique(sheet.labels).tolist()) == 2:
            automatic = {f"auto: labelled {_spelt(label)}": sheet.labels == label for label in labels}
        parts = {name: members for name, members in automatic.items() if members.any() and not members.all()}
        return sheet.by_slice() | parts

    def slice_count(self, slice_name: str) -> int:
        """Among how many slices this one shares its error rates. An automatic slice weakens no named one."""
        named = self.candidate.by_slice()
        count = len(named if slice_name in named else self.slices)
        return min(count, self.slice_counts.get(slice_name, count))

    @property
    def is_probe(self) -> bool:
        return self.candidate.task == "probe"

    @property
    def sample_of(self) -> str | None:
        return self.facts.sample_of if self.facts else None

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


def _spelt(label: str | float) -> str:
    return label if isinstance(label, str) else f"{label:g}"
