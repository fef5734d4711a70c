"""A rate from a judge that is sometimes wrong. Labels on a random few measure its bias, which is then taken off.

This is PPI++ (arXiv 2311.01453), with Wilson's interval and a t quantile so that it holds with few labels.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from flexjudge.scoring.figures import Figure
from flexjudge.scoring.sheets import Floats, Indices

# A mean and a weight are fitted.
_FITTED = 2
# Labels that all match the judge show no variance, though the next one may differ.
_UNSEEN_SQUARES = 0.5


@dataclass(frozen=True)
class Rate:
    value: float
    variance: float
    clusters: int
    """Those that have a label."""

    def figure(self) -> Figure:
        """With its 95% interval."""
        if self.clusters <= _FITTED:
            return Figure(value=self.value, lower=0, upper=1)
        edge = 1 / (self.clusters + 2)
        inner = min(max(self.value, edge), 1 - edge)
        trials = inner * (1 - inner) / self.variance
        pull = float(stdtrit(self.clusters - _FITTED, 0.975)) ** 2 / trials
        middle = (self.value + pull / 2) / (1 + pull)
        half_width = math.sqrt(pull * self.value * (1 - self.value) + pull**2 / 4) / (1 + pull)
        return Figure(value=self.value, lower=max(0, middle - half_width), upper=min(1, middle + half_width))


def corrected_rate(judged: Floats, labels: Floats, clusters: Indices) -> Rate:
    """Each item has the judge's figure from 0 to 1, and a label on that scale or NaN. At least one has a label."""
    has_label = ~np.isnan(labels)
    rest = judged[~has_label]
    weight = _weight(judged[has_label], labels[has_label], len(rest))
    residuals = labels[has_label] - weight * judged[has_label]
    count = len(np.unique(clusters[has_label]))
    degrees = max(1, count - _FITTED)
    # What each item adds to the error. They are summed by cluster, which may have items both with and without labels.
    errors = np.zeros(len(judged))
    errors[has_label] = (residuals - residuals.mean()) / len(residuals) * math.sqrt(count / degrees)
    value = residuals.mean()
    if weight:
        errors[~has_label] = weight * (rest - rest.mean()) / len(rest)
        value += weight * rest.mean()
    variance = (np.bincount(clusters, errors) ** 2).sum() + _UNSEEN_SQUARES / (degrees * count)
    return Rate(float(np.clip(value, 0, 1)), float(variance), count)


def plain_rate(values: Floats, clusters: Indices) -> Rate:
    """Of the values that are not NaN, with no judge to help."""
    return corrected_rate(np.zeros(len(values)), values, clusters)


def _weight(judged: Floats, labels: Floats, unlabelled: int) -> float:
    """How far to lean on the judge. One that tells nothing about the labels gets 0."""
    if not unlabelled or not judged.var():
        return 0
    covariance = np.mean((labels - labels.mean()) * (judged - judged.mean()))
    return float(np.clip(covariance / (judged.var() * (1 + len(labels) / unlabelled)), 0, 1))
