"""Whether a score comes from the items at all: above chance, and lower when the media is withheld."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import SUITE_SHARE, bounds, describe, too_few
from flexjudge.params.policy import Policy
from flexjudge.records.decision import Check, CheckKind, Status
from flexjudge.scoring.behavior import constant_answer
from flexjudge.scoring.intervals import Estimate, bootstrap_estimate, cluster_codes, mean_estimate
from flexjudge.scoring.metrics import ACCURACY, Metric
from flexjudge.scoring.sheets import Floats, Sheet


def chance_check(case: Case, sheet: Sheet, metric: Metric, policy: Policy) -> Check:
    """Beating a base that cannot write the format proves nothing, so the candidate must also beat a fixed answer."""
    words = "better than a constant answer.", "at chance: not shown to be better than a constant answer."
    if not (correlate := metric.correlate):
        gain = _over(_constant(sheet, metric), sheet, metric)
    else:
        table = np.column_stack([metric.per_item(sheet), sheet.labels])
        scored = ~np.isnan(table[:, 0])
        estimate = bootstrap_estimate(
            lambda t: correlate(t[:, 0], t[:, 1]), table[scored], cluster_codes(sheet)[scored]
        )
        if estimate is None:
            return case.check("chance", "inconclusive", "against chance", f"{metric.name} is undefined; {words[1]}")
        gain = _Gain(metric, estimate, estimate.value, 0)
    return _check(case, "chance", "against chance", gain, 0, words, policy)


def sensitivity_check(case: Case, base: Sheet, policy: Policy) -> Check:
    """A probe that the base cannot answer would pass any candidate."""
    words = "the base has something to forget.", "the base is at chance, so this probe cannot show forgetting."
    return _check(case, "chance", "base against chance", _over(constant_answer(base), base), -1, words, policy)


def media_check(case: Case, sheet: Sheet, withheld: Sheet, policy: Policy) -> Check:
    words = "the judge uses the media.", "the judge is not shown to use the media."
    gain = _over(ACCURACY.per_item(withheld), sheet)
    return _check(case, "media", "with media against without", gain, policy.media_gain, words, policy)


@dataclass(frozen=True)
class _Gain:
    metric: Metric
    estimate: Estimate
    value: float
    baseline: float


def _over(baseline: Floats, sheet: Sheet, metric: Metric = ACCURACY) -> _Gain:
    values = metric.per_item(sheet)
    estimate = mean_estimate(metric.sign * (values - baseline), cluster_codes(sheet))
    return _Gain(metric, estimate, float(values.mean()), float(baseline.mean()))


def _constant(sheet: Sheet, metric: Metric) -> Floats:
    """Each item's value under the best answer that ignores it."""
    if metric is ACCURACY:
        return constant_answer(sheet)
    if sheet.task == "score":
        answers = [np.full(len(sheet.verdicts), np.median(sheet.labels))]
    else:
        answers = [sheet.as_shown, np.array([ranking[::-1] for ranking in sheet.as_shown])]
    return min(
        (metric.per_item(replace(sheet, verdicts=answer)) for answer in answers), key=lambda v: round(v.sum(), 9)
    )


def _check(
    case: Case, kind: CheckKind, topic: str, gain: _Gain, least_gain: float, words: tuple[str, str], policy: Policy
) -> Check:
    """Passes when a gain over the baseline is shown. Regresses when it is shown to be under `least_gain`."""
    alpha, estimate = policy.looks[case.look].alpha, gain.estimate
    figures: dict[str, Any] = {"metric": gain.metric.name, "candidate": gain.value, "reference": gain.baseline}
    figures |= bounds(estimate, alpha, gain.metric)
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
