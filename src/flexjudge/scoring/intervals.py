"""Confidence intervals for a paired difference, with items clustered by the image or prompt that they share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from flexjudge.scoring.sheets import Floats, Indices, Sheet

RESAMPLES = 400


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error."""
    items: int
    clusters: int
    span: float = 1
    """The most by which one item can differ."""

    def half_width(self, rate: float, tries: int = 1) -> float:
        """The distance from the value to a one-sided bound whose error rate is shared among `tries` attempts.

        Retries cannot find luck in rows that all agree, so their floor keeps the whole rate.
        """
        return max(self._sampling(rate / tries), self._unseen(rate))

    def interval(self, rate: float, widest: float, tries: int = 1) -> tuple[float, float]:
        """Both bounds, held within `widest` of zero."""
        reach = self.half_width(rate, tries)
        return max(-widest, self.value - reach), min(widest, self.value + reach)

    def more_clusters(self, reach: float, rate: float, tries: int = 1) -> int:
        """About how many more clusters like these would bring the bound within `reach` of the value."""
        growth = max((self._sampling(rate / tries) / reach) ** 2, self._unseen(rate) / reach)
        return max(1, math.ceil(float(f"{self.clusters * (growth - 1):.2g}")))

    def _sampling(self, rate: float) -> float:
        return float(stdtrit(max(1, self.clusters - 1), 1 - rate)) * self.error

    def _unseen(self, rate: float) -> float:
        # Rows that all agree have no variance, yet a share of -ln(rate)/n could differ and not be among n of them.
        return self.span * -math.log(rate) / self.clusters


def cluster_codes(*sheets: Sheet) -> Indices:
    """A number for each item's cluster, from the first sheet that names one. An item with none is its own."""
    names = next((sheet.clusters for sheet in sheets if any(sheet.clusters)), None)
    if names is None:
        return np.arange(len(sheets[0].items))
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(name or index, len(codes)) for index, name in enumerate(names)])


def mean_estimate(values: Floats, clusters: Indices, span: float = 1) -> Estimate:
    """The mean over items, with a cluster-robust standard error."""
    _, codes = np.unique(clusters, return_inverse=True)
    count, mean = int(codes.max()) + 1, math.fsum(values) / len(values)
    squares = math.fsum(np.bincount(codes, values - mean) ** 2)
    error = math.sqrt(squares * count / max(1, count - 1)) / len(values)
    return Estimate(round(mean, 10), round(error, 10), len(values), count, span)


def bootstrap_estimate(statistic: Callable[[Floats], float], table: Floats, clusters: Indices) -> Estimate | None:
    """A statistic of the table's rows, with its error from resampling clusters. None where it is undefined."""
    # Clusters are put in order of their values, so that names and row order cannot change the resamples.
    groups: dict[int, list[tuple[float, ...]]] = {}
    for cluster, row in zip(clusters.tolist(), table.round(9).tolist(), strict=True):
        groups.setdefault(cluster, []).append(tuple(row))
    ordered = sorted(sorted(rows) for rows in groups.values())
    table = np.array([row for rows in ordered for row in rows])
    if not ordered or math.isnan(value := statistic(table)):
        return None
    count, rng = len(ordered), np.random.default_rng(0)
    codes = np.repeat(np.arange(count), [len(rows) for rows in ordered])
    draws = [
        statistic(np.repeat(table, np.bincount(rng.integers(count, size=count), minlength=count)[codes], axis=0))
        for _ in range(RESAMPLES)
    ]
    if np.isnan(draws).mean() > 0.01:
        return None
    return Estimate(round(value, 10), round(float(np.nanstd(draws, ddof=1)), 10), len(table), count)
