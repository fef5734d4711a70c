"""Hold the candidate to the champion on a pool: unlabelled pairs, of which only the disputes need a label.

A dispute that has no label is given the worst one for a pass, and the best one for a regression. So gating again after
each label, or stopping at a good moment, finds no luck that the fully labelled pool does not have.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.gate.checks import health
from flexjudge.gate.checks.slices import conclude_slice
from flexjudge.gate.comparison import SUITE_SHARE, Conclusion, Difference, conclude, too_few
from flexjudge.gate.disputes import Bounds, Disputes
from flexjudge.gate.sound_references import flaw_in_pool_reference
from flexjudge.gate.soundness import MOST_IN_ONE_POSITION, flaw_in_evidence
from flexjudge.records.decision import Check, PoolLine
from flexjudge.scoring.metrics import ACCURACY, AS_SERVED
from flexjudge.scoring.sheets import Floats, Mask

VERSION = 2

# One serving stands in for single replies here: a split between the orders is one right reply of two.
_TIES_AS_HALF = replace(ACCURACY, name="half_tie_accuracy")


@dataclass(frozen=True)
class _Figure:
    bounds: Bounds
    words: str
    share: float
    """Of the error rate at which a regression is called."""


@dataclass(frozen=True)
class PoolOutcome:
    checks: list[Check]
    line: PoolLine | None = None
    """None where the two judges could not be compared."""
    disputed: tuple[str, ...] = ()
    """The ids of the disputes, in order."""
    wanted: tuple[str, ...] = ()
    """Those of them that nobody has seen, and whose labels could change the result."""
    skipped: tuple[str, ...] = ()
    """Likewise for those that people have seen, and left with no label."""


def outcome_of(case: Case) -> PoolOutcome:
    if flaw := flaw_in_evidence(case) or _flaw_in_policy(case):
        return PoolOutcome([flaw])
    checks = list(health.checks(case))
    if not case.references:
        return PoolOutcome(checks)
    if flaw := flaw_in_pool_reference(case):
        return PoolOutcome([flaw, *checks])
    disputes = Disputes(case)
    if flaw := _flaw_in_positions(case, disputes):
        return PoolOutcome([flaw, *checks])
    comparisons, unsettled = _compare(case, disputes)
    checks = comparisons + checks
    if any(check.status == "regressed" for check in checks):
        unsettled[:] = False
    wanted, skipped = (tuple(case.candidate.items[unsettled & of]) for of in (disputes.unlabelled, disputes.skipped))
    line = _line(case, disputes, len(wanted))
    checks = [_waiting(case, line), *checks] if wanted else checks
    return PoolOutcome(checks, line, tuple(case.candidate.items[disputes.disputed]), wanted, skipped)


def _compare(case: Case, disputes: Disputes) -> tuple[list[Check], Mask]:
    """The checks that can be made, and the items of the places that more labels could settle."""
    checks: list[Check] = []
    unsettled = np.zeros(len(case.candidate.items), dtype=bool)
    figures = list(_figures(disputes))
    for name, place in [(None, np.ones_like(unsettled)), *case.slices.items()]:
        members = place & disputes.compared
        if not members.any():
            checks += _uncompared(case, name)
            continue
        for figure in figures:
            check, is_settled = _Comparison(case, disputes, figure, name, members).result()
            checks += [check] if check else []
            unsettled |= members & (not is_settled)
    return checks, unsettled


def _figures(disputes: Disputes) -> Iterator[_Figure]:
    if disputes.is_served:
        yield _Figure(disputes.bounds(AS_SERVED[ACCURACY.name]), "as served ", 1 / 2)
        yield _Figure(disputes.bounds(_TIES_AS_HALF, tie_credit=0.5), "with a tie as half ", 1)
    else:
        yield _Figure(disputes.bounds(ACCURACY), "", 1)


@dataclass(frozen=True)
class _Reading:
    """What one way of filling in the labels would show."""

    difference: Difference
    conclusion: Conclusion
    limits: dict[str, Any]


@dataclass(frozen=True)
class _Comparison:
    """Of one figure, on the whole pool or on one slice."""

    case: Case
    disputes: Disputes
    figure: _Figure
    slice: str | None
    members: Mask

    def result(self) -> tuple[Check | None, bool]:
        """The check, and whether it stands whatever labels come. There is none while it only waits for them."""
        bounds = self.figure.bounds
        unlabelled, skipped = (
            int((self.members & of).sum()) for of in (self.disputes.unlabelled, self.disputes.skipped)
        )
        worst = self._read(bounds.worst)
        if not unlabelled + skipped or too_few(worst.difference.estimate, self.case.policy.min_clusters):
            return self._check(worst), True
        if worst.conclusion.status == "pass":
            return self._check(worst, f"{_disputes(unlabelled + skipped)} no label, counted against it"), True
        best = self._read(bounds.best)
        if best.conclusion.status == "regressed":
            return self._check(best, f"{_disputes(unlabelled + skipped)} no label, counted for it"), True
        hoped = self._read(np.where(self.disputes.skipped, bounds.worst, bounds.best))
        if hoped.conclusion.status == "pass":
            return None, False
        counted = [f"{_disputes(unlabelled)} no label yet, counted for it"] if unlabelled else []
        counted += [f"{_disputes(skipped)} been skipped, counted against it"] if skipped else []
        if hoped.conclusion.status == "regressed":
            hoped = replace(hoped, conclusion=Conclusion("inconclusive", "only the skips make it a regression."))
        return self._check(hoped, ", and ".join(counted)), not unlabelled and best.conclusion.status != "pass"

    def _read(self, gains: Floats) -> _Reading:
        case, share = self.case, self.figure.share
        difference = self.disputes.difference(self.figure.bounds.metric, gains, self.members)
        if self.slice:
            return _Reading(difference, *conclude_slice(case, self.slice, difference, share))
        margin, floor = case.policy.limits(case.suite)
        conclusion = conclude(case, difference, margin, floor, SUITE_SHARE * share)
        return _Reading(difference, conclusion, {"margin": margin, "bar": -floor})

    def _check(self, reading: _Reading, assumed: str | None = None) -> Check:
        case, conclusion, against = self.case, reading.conclusion, self.case.reference.name
        if assumed:
            conclusion = replace(conclusion, words=f"{conclusion.words} {assumed}.")
        topic, place = f"{self.figure.words}against {against}", {"slice": self.slice, "against": against}
        return conclusion.check(case, "pool", topic, reading.difference, case.tries, **place, **reading.limits)


def _disputes(count: int) -> str:
    return "1 dispute has" if count == 1 else f"{count:,} disputes have"


def _waiting(case: Case, line: PoolLine) -> Check:
    """It has no figures. People who saw how a candidate stands could drop it before it counts as an attempt."""
    reason = f"{_disputes(line.wanted)} no label yet."
    return case.check("labels", "inconclusive", "labels", reason, against=line.against, items=line.wanted)


def _line(case: Case, disputes: Disputes, wanted: int) -> PoolLine:
    return PoolLine(
        pool=case.suite,
        against=case.reference.name,
        items=int(disputes.compared.sum()),
        disputes=int(disputes.disputed.sum()),
        labelled=int((disputes.disputed & ~disputes.unlabelled & ~disputes.skipped).sum()),
        skipped=int(disputes.skipped.sum()),
        wanted=wanted,
    )


def _uncompared(case: Case, slice_name: str | None) -> Iterator[Check]:
    if slice_name is None or case.policy.names_floor(case.suite, slice_name):
        against = case.reference.name
        reason = f"the {against} can be compared on none of its items."
        yield case.check("evidence", "inconclusive", f"against {against}", reason, slice=slice_name, against=against)


def _flaw_in_policy(case: Case) -> Check | None:
    if case.rules.min_score is None:
        return None
    reason = "the policy gives it a min_score, but a pool shows no accuracy. Set that on a labelled suite."
    return case.check("evidence", "inconclusive", "against min_score", reason)


def _flaw_in_positions(case: Case, disputes: Disputes) -> Check | None:
    """The verdicts on which the judges agree stand in for the labels, which would show where the right answer was."""
    for judge, sheet in (("the candidate", case.candidate), (case.reference.name, case.reference.sheet)):
        agreed = ~disputes.disputed[sheet.item_of] & (sheet.orders_shown[sheet.item_of] == 1)
        first, second = (int((agreed & side(sheet.verdicts)).sum()) for side in (sheet.shown_first, sheet.shown_second))
        if not sheet.has_positions or first + second < case.policy.min_clusters:
            continue
        if (lopsided := max(first, second) / (first + second)) > MOST_IN_ONE_POSITION:
            reason = (
                f"{lopsided:.0%} of the verdicts that the judges share go to the response shown "
                f"{'first' if first > second else 'second'}, so the disputes cannot tell skill from position bias. "
                "Judge in both orders."
            )
            return case.check("position", "inconclusive", "position", reason, against=judge)
    return None
