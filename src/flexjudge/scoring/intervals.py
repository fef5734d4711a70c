"""Confidence intervals for a paired difference, with items clustered by the image or prompt that they share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from flexjudge.scoring.sheets import Floats, Indices, Mask, Sheet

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
        half_width = self.half_width(rate, tries)
        return max(-widest, self.value - half_width), min(widest, self.value + half_width)

    def more_clusters(self, half_width: float, rate: float, tries: int = 1) -> int:
        """About how many more clusters like these would bring the bound within `half_width` of the value."""
        growth = max((self._sampling(rate / tries) / half_width) ** 2, self._unseen(rate) / half_width)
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


def bootstrap_estimate(
    statistic: Callable[[Floats], float], chosen: Mask, table: Floats, clusters: Indices
) -> Estimate | None:
    """A statistic of the chosen items' weights, with its error from resampling clusters. None where it is undefined.

    Clusters are put in order of their rows in `table`, so that names and row order cannot change the resamples.
    """
    groups: dict[int, list[tuple[float, ...]]] = {}
    for cluster, row in zip(clusters[chosen].tolist(), np.nan_to_num(table[chosen]).round(9).tolist(), strict=True):
        groups.setdefault(cluster, []).append(tuple(row))
    if not groups or math.isnan(value := statistic(np.ones(len(clusters)))):
        return None
    count, rng = len(groups), np.random.default_rng(0)
    places = np.zeros(clusters.max() + 1, dtype=int)
    places[sorted(groups, key=lambda cluster: sorted(groups[cluster]))] = np.arange(count)
    codes = places[clusters]
    draws = [
        statistic(np.bincount(rng.integers(count, size=count), minlength=count)[codes].astype(float))
        for _ in range(RESAMPLES)
    ]
    if np.isnan(draws).mean() > 0.01:
        return None
    return Estimate(round(value, 10), round(float(np.nanstd(draws, ddof=1)), 10), int(chosen.sum()), count)
