"""The metrics. An unreadable reply gets the worst value, except in a correlation, which has no such value."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from flexjudge.params.policy import MetricName
from flexjudge.records.judgments import TaskKind
from flexjudge.scoring.servings import has_both_orders, served
from flexjudge.scoring.sheets import Floats, Mask, Sheet

Weighted = Callable[[Floats], float]
"""From how many times each item is counted, to a value. NaN where that is undefined."""


@dataclass(frozen=True)
class Metric:
    name: str
    tasks: tuple[TaskKind, ...]
    per_item: Callable[[Sheet], Floats]
    correlate: Callable[[Floats, Floats, Floats], float] | None = None
    """Of scores, labels and weights. Without it, the metric is the mean of the items' values."""
    sign: int = 1
    """-1 where lower is better."""

    def value(self, sheet: Sheet, where: Mask | None = None) -> float | None:
        value = self.weighted(sheet, where)(np.ones(len(sheet.items)))
        return None if np.isnan(value) else value

    def weighted(self, sheet: Sheet, where: Mask | None = None) -> Weighted:
        chosen = np.ones(len(sheet.items), dtype=bool) if where is None else where
        if not (correlate := self.correlate):
            values = self.per_item(sheet)[chosen]
            return lambda weights: _mean(values, weights[chosen])
        # Each serving is a point of its own. An item's mean score would be steadier than any that a caller gets.
        servings = served(sheet)
        kept = servings.readable & chosen[servings.item_of]
        items, scores, labels = servings.item_of[kept], servings.verdicts[kept], servings.truth[kept]
        shares = 1 / servings.counts[items]
        return lambda weights: correlate(scores, labels, weights[items] * shares)

    def goodness(self, sheet: Sheet) -> float | None:
        """The value, turned so that 1 is perfect and higher is better."""
        value = self.value(sheet)
        if value is None or self.sign == 1:
            return value
        return 1 - value / self.span(sheet)

    def span(self, sheet: Sheet) -> float:
        """The most by which two judges can differ on one item."""
        return _width(sheet) if self.name == "absolute_error" else 1


def right(sheet: Sheet) -> Mask:
    """Whether each judgment is right. A plain tie is right for both kinds of four-way tie."""
    truth = sheet.truth
    exact = np.asarray(sheet.verdicts == truth)
    if sheet.task != "pair":
        return exact
    return np.asarray(exact | ((sheet.verdicts == "tie") & ((truth == "both_good") | (truth == "both_bad"))))


def mean_score(sheet: Sheet) -> Floats:
    return sheet.per_item(sheet.verdicts, sheet.readable)


def _accuracy(sheet: Sheet) -> Floats:
    return sheet.per_item(right(sheet))


def _top_accuracy(sheet: Sheet) -> Floats:
    return sheet.per_item(sheet.verdicts.astype("U1") == sheet.truth.astype("U1"))


def _absolute_error(sheet: Sheet) -> Floats:
    servings, (lowest, highest) = served(sheet), sheet.bounds
    truth = servings.truth
    worst = np.maximum(truth - lowest, highest - truth)
    return servings.per_item(np.where(servings.readable, np.abs(servings.verdicts - truth), worst))


def _width(sheet: Sheet) -> float:
    lowest, highest = sheet.bounds
    return (highest - lowest) or 1


def _levenshtein(sheet: Sheet) -> Floats:
    pairs = zip(sheet.verdicts.tolist(), sheet.truth.tolist(), strict=True)
    return sheet.per_item(np.array([Levenshtein.normalized_distance(*pair) for pair in pairs]))


def _mean(values: Floats, weights: Floats) -> float:
    total = weights.sum()
    return float(values @ weights / total) if total else np.nan


def _pearson(first: Floats, second: Floats, weights: Floats) -> float:
    first, second = first - _mean(first, weights), second - _mean(second, weights)
    variances = _mean(first * first, weights), _mean(second * second, weights)
    if not (variances[0] > 1e-20 and variances[1] > 1e-20):
        return np.nan
    return float(np.clip(_mean(first * second, weights) / np.sqrt(variances[0] * variances[1]), -1, 1))


def _spearman(first: Floats, second: Floats, weights: Floats) -> float:
    return _pearson(_ranks(first, weights), _ranks(second, weights), weights)


def _ranks(values: Floats, weights: Floats) -> Floats:
    """Equal values share the middle of their ranks."""
    _, codes = np.unique(values.round(9), return_inverse=True)
    sizes = np.bincount(codes, weights)
    return np.asarray((sizes.cumsum() - sizes / 2)[codes], dtype=float)


def _as_served(metric: Metric) -> Metric:
    return replace(metric, name=f"served_{metric.name}", per_item=lambda sheet: metric.per_item(served(sheet)))


ACCURACY = Metric("accuracy", ("pair", "probe", "pass_fail", "score", "ranking"), _accuracy)
METRICS: dict[MetricName, Metric] = {
    "accuracy": ACCURACY,
    "pearson": Metric("pearson", ("score",), mean_score, _pearson),
    "spearman": Metric("spearman", ("score",), mean_score, _spearman),
    "absolute_error": Metric("absolute_error", ("score",), _absolute_error, sign=-1),
    "levenshtein": Metric("levenshtein", ("ranking",), _levenshtein, sign=-1),
}
SCALED_ERROR = Metric("scaled_error", ("score",), lambda sheet: _absolute_error(sheet) / _width(sheet), sign=-1)
"""The absolute error, as a share of the scale."""
TOP_ACCURACY = Metric("top_accuracy", ("ranking",), _top_accuracy)
"""For rankings of which only the best response is known."""
AS_SERVED = {metric.name: _as_served(metric) for metric in (ACCURACY, TOP_ACCURACY, METRICS["levenshtein"])}
"""The forms that mark the verdict of both orders together, by the name of the form that marks single replies."""
USUAL_METRIC: dict[TaskKind, Metric] = {
    "pair": ACCURACY,
    "probe": ACCURACY,
    "pass_fail": ACCURACY,
    "score": METRICS["pearson"],
    "ranking": METRICS["levenshtein"],
}


def leading(metric: Metric, sheet: Sheet) -> Metric:
    """The form of a metric that says what callers get."""
    return AS_SERVED[metric.name] if has_both_orders(sheet) else metric
