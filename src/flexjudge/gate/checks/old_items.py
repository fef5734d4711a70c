"""Where a suite has grown, its new items must not hide a regression on the old ones."""

from collections.abc import Iterator

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import SLICES_SHARE, SUITE_SHARE, Conclusion, Pairing, pairings_of, regression
from flexjudge.records.decision import Check

VERSION = 2


def checks(case: Case) -> Iterator[Check]:
    for items in case.old_items:
        for pairing in pairings_of(case):
            yield from _on(items, case, pairing)


def _on(items: frozenset[str], case: Case, pairing: Pairing) -> Iterator[Check]:
    old, reference = case.candidate.among(items), pairing.reference
    grown = {name: members & old for name, members in case.slices.items() if (members & ~old).any()}
    for name, members in [(None, old), *grown.items()]:
        if not reference.covers(name) or not (difference := pairing.difference(members)):
            continue
        margin, _ = case.policy.limits(case.suite, name)
        share = SUITE_SHARE if name is None else SLICES_SHARE / case.slice_count(name)
        if difference.is_regression(margin, case.rate * share * pairing.share):
            conclusion = regression(difference, margin)
        elif difference.estimate.value < -margin and not case.is_last_look:
            conclusion = Conclusion("inconclusive", "a regression is not ruled out.", more_clusters=1)
        else:
            conclusion = Conclusion("pass", "no regression.")
        topic = f"{pairing.topic} on its {int(members.sum()):,} old items"
        yield conclusion.check(case, "growth", topic, difference, 1, slice=name, against=reference.name, margin=margin)
