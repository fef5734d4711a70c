"""Where a suite has grown, its new items must not hide a regression on the old ones."""

from collections.abc import Iterator

import numpy as np

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.comparison import SLICES_SHARE, SUITE_SHARE, Conclusion, Pairing, regression
from flexjudge.gate.references import references_of
from flexjudge.records.decision import Check

VERSION = 1


def checks(case: Case) -> Iterator[Check]:
    for items in case.old_items:
        for reference in references_of(case):
            yield from _on(items, case, reference)


def _on(items: frozenset[str], case: Case, reference: Reference) -> Iterator[Check]:
    old = np.array([item in items for item in case.candidate.items])
    slices, pairing = case.candidate.by_slice(), Pairing(case, reference)
    grown = {name: members & old for name, members in slices.items() if (members & ~old).any()}
    for name, members in [(None, old), *grown.items()]:
        if not reference.covers(name) or not (difference := pairing.difference(members)):
            continue
        margin, _ = case.policy.limits(case.suite, name)
        share = SUITE_SHARE if name is None else SLICES_SHARE / len(slices)
        if difference.is_regression(margin, case.rate * share):
            conclusion = regression(difference, margin)
        elif difference.estimate.value < -margin and not case.is_last_look:
            conclusion = Conclusion("inconclusive", "a regression is not ruled out.", more_clusters=1)
        else:
            conclusion = Conclusion("pass", "no regression.")
        topic = f"against {reference.name} on its {int(members.sum()):,} old items"
        yield conclusion.check(case, "growth", topic, difference, 1, slice=name, against=reference.name, margin=margin)
