"""The whole suite must be shown to be within the margin of each reference."""

from collections.abc import Iterator

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import SUITE_SHARE, Pairing, conclude
from flexjudge.gate.references import references_of
from flexjudge.records.decision import Check

VERSION = 1


def checks(case: Case) -> Iterator[Check]:
    margin, floor = case.policy.limits(case.suite)
    for reference in references_of(case):
        if not reference.covers(None):
            continue
        pairing = Pairing(case, reference)
        if difference := pairing.difference():
            conclusion = conclude(case, difference, margin, floor, SUITE_SHARE)
            yield pairing.check(None, difference, conclusion, margin=margin, bar=-floor)
        else:
            yield pairing.undefined(None)
