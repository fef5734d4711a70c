"""Anchors stop small losses from adding up. Each suite, slice, probe and set of tricks is held to an old release."""

from collections.abc import Iterator, Sequence

from flexjudge.gate import tricks
from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.comparison import pairings_with
from flexjudge.gate.costs import Trials
from flexjudge.gate.decide import check_suite
from flexjudge.gate.references import can_do
from flexjudge.gate.soundness import unlike
from flexjudge.records.decision import Check
from flexjudge.records.evidence import UNDER_TRICKS, Anchor
from flexjudge.scoring.intervals import Estimate, mean_estimate

# Moving on any higher score would make the luckiest release the bar.
MOVING_RATE = 0.001


def anchors_after(anchors: Sequence[Anchor], release: Anchor, cases: Sequence[Case], overridden: bool) -> list[Anchor]:
    """The anchors once the cases' candidate is released. `release` is that candidate, as an anchor of no place yet."""
    by_place = {(anchor.suite, anchor.slice): anchor for anchor in anchors}
    failed = _failures(cases) if overridden else []
    for case in cases:
        for name in _places(case):
            held = by_place.get((case.suite, name))
            if held is None or _moves(held, case, failed):
                by_place[case.suite, name] = release.model_copy(update={"suite": case.suite, "slice": name})
    return list(by_place.values())


def _failures(cases: Sequence[Case]) -> list[Check]:
    checks = [check for case in cases for check in check_suite(case)]
    checks += tricks.checks(cases, cases[0].policy)
    return [check for check in checks if check.status != "pass"]


def _places(case: Case) -> Iterator[str | None]:
    if case.is_pool or not len(case.candidate.items):
        return
    yield None
    if not case.sample_of:
        yield from case.slices
    if case.tricked is not None:
        yield UNDER_TRICKS


def _moves(anchor: Anchor, case: Case, failed: Sequence[Check]) -> bool:
    reference = next((found for found in case.references if found.version == anchor.version), None)
    if reference is None or unlike(case.candidate, reference.sheet, reference.name):
        return False
    if any(check.against == reference.name and _is_on(check, anchor) for check in failed):
        return True
    if not can_do(case, reference):
        return True
    gains = _gains(case, reference, anchor.slice)
    # A gain on one figure must not take the anchor away from a loss on the other.
    has_lost_nothing = all(gain.value >= 0 for gain in gains)
    return has_lost_nothing and any(gain.value > gain.half_width(MOVING_RATE) for gain in gains)


def _is_on(check: Check, anchor: Anchor) -> bool:
    if check.kind == "tricks":
        # A check that joins several small suites names none.
        return anchor.slice == UNDER_TRICKS and check.suite in (anchor.suite, None)
    return (check.suite, check.slice) == (anchor.suite, anchor.slice)


def _gains(case: Case, reference: Reference, slice_name: str | None) -> list[Estimate]:
    if slice_name == UNDER_TRICKS:
        return _gains_under_tricks(case, reference)
    members = None if slice_name is None else case.slices[slice_name]
    differences = (pairing.difference(members) for pairing in pairings_with(case, reference))
    return [difference.estimate for difference in differences if difference]


def _gains_under_tricks(case: Case, reference: Reference) -> list[Estimate]:
    if case.tricked is None or reference.tricked is None or unlike(case.tricked, reference.tricked, reference.name):
        return []
    ours, theirs = Trials.of(case.candidate, case.tricked), Trials.of(reference.sheet, reference.tricked)
    return [mean_estimate(ours.tricked - theirs.tricked, ours.clusters)]
