"""The one place that knows what older formats stored.

Each function edits the JSON of one kind of record, as it is loaded, so that today's class can read it. No stored byte
changes, and `schema_version` goes on saying which format wrote the record.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]
Upgrade = Callable[[Fields], None]

_BY_KIND: dict[str, list[tuple[int, Upgrade]]] = defaultdict(list)


def has_upgrades(kind: str) -> bool:
    return kind in _BY_KIND


def upgrade(kind: str, fields: Fields) -> None:
    """Apply the upgrades that a record of this class needs, in the order in which they stand here."""
    for before, step in _BY_KIND.get(kind, ()):
        if fields.get("schema_version", 1) < before:
            step(fields)


def _upgrades(kind: str, before: int) -> Callable[[Upgrade], Upgrade]:
    """For the records of a class whose format is lower than `before`."""

    def add(step: Upgrade) -> Upgrade:
        _BY_KIND[kind].append((before, step))
        return step

    return add


@_upgrades("LedgerEntry", before=3)
def _tensors_and_bars(entry: Fields) -> None:
    """A version's tensors stay unknown until they are read. Each decision is taken to have had a bar of its own."""
    for event in entry["events"]:
        if event["kind"] == "registered":
            event |= {"tensors": None, "hosted": None}
        if event["kind"] == "decided":
            event |= {"bar": event["decision"], "suites": None}


@_upgrades("Decision", before=2)
def _first_rules(decision: Fields) -> None:
    """It names no rules. These are the ones that it was made under."""
    decision["rules"] = dict.fromkeys(("soundness", "suites", "slices", "chance", "media", "health", "coverage"), 1)


@_upgrades("Evidence", before=2)
def _whole_error_budget(evidence: Fields) -> None:
    """Attempts did not share the error rates."""
    evidence["policy"]["attempt_cap"] = 1


@_upgrades("Evidence", before=3)
def _no_tricks(evidence: Fields) -> None:
    """A policy that says nothing of tricks is from before they were tried."""
    evidence["policy"].setdefault("tricks", {"share": 0})


@_upgrades("Evidence", before=3)
def _no_yes_or_no(evidence: Fields) -> None:
    """The base was read only by the verdicts that it wrote."""
    evidence["policy"].setdefault("base_by_yes_or_no", False)
