"""Anchors stop small losses from adding up: each suite and slice is also held against an earlier release."""

from collections.abc import Iterator, Sequence

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.comparison import Pairing
from flexjudge.gate.decide import check_suite
from flexjudge.gate.references import can_do
from flexjudge.gate.soundness import unlike
from flexjudge.records.decision import Check
from flexjudge.records.evidence import Anchor

# Moving on any higher score would make the luckiest release the bar.
MOVING_RATE = 0.001


def anchors_after(anchors: Sequence[Anchor], release: Anchor, cases: Sequence[Case], overridden: bool) -> list[Anchor]:
    """The anchors once the cases' candidate is released. `release` is that candidate, as an anchor of no place yet."""
    by_place = {(anchor.suite, anchor.slice): anchor for anchor in anchors}
    for case in cases:
        failed = [check for check in check_suite(case) if check.status != "pass"] if overridden else []
        for name in _places(case):
            held = by_place.get((case.suite, name))
            if held is None or _moves(held, case, failed):
                by_place[case.suite, name] = release.model_copy(update={"suite": case.suite, "slice": name})
    return list(by_place.values())


def _places(case: Case) -> Iterator[str | None]:
    """Probes have no anchors, since they are always held against the base."""
    if len(case.candidate.items) and not case.is_probe:
        yield None
        yield from case.candidate.by_slice()


def _moves(anchor: Anchor, case: Case, failed: Sequence[Check]) -> bool:
    reference = next((found for found in case.references if found.version == anchor.version), None)
    if reference is None or unlike(case.candidate, reference.sheet, reference.name):
        return False
    if any((check.slice, check.against) == (anchor.slice, reference.name) for check in failed):
        return True
    return not can_do(case, reference) or _is_significantly_better(case, reference, anchor.slice)


def _is_significantly_better(case: Case, reference: Reference, slice_name: str | None) -> bool:
    members = None if slice_name is None else case.candidate.by_slice()[slice_name]
    difference = Pairing(case, reference).difference(members)
    return difference is not None and difference.estimate.value > difference.estimate.half_width(MOVING_RATE)
