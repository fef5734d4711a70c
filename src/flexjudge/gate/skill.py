"""Whether a score comes from the items at all: above chance, and lower when the media is withheld."""

from typing import Any

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import SUITE_SHARE, bounds, describe, too_few
from flexjudge.params.policy import Policy
from flexjudge.records.decision import Check, CheckKind, Status
from flexjudge.scoring.behavior import constant_answer
from flexjudge.scoring.intervals import cluster_codes, mean_estimate
from flexjudge.scoring.metrics import ACCURACY
from flexjudge.scoring.sheets import Floats, Sheet


def chance_check(case: Case, sheet: Sheet, policy: Policy) -> Check:
    """Beating a base that cannot write the format proves nothing, so the candidate must also beat a fixed answer."""
    words = "better than a constant answer.", "at chance: not shown to be better than a constant answer."
    return _gain(case, "chance", "against chance", sheet, constant_answer(sheet), 0, words, policy)


def sensitivity_check(case: Case, base: Sheet, policy: Policy) -> Check:
    """A probe that the base cannot answer would pass any candidate."""
    words = "the base has something to forget.", "the base is at chance, so this probe cannot show forgetting."
    return _gain(case, "chance", "base against chance", base, constant_answer(base), -1, words, policy)


def media_check(case: Case, sheet: Sheet, withheld: Sheet, policy: Policy) -> Check:
    words = "the judge uses the media.", "the judge is not shown to use the media."
    topic = "with media against without"
    return _gain(case, "media", topic, sheet, ACCURACY.per_item(withheld), policy.media_gain, words, policy)


def _gain(
    case: Case,
    kind: CheckKind,
    topic: str,
    sheet: Sheet,
    baseline: Floats,
    least_gain: float,
    words: tuple[str, str],
    policy: Policy,
) -> Check:
    """Passes when a gain over the baseline is shown. Regresses when it is shown to be under `least_gain`."""
    alpha, accuracy = policy.looks[case.look].alpha, ACCURACY.per_item(sheet)
    estimate = mean_estimate(accuracy - baseline, cluster_codes(sheet))
    figures: dict[str, Any] = {"metric": "accuracy", "candidate": accuracy.mean(), "reference": baseline.mean()}
    figures |= bounds(estimate, alpha, ACCURACY)
    status: Status = "inconclusive"
    conclusion, more = words[1], None
    if few := too_few(estimate, policy.min_clusters):
        conclusion, more = few
    elif estimate.value + estimate.reach(alpha * SUITE_SHARE) < least_gain:
        status = "regressed"
    elif figures["lower"] > 0:
        status, conclusion = "pass", words[0]
    else:
        more = estimate.more_items(alpha, max(abs(estimate.value), policy.limits(case.suite)[0]))
    reason = f"{describe(figures)}; {conclusion}"
    return case.check(kind, status, topic, reason, bar=0, items=estimate.items, more_items=more, **figures)
