"""The metrics. An unreadable reply gets the worst value, except in a correlation, which has no such value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from flexjudge.params.policy import MetricName
from flexjudge.records.judgments import TaskKind
from flexjudge.scoring.sheets import Floats, Mask, Sheet


@dataclass(frozen=True)
class Metric:
    name: MetricName
    tasks: tuple[TaskKind, ...]
    per_item: Callable[[Sheet], Floats]
    correlate: Callable[[Floats, Floats], float] | None = None
    """Combines the items' values with their labels. Without it, the metric is the mean of the values."""
    sign: int = 1
    """-1 where lower is better."""

    def value(self, sheet: Sheet, where: Mask | None = None) -> float | None:
        values = self.per_item(sheet)
        kept = ~np.isnan(values) & (True if where is None else where)
        if not kept.any():
            return None
        value = self.correlate(values[kept], sheet.labels[kept]) if self.correlate else float(values[kept].mean())
        return None if np.isnan(value) else value


def right(sheet: Sheet) -> Mask:
    """Whether each judgment is right. A plain tie is right for both kinds of four-way tie."""
    truth = sheet.truth
    exact = np.asarray(sheet.verdicts == truth)
    if sheet.task != "pair":
        return exact
    return np.asarray(exact | ((sheet.verdicts == "tie") & ((truth == "both_good") | (truth == "both_bad"))))


def _accuracy(sheet: Sheet) -> Floats:
    return sheet.per_item(right(sheet))


def _mean_score(sheet: Sheet) -> Floats:
    return sheet.per_item(sheet.verdicts, sheet.readable)


def _absolute_error(sheet: Sheet) -> Floats:
    truth = sheet.truth
    worst = np.maximum(truth - truth.min(), truth.max() - truth)
    return sheet.per_item(np.where(sheet.readable, np.abs(sheet.verdicts - truth), worst))


def _levenshtein(sheet: Sheet) -> Floats:
    pairs = zip(sheet.verdicts.tolist(), sheet.truth.tolist(), strict=True)
    return sheet.per_item(np.array([Levenshtein.normalized_distance(*pair) for pair in pairs]))


def _pearson(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) > 1e-9 and np.ptp(second) > 1e-9 else np.nan


def _spearman(first: Floats, second: Floats) -> float:
    from scipy.stats import rankdata

    return _pearson(rankdata(first.round(9)), rankdata(second))


METRICS: dict[MetricName, Metric] = {
    metric.name: metric
    for metric in (
        Metric("accuracy", ("pair", "probe", "score", "ranking"), _accuracy),
        Metric("pearson", ("score",), _mean_score, _pearson),
        Metric("spearman", ("score",), _mean_score, _spearman),
        Metric("absolute_error", ("score",), _absolute_error, sign=-1),
        Metric("levenshtein", ("ranking",), _levenshtein, sign=-1),
    )
}
ACCURACY = METRICS["accuracy"]
USUAL_METRIC: dict[TaskKind, Metric] = {
    "pair": ACCURACY,
    "probe": ACCURACY,
    "score": METRICS["pearson"],
    "ranking": METRICS["levenshtein"],
}
