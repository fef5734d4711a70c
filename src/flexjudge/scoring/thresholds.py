"""Thresholds that carry a promise, and the chance that a verdict is right.

A verdict's lead is the size of its margin, or 0 where it takes no side. The thresholds follow Learn-then-Test
(arXiv 2110.01052): they are tried in an order that no label has a say in, so many tests need no correction.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, expit

from flexjudge.scoring.sheets import Floats, Indices, Mask

CERTAINTY = 0.9
"""The share of samples on which a promise comes out true."""

_STEP = 0.025
# A stricter start has too few items to prove a low error rate, and its failure would end the search.
_FEWEST_KEPT = 0.3
_SLOPE_PENALTY = 0.05


@dataclass(frozen=True)
class Ladder:
    """Thresholds from strict to loose."""

    thresholds: Floats
    kept: Floats
    rates: Floats
    """As seen."""
    bounds: Floats
    """The least that can be promised of each rate."""

    def loosest(self, limit: float) -> float | None:
        """The last threshold before the first that fails."""
        passed = int(np.logical_and.accumulate(self.bounds <= limit).sum())
        return float(self.thresholds[passed - 1]) if passed else None

    @property
    def smallest_limit(self) -> float | None:
        """Rounded up, so that it passes as it is printed. None where nothing can be promised."""
        rounded = math.ceil(1000 * self.bounds[0]) / 1000 if len(self.bounds) else 1
        return rounded if rounded < 1 else None


def error_ladder(leads: Floats, wrong: Mask, clusters: Indices) -> Ladder:
    """For the share of kept verdicts that are wrong."""
    thresholds = _thresholds(leads, _FEWEST_KEPT)
    kept = leads >= thresholds[:, None]
    return Ladder(thresholds, kept.mean(axis=1), *_rates(kept, kept & wrong, clusters))


def loss_ladder(leads: Floats, contradicted: Mask, clusters: Indices) -> Ladder:
    """For the share of all items whose verdict is kept although a better judge contradicts it."""
    thresholds = _thresholds(leads, _STEP)
    kept = leads >= thresholds[:, None]
    return Ladder(thresholds, kept.mean(axis=1), *_rates(np.ones_like(kept), kept & contradicted, clusters))


def confidence_curve(leads: Floats, wrong: Mask) -> tuple[float, float, float]:
    """The slope and intercept of a logistic curve over the leads, and the share that is right at a lead of 0."""
    # It is slow to load, and most stages that import this module fit nothing.
    from scipy.optimize import minimize

    undecided = float((np.sum(~wrong[leads == 0]) + 0.5) / (np.sum(leads == 0) + 1))
    leads, wrong = leads[leads > 0], wrong[leads > 0]
    if not len(leads):
        return 0, 0, undecided
    middle, spread = leads.mean(), leads.std().round(9) or 1
    scaled = (leads - middle) / spread
    # Platt's targets, so that a sample with no mistake does not make the judge certain.
    targets = np.where(wrong, 1 / (wrong.sum() + 2), 1 - 1 / ((~wrong).sum() + 2))

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds = weights[0] * scaled + weights[1]
        misses = expit(odds) - targets
        value = np.sum(np.logaddexp(0, odds) - targets * odds) + _SLOPE_PENALTY * weights[0] ** 2
        return value, np.array([misses @ scaled + 2 * _SLOPE_PENALTY * weights[0], misses.sum()])

    slope, intercept = minimize(loss, np.zeros(2), jac=True).x
    return float(slope / spread), float(intercept - slope * middle / spread), undecided


def _thresholds(leads: Floats, fewest_kept: float) -> Floats:
    sided = np.sort(leads[leads > 0])[::-1]
    if not len(sided):
        return sided
    counts = np.ceil(np.arange(fewest_kept, 1 + _STEP / 2, _STEP).round(9) * len(leads)).astype(int)
    return np.unique(sided[np.minimum(counts, len(sided)) - 1])[::-1]


def _rates(counted: Mask, bad: Mask, clusters: Indices) -> tuple[Floats, Floats]:
    """For each row, the share of the counted items that are bad, and its upper bound."""
    found = [
        _rate(np.bincount(clusters, row), np.bincount(clusters, hits)) for row, hits in zip(counted, bad, strict=True)
    ]
    rates, bounds = np.array(found).reshape(-1, 2).T
    return rates, bounds


def _rate(counts: Indices, bad: Indices) -> tuple[float, float]:
    """Clopper and Pearson's bound, on counts that are shrunk by how far a cluster's items fail together."""
    total, errors = counts.sum(), bad.sum()
    rate = errors / total
    if rate == 1:
        return 1, 1
    seen = np.sum((bad - rate * counts) ** 2) / (errors * (1 - rate)) if errors else 0
    # Few errors show little of it, so two more are assumed that take their whole cluster along.
    effect = max(1, (errors * seen + 2 * np.sum(counts**2) / total) / (errors + 2))
    return rate, betaincinv(errors / effect + 1, (total - errors) / effect, CERTAINTY)
