"""The whole suite must be shown to be within the margin of each reference, on each figure."""

from collections.abc import Iterator

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import SUITE_SHARE, conclude, pairings_of
from flexjudge.records.decision import Check

VERSION = 3


def checks(case: Case) -> Iterator[Check]:
    margin, floor = case.policy.limits(case.suite)
    for pairing in pairings_of(case):
        if not pairing.reference.covers(None):
            continue
        if difference := pairing.difference():
            conclusion = conclude(case, difference, margin, floor, SUITE_SHARE * pairing.share)
            yield pairing.check(None, difference, conclusion, margin=margin, bar=-floor)
        else:
            yield pairing.undefined()
