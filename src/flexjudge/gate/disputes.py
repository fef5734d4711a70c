"""The items of a pool on which two judges differ. On any other, their difference is 0 whatever the label is."""

from dataclasses import dataclass

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import Difference, figures_held
from flexjudge.records.items import SKIPPED, UNLABELLED
from flexjudge.scoring.behavior import TIES
from flexjudge.scoring.intervals import cluster_codes, difference_estimate
from flexjudge.scoring.metrics import Metric
from flexjudge.scoring.servings import served
from flexjudge.scoring.sheets import Floats, Mask, Sheet


@dataclass(frozen=True)
class Bounds:
    """The candidate's gain on each item, on one figure. The two ends are equal where no label is lacking."""

    metric: Metric
    worst: Floats
    best: Floats


class Disputes:
    """Of a pool that has a reference, and whose judgments are sound."""

    def __init__(self, case: Case) -> None:
        sheets = case.candidate, case.reference.answers
        self.is_served = len(figures_held(case, *sheets)) == 2
        """Whether a verdict is that of both orders together, and not a single reply."""
        ours, theirs = (_verdict_shares(served(sheet) if self.is_served else sheet) for sheet in sheets)
        self._more_often = (ours - theirs).round(9)
        self._labels, self._clusters = case.candidate.labels, cluster_codes(*sheets)
        self.compared: Mask = case.reference.fair
        self.disputed: Mask = self._more_often.any(axis=1) & self.compared
        self.unlabelled: Mask = self.disputed & (self._labels == UNLABELLED)
        self.skipped: Mask = self.disputed & (self._labels == SKIPPED)

    def bounds(self, metric: Metric, tie_credit: float = 0) -> Bounds:
        """`tie_credit` is what a tie earns on a pair that has a winner."""
        credit = np.array([[1, 0, 0], [0, 1, 0], [tie_credit, tie_credit, 1]])
        by_label = self._more_often @ credit
        is_known = _as_columns(self._labels)
        is_possible = is_known | ~is_known.any(axis=1, keepdims=True)
        worst = np.where(is_possible, by_label, np.inf).min(axis=1)
        best = np.where(is_possible, by_label, -np.inf).max(axis=1)
        return Bounds(metric, worst, best)

    def difference(self, metric: Metric, gains: Floats, members: Mask) -> Difference:
        """Neither judge's own accuracy is known."""
        return Difference(metric, difference_estimate(gains[members], self._clusters[members]), None, None)


def _verdict_shares(sheet: Sheet) -> Floats:
    """For each item, how often the verdict is a, b and a tie. An unreadable one is none of them."""
    return np.column_stack([sheet.per_item(column) for column in _as_columns(sheet.verdicts).T])


def _as_columns(outcomes: np.ndarray) -> Mask:
    return np.column_stack([outcomes == "a", outcomes == "b", np.isin(outcomes, TIES)])
