"""The paired difference between the candidate and a reference, and what it shows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from flexjudge.gate.cases import Case, Reference
from flexjudge.records.decision import Check, Status, change, figure
from flexjudge.scoring.intervals import Estimate, bootstrap_estimate, cluster_codes, mean_estimate
from flexjudge.scoring.metrics import Metric
from flexjudge.scoring.sheets import Floats, Mask

# Calling a regression ends the drawing for good, so it gets only part of a look's error rate:
# a quarter for the suite, and a half shared among its slices.
SUITE_SHARE, SLICES_SHARE = 1 / 4, 1 / 2


@dataclass(frozen=True)
class Difference:
    """A value of the candidate, held against another on the same items."""

    metric: Metric
    estimate: Estimate
    candidate: float | None
    reference: float | None

    def figures(self, rate: float, tries: int) -> dict[str, Any]:
        """As fields of a check."""
        widest = 1 if self.metric.name == "accuracy" else np.inf
        lower, upper = self.estimate.interval(rate, widest, tries)
        return {
            "metric": self.metric.name,
            "items": self.estimate.items,
            "candidate": self.candidate,
            "reference": self.reference,
            "difference": self.estimate.value,
            "lower": lower,
            "upper": upper,
        }

    def describe(self, rate: float, tries: int) -> str:
        """Such as `52.0% against 55.0% (-3.0 points, interval -5.1 to -0.9)`."""
        name, figures = self.metric.name, self.figures(rate, tries)
        difference, lower, upper = (change(figures[key], name) for key in ("difference", "lower", "upper"))
        unit = " points" if name == "accuracy" else f" in {name}"
        values = f"{figure(self.candidate, name)} against {figure(self.reference, name)}"
        return f"{values} ({difference}{unit}, interval {lower} to {upper})"

    def is_regression(self, margin: float, rate: float) -> bool:
        """Whether it is significantly worse, and by more than the margin."""
        return self.estimate.value < -margin and self.estimate.value + self.estimate.half_width(rate) < 0

    def size(self, amount: float) -> str:
        return change(amount, self.metric.name).lstrip("+")


@dataclass(frozen=True)
class Conclusion:
    status: Status
    words: str
    more_clusters: int | None = None
    """About how many more would settle it."""

    def check(self, case: Case, kind: str, topic: str, difference: Difference, tries: int, **fields: Any) -> Check:
        reason = f"{difference.describe(case.rate, tries)}; {self.words}"
        if self.more_clusters:
            estimate = difference.estimate
            more_items = math.ceil(self.more_clusters * estimate.items / estimate.clusters)
            fields |= {"more_clusters": self.more_clusters, "more_items": more_items}
            reason += f" {_asking(self.more_clusters, more_items)}"
        return case.check(kind, self.status, topic, reason, **difference.figures(case.rate, tries), **fields)


class Pairing:
    """Each item's value under the candidate, beside its value under one reference."""

    def __init__(self, case: Case, reference: Reference) -> None:
        ours, theirs = case.candidate, reference.sheet
        self._case, self._name, self._metric = case, reference.name, case.metric
        self._table = np.column_stack([self._metric.per_item(ours), self._metric.per_item(theirs)])
        if self._metric.correlate:
            self._table = np.column_stack([self._table, ours.labels])
        self._scored = np.asarray(~np.isnan(self._table).any(axis=1))
        self._clusters = cluster_codes(ours, theirs)
        self._span = (float(np.ptp(ours.labels)) or 1) if self._metric.name == "absolute_error" else 1

    def difference(self, where: Mask | None = None) -> Difference | None:
        """On all the items, or on some. None where the metric is undefined on them."""
        chosen = self._scored if where is None else where & self._scored
        table, clusters = self._table[chosen], self._clusters[chosen]
        if not len(table):
            return None
        if not (correlate := self._metric.correlate):
            gains = self._metric.sign * (table[:, 0] - table[:, 1])
            ours, theirs = table.mean(axis=0).tolist()
            return Difference(self._metric, mean_estimate(gains, clusters, self._span), ours, theirs)

        def gain(rows: Floats) -> float:
            return correlate(rows[:, 0], rows[:, 2]) - correlate(rows[:, 1], rows[:, 2])

        if (estimate := bootstrap_estimate(gain, table, clusters)) is None:
            return None
        ours, theirs = (correlate(table[:, column], table[:, 2]) for column in (0, 1))
        return Difference(self._metric, estimate, ours, theirs)

    def check(self, slice_name: str | None, difference: Difference, conclusion: Conclusion, **limits: Any) -> Check:
        place = {"slice": slice_name, "against": self._name}
        topic = f"against {self._name}"
        return conclusion.check(self._case, self._kind, topic, difference, self._case.tries, **place, **limits)

    def undefined(self, slice_name: str | None) -> Check:
        metric = self._metric.name
        reason = f"{metric} is undefined, since the scores or labels hardly vary or are unreadable."
        place = {"slice": slice_name, "against": self._name, "metric": metric}
        return self._case.check(self._kind, "inconclusive", f"against {self._name}", reason, **place)

    @property
    def _kind(self) -> str:
        return "probe" if self._case.is_probe else "judging"


def conclude(case: Case, difference: Difference, margin: float, floor: float, share: float) -> Conclusion:
    """Passes where a loss of `floor` is ruled out. A regression is tested at `share` of the look's rate."""
    estimate = difference.estimate
    if lacking := too_few(estimate, case.policy.min_clusters):
        return lacking
    if difference.is_regression(margin, case.rate * share):
        return regression(difference, margin)
    if estimate.value - estimate.half_width(case.rate, case.tries) > -floor:
        return Conclusion("pass", f"a loss of {difference.size(floor)} is ruled out.")
    # If the difference holds, more clusters settle it as a regression beyond the margin, and as a pass within it.
    if estimate.value < -margin:
        more = estimate.more_clusters(-estimate.value, case.rate * share)
    else:
        room = estimate.value + floor
        more = estimate.more_clusters(room if room > 1e-6 else floor / 10, case.rate, case.tries)
    return Conclusion("inconclusive", f"a loss of {difference.size(floor)} is not ruled out.", more)


def regression(difference: Difference, margin: float) -> Conclusion:
    return Conclusion("regressed", f"significantly worse, and by more than the margin of {difference.size(margin)}.")


def too_few(estimate: Estimate, least: int) -> Conclusion | None:
    """Below some number of clusters, an interval means nothing."""
    if estimate.clusters >= least:
        return None
    words = f"{estimate.clusters} independent items are too few to decide on. The policy asks for {least}."
    return Conclusion("inconclusive", words, least - estimate.clusters)


def _asking(clusters: int, items: int) -> str:
    if clusters == items:
        return f"About {items:,} more items would settle it, each with its own image or question."
    return (
        f"About {clusters:,} more clusters would settle it: new images or questions, with some {items:,} items. "
        "More items on the same ones will not."
    )
