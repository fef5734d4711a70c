"""Fixed limits on how the candidate behaves, which catch a judge that games the metric."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.gate.soundness import position_check
from flexjudge.records.decision import Check
from flexjudge.scoring import behavior
from flexjudge.scoring.sheets import Sheet

VERSION = 1


@dataclass(frozen=True)
class HealthLimit:
    key: str
    """In the policy."""
    topic: str
    share: float
    bound: Literal["at most", "at least"]
    limit: float

    @property
    def is_within(self) -> bool:
        return self.share <= self.limit if self.bound == "at most" else self.share >= self.limit

    @property
    def reason(self) -> str:
        return f"{self.share:.1%}, and the limit is {self.bound} {self.limit:.0%}."


def checks(case: Case) -> Iterator[Check]:
    return _checks(case, health_of(case, case.candidate))


def abstention_checks(case: Case) -> Iterator[Check]:
    """The one limit that also holds on a sample."""
    return _checks(case, _abstentions(case, case.candidate))


def _checks(case: Case, limits: Iterable[HealthLimit]) -> Iterator[Check]:
    for health in limits:
        status: Literal["pass", "regressed"] = "pass" if health.is_within else "regressed"
        yield case.check(
            "health", status, health.topic, health.reason, limit=health.key, candidate=health.share, bar=health.limit
        )


def health_of(case: Case, sheet: Sheet) -> Iterator[HealthLimit]:
    if case.is_probe:
        return
    limits = case.policy.health
    ceilings = [
        ("max_unreadable", "unreadable replies", behavior.unreadable(sheet)),
        ("max_cut_off", "cut-off replies", behavior.cut_off(sheet)),
        # Which pairs of a pool have a winner is not known.
        ("max_tied", "ties", None if case.is_pool else behavior.tied(sheet)),
        ("max_one_position", "verdicts for one position", _one_position(case, sheet)),
    ]
    for key, topic, share in ceilings:
        if share is not None:
            yield HealthLimit(key, topic, round(share, 9), "at most", getattr(limits, key))
    yield from _abstentions(case, sheet)
    if (consistency := behavior.order_consistency(sheet)) is not None:
        yield HealthLimit(
            "min_order_consistency",
            "order consistency",
            round(consistency, 9),
            "at least",
            limits.min_order_consistency,
        )


def _abstentions(case: Case, sheet: Sheet) -> Iterator[HealthLimit]:
    """Every other check marks an abstention by the verdict that it would have given."""
    if sheet.abstained is not None:
        share = round(float(sheet.abstained.mean()), 9)
        yield HealthLimit("max_abstained", "abstentions", share, "at most", case.policy.health.max_abstained)


def _one_position(case: Case, sheet: Sheet) -> float | None:
    """None where the right answer was itself mostly in one position, since a good judge then favors it too."""
    if not sheet.has_positions:
        return None
    shares = behavior.first_share(sheet, sheet.verdicts)
    if np.isnan(shares).all() or (not case.is_pool and position_check(case, "the judge", sheet)):
        return None
    first = float(np.nanmean(shares))
    return max(first, 1 - first)
