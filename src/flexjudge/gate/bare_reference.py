"""Nothing is known of a bare file's judge, so it must be seen to work before beating it counts."""

from flexjudge.gate.cases import Case
from flexjudge.gate.checks.chance import gain_over_chance
from flexjudge.gate.checks.health import health_of
from flexjudge.records.decision import Check
from flexjudge.scoring.behavior import order_consistency
from flexjudge.scoring.metrics import USUAL_METRIC


def flaw_in_reference(case: Case) -> Check | None:
    if case.facts:
        return None
    if not (flaw := _unhealthy(case) or _no_judge(case)):
        return None
    name, reason = case.reference.name, f"{flaw} Beating it shows nothing."
    return case.check("evidence", "inconclusive", f"replies of {name}", reason, against=name)


def _unhealthy(case: Case) -> str | None:
    for vital in health_of(case, case.reference.sheet):
        if not vital.is_within:
            return f"it is past the limit on {vital.topic}: {vital.reason}"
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
