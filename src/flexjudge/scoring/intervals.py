"""Confidence intervals for a paired difference, with items clustered by the image or prompt that they share."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from flexjudge.scoring.sheets import Floats, Indices, Mask, Sheet

RESAMPLES = 400
# A lower bound is found to one such step of the span.
_STEPS = 1_000_000
_ROUNDING = 1e-9
_MOST_CLUSTERS = 10**12
# In clusters. Losses come in whole numbers, so that without it a rate of 3.5% would reach 4.3% at some sizes.
_CONTINUITY = 1 / 4


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Each cluster's sum of differences, and its number of items."""

    totals: Floats
    sizes: Indices


@dataclass(frozen=True)
class ScoreTest:
    """Holds a mean against a bound, under the variance that it would have if it lay on that bound.

    On wins and losses alone this is Tango's test, and on losses alone Wilson's. No gain on an item can cost a pass,
    which pools rely on when they count a missing label against the candidate.
    """

    critical: float
    """The square of the normal quantile, over the number of clusters."""
    correction: float
    """For continuity. It is taken off the mean."""
    unseen: float
    """The loss that as many clusters of one size could hide."""

    def is_above(self, sums: ClusterSums, bound: float) -> bool:
        sizes = sums.sizes / sums.sizes.mean()
        each_once = sums.totals / sums.sizes - bound
        by_size = each_once * sizes
        if not self._is_positive(by_size):
            return False
        if by_size.mean() >= self.unseen * (sizes**2).mean():
            return True
        # The large clusters are too few to have shown a loss, so they may not make up for one in the small ones.
        return bool(each_once.mean() >= self.unseen) and self._is_positive(each_once)

    def _is_positive(self, values: Floats) -> bool:
        """The likeliest data with a mean of 0 weigh each value by 1 / (1 + tilt * value), as in empirical likelihood.

        Their variance is mean / tilt. So the test passes where the least tilt that it needs leaves the mean above 0.
        """
        mean = values.mean()
        if mean <= self.correction:
            return False
        divisors = 1 + values * (self.critical * mean / (mean - self.correction) ** 2)
        return bool(divisors.min() > 0 and (values / divisors).sum() > 0)


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """The standard error."""
    items: int
    clusters: int
    span: float = 1
    """The most by which one item can differ."""
    sums: ClusterSums | None = None
    """With them, the lower bound must also pass a score test."""

    def half_width(self, rate: float, tries: int = 1) -> float:
        """The distance from the value to a one-sided bound whose error rate is shared among `tries` attempts.

        Retries cannot find luck in rows that all agree, so their floor keeps the whole rate.
        """
        return max(self._sampling(rate / tries), self._unseen(rate))

    def interval(self, rate: float, widest: float, tries: int = 1) -> tuple[float, float]:
        """Both bounds, held within `widest` of zero."""
        return max(-widest, self.lower(rate, tries)), min(widest, self.value + self.half_width(rate, tries))

    def lower(self, rate: float, tries: int = 1) -> float:
        """Where losses are rare, a judge that was lucky also looks steadier than it is, so a t bound is too near."""
        by_t = self.value - self.half_width(rate, tries)
        if self._is_above(by_t - _ROUNDING, rate, tries):
            return by_t
        step, steps = self.span / _STEPS, range(-_STEPS, _STEPS)
        first_unshown = bisect_left(steps, True, key=lambda count: not self._is_above(count * step, rate, tries))
        return min(by_t, steps[max(0, first_unshown - 1)] * step)

    def more_clusters(self, half_width: float, rate: float, tries: int = 1) -> int:
        """About how many more clusters like these would bring the bound within `half_width` of the value."""
        growth = max((self._sampling(rate / tries) / half_width) ** 2, self._unseen(rate) / half_width)
        return _about(self.clusters * (growth - 1))

    def more_for_lower(self, room: float, rate: float, tries: int = 1) -> int:
        """Likewise for the lower bound, and `room` below the value."""

        def is_enough(more: int) -> bool:
            return self._is_above(self.value - room, rate, tries, growth=1 + more / self.clusters)

        by_score = bisect_left(range(_MOST_CLUSTERS), True, key=is_enough)
        return max(self.more_clusters(room, rate, tries), _about(by_score))

    def _is_above(self, bound: float, rate: float, tries: int, growth: float = 1) -> bool:
        """By the score test, on `growth` times as many clusters like these."""
        if self.sums is None:
            return True
        clusters = self.clusters * growth
        test = ScoreTest(
            critical=ndtri(rate / tries) ** 2 / clusters,
            correction=_CONTINUITY * self.span / clusters,
            unseen=self._unseen(rate) / growth,
        )
        return test.is_above(self.sums, bound)

    def _sampling(self, rate: float) -> float:
        return float(stdtrit(max(1, self.clusters - 1), 1 - rate)) * self.error

    def _unseen(self, rate: float) -> float:
        # Rows that all agree have no variance, yet a share of -ln(rate)/n could differ and not be among n of them.
        return self.span * -math.log(rate) / self.clusters


def _about(clusters: float) -> int:
    return max(1, math.ceil(float(f"{clusters:.2g}")))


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


def difference_estimate(differences: Floats, clusters: Indices, span: float = 1) -> Estimate:
    """The mean difference between two judges, with a lower bound that holds however seldom they differ."""
    _, codes = np.unique(clusters, return_inverse=True)
    sums = ClusterSums(np.asarray(np.bincount(codes, differences), dtype=float), np.bincount(codes))
    return replace(mean_estimate(differences, clusters, span), sums=sums)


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
