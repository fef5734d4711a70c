"""Show that a judge gains something over a baseline, such as a constant answer."""

from dataclasses import dataclass

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import SUITE_SHARE, Conclusion, Difference, too_few
from flexjudge.records.decision import Check
from flexjudge.scoring.intervals import Estimate, cluster_codes, mean_estimate
from flexjudge.scoring.metrics import Metric
from flexjudge.scoring.sheets import Floats, Sheet


def gain_over(baseline: Floats, sheet: Sheet, metric: Metric) -> Difference:
    weights = _weights(sheet)
    values, baseline = weights * metric.per_item(sheet), weights * baseline
    estimate = mean_estimate(metric.sign * (values - baseline), cluster_codes(sheet))
    return Difference(metric, estimate, float(values.mean()), float(baseline.mean()))


def _weights(sheet: Sheet) -> Floats:
    """Passes and failures count equally. Where few items fail, passing everything would otherwise be hard to beat."""
    if sheet.task != "pass_fail":
        return np.ones(len(sheet.items))
    _, codes, sizes = np.unique(sheet.labels, return_inverse=True, return_counts=True)
    return np.asarray(len(codes) / len(sizes) / sizes[codes], dtype=float)


@dataclass(frozen=True)
class Claim:
    """Passes when the gain is shown to be above zero."""

    kind: str
    topic: str
    shown: str
    not_shown: str
    regressed_below: float | None = None
    """A gain that is shown to be under this is a regression."""

    def check(self, case: Case, gain: Difference, tries: int) -> Check:
        return self._conclude(case, gain.estimate, tries).check(case, self.kind, self.topic, gain, tries, bar=0)

    def _conclude(self, case: Case, estimate: Estimate, tries: int) -> Conclusion:
        if lacking := too_few(estimate, case.policy.min_clusters):
            return lacking
        most = estimate.value + estimate.half_width(case.rate * SUITE_SHARE)
        if self.regressed_below is not None and most < self.regressed_below:
            return Conclusion("regressed", self.not_shown)
        if estimate.value - estimate.half_width(case.rate, tries) > 0:
            return Conclusion("pass", self.shown)
        if estimate.value <= 0:
            return Conclusion("inconclusive", self.not_shown)
        return Conclusion("inconclusive", self.not_shown, estimate.more_clusters(estimate.value, case.rate, tries))
