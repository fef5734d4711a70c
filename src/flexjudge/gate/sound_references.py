"""A reference must be seen to work before beating it counts. Of a bare file's judge, nothing else is known."""

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.checks.chance import gain_over_chance
from flexjudge.gate.checks.health import health_of
from flexjudge.gate.references import is_fair
from flexjudge.records.base import quoted
from flexjudge.records.decision import Check
from flexjudge.scoring.behavior import order_consistency
from flexjudge.scoring.metrics import USUAL_METRIC


def flaw_in_reference(case: Case) -> Check | None:
    for reference in case.references:
        flaw = _unanswered(case, reference) if case.facts else _unhealthy(case) or _unfair(case) or _no_judge(case)
        if flaw:
            return _shows_nothing(case, reference, flaw)
    return None


def flaw_in_pool_reference(case: Case) -> Check | None:
    """A pool has no base and no chance to fall back on, so an endpoint that takes none of it is a flaw too."""
    reference = case.reference
    flaw = _too_many(case, reference, reference.unanswered) if case.facts else _unhealthy(case)
    return _shows_nothing(case, reference, flaw) if flaw else None


def _shows_nothing(case: Case, reference: Reference, flaw: str) -> Check:
    name, reason = reference.name, f"{flaw} Beating it shows nothing."
    return case.check("evidence", "inconclusive", f"replies of {name}", reason, against=name)


def _unanswered(case: Case, reference: Reference) -> str | None:
    """An endpoint that takes no item of a suite cannot do it. One that takes only some has not been measured."""
    sheet, failed = reference.sheet, reference.unanswered
    if reference.hosted and case.old_items:
        # It could do the suite before that grew, and a host may refuse in words too.
        failed = frozenset(sheet.items[sheet.per_item(sheet.readable) == 0])
    return _too_many(case, reference, failed) if sheet.readable.any() else None


def _too_many(case: Case, reference: Reference, failed: frozenset[str]) -> str | None:
    sheet = reference.sheet
    if len(failed) <= case.policy.health.max_unreadable * len(sheet.items):
        return None
    return (
        f"its endpoint gave no verdict on {len(failed):,} of {len(sheet.items):,} items, such as {quoted(min(failed))}."
    )


def _unfair(case: Case) -> str | None:
    return None if is_fair(case, case.reference) else "the suite was mined from its mistakes."


def _unhealthy(case: Case) -> str | None:
    for health in health_of(case, case.reference.sheet):
        if not health.is_within:
            return f"it is past the limit on {health.topic}: {health.reason}"
    return None


def _no_judge(case: Case) -> str | None:
    """A weak judge is a fair baseline. One that is reliably wrong has had its verdicts inverted."""
    sheet = case.reference.sheet
    gain = gain_over_chance(sheet, USUAL_METRIC[sheet.task])
    if case.is_adversarial or gain is None or gain.estimate.clusters < case.policy.min_clusters:
        return None
    figures, reach = gain.describe(case.rate, 1), gain.estimate.half_width(case.rate)
    if gain.estimate.value + reach < 0:
        return f"it is worse than a constant answer, {figures}. Are its verdicts inverted?"
    # Verdicts that name the position shown fail order consistency. Where no item has both orders, only this is left.
    in_mixed_orders = sheet.has_positions and sheet.swapped.any() and order_consistency(sheet) is None
    if in_mixed_orders and gain.estimate.value - reach <= 0:
        return f"it is at chance, {figures}. Do its verdicts name the position shown, and not the item's own order?"
    return None
