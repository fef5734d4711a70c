"""Fixed limits on how the candidate behaves."""

from collections.abc import Iterator

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.params.policy import Health
from flexjudge.records.decision import Check
from flexjudge.scoring import behavior
from flexjudge.scoring.sheets import Sheet


def health_checks(case: Case, sheet: Sheet, limits: Health, balanced: bool) -> Iterator[Check]:
    """`balanced` says that right answers were spread over both positions. If not, a good judge also favors one."""
    measures = [
        ("unreadable replies", behavior.unreadable(sheet), "at most", limits.max_unreadable),
        ("cut-off replies", behavior.cut_off(sheet), "at most", limits.max_cut_off),
        ("ties", behavior.tied(sheet), "at most", limits.max_tied),
        ("verdicts for one position", _one_position(sheet) if balanced else None, "at most", limits.max_one_position),
        ("order consistency", behavior.order_consistency(sheet), "at least", limits.min_order_consistency),
    ]
    for topic, share, bound, limit in measures:
        if share is not None:
            share = round(share, 9)
            within = share <= limit if bound == "at most" else share >= limit
            reason = f"{share:.1%}, and the limit is {bound} {limit:.0%}."
            yield case.check("health", "pass" if within else "regressed", topic, reason, candidate=share, bar=limit)


def _one_position(sheet: Sheet) -> float | None:
    if not sheet.has_positions:
        return None
    shares = behavior.first_share(sheet, sheet.verdicts)
    if np.isnan(shares).all():
        return None
    first = float(np.nanmean(shares))
    return max(first, 1 - first)
