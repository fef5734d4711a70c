"""The paired difference between the candidate and a reference, and what it shows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.references import references_of
from flexjudge.records.decision import Check, Status, change, figure, is_share
from flexjudge.scoring.intervals import Estimate, bootstrap_estimate, cluster_codes, difference_estimate
from flexjudge.scoring.metrics import AS_SERVED, SCALED_ERROR, Metric
from flexjudge.scoring.servings import has_both_orders
from flexjudge.scoring.sheets import Mask, Sheet

# Calling a regression ends the drawing for good, so it gets only part of a look's error rate:
# a quarter for the suite, and a half shared among its slices.
SUITE_SHARE, SLICES_SHARE = 1 / 4, 1 / 2
# While more judgments can be had, only a plain regression ends the drawing. Any other must hold up on them.
_BEFORE_THE_LAST_LOOK = 1 / 20
_OF_A_FIGURE = {SCALED_ERROR.name: "in absolute error "} | {metric.name: "as served " for metric in AS_SERVED.values()}


@dataclass(frozen=True)
class Difference:
    """A value of the candidate, held against another on the same items."""

    metric: Metric
    estimate: Estimate
    candidate: float | None
    reference: float | None

    def figures(self, rate: float, tries: int) -> dict[str, Any]:
        """As fields of a check."""
        widest = 1 if is_share(self.metric.name) else np.inf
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
        unit = " points" if is_share(name) else f" in {name.replace('_', ' ')}"
        gap = f"{difference}{unit}, interval {lower} to {upper}"
        if self.candidate is None and self.reference is None:
            return gap
        return f"{figure(self.candidate, name)} against {figure(self.reference, name)} ({gap})"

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
    """The candidate beside one reference, on one figure."""

    def __init__(self, case: Case, reference: Reference, metric: Metric) -> None:
        self.reference, self.metric = reference, metric
        self.share = 1 if metric is case.metric else 1 / 2
        """Of the error rate at which a regression is called. The two figures mostly fall together."""
        self._case, self._sheets = case, (case.candidate, reference.answers)
        self._values = np.column_stack([metric.per_item(sheet) for sheet in self._sheets])
        self._clusters = cluster_codes(*self._sheets)

    @property
    def topic(self) -> str:
        return f"{_OF_A_FIGURE.get(self.metric.name, '')}against {self.reference.name}"

    def difference(self, where: Mask | None = None) -> Difference | None:
        """On all the items, or on some. None where the metric is undefined on them, or the reference has none."""
        metric, sheet = self.metric, self._case.candidate
        chosen = self.reference.fair if where is None else where & self.reference.fair
        if not chosen.any():
            return None
        if not metric.correlate:
            ours, theirs = self._values[chosen].T
            mean = difference_estimate(metric.sign * (ours - theirs), self._clusters[chosen], metric.span(sheet))
            return Difference(metric, mean, float(ours.mean()), float(theirs.mean()))
        candidate, reference = (metric.weighted(side, chosen) for side in self._sheets)
        table = np.column_stack([self._values, sheet.labels])
        estimate = bootstrap_estimate(lambda each: candidate(each) - reference(each), chosen, table, self._clusters)
        if estimate is None:
            return None
        once = np.ones(len(chosen))
        return Difference(metric, estimate, candidate(once), reference(once))

    def check(self, slice_name: str | None, difference: Difference, conclusion: Conclusion, **limits: Any) -> Check:
        place = {"slice": slice_name, "against": self.reference.name}
        return conclusion.check(self._case, self._kind, self.topic, difference, self._case.tries, **place, **limits)

    def undefined(self, slice_name: str | None = None) -> Check:
        metric = self.metric.name
        reason = f"{metric} is undefined, since the scores or labels hardly vary or are unreadable."
        return self._case.check(
            self._kind, "inconclusive", self.topic, reason, slice=slice_name, against=self.reference.name, metric=metric
        )

    @property
    def _kind(self) -> str:
        return "probe" if self._case.is_probe else "judging"


def figures_held(case: Case, *sheets: Sheet) -> list[Metric]:
    """What these judges are compared on, with what callers get first.

    The served figure catches a judge that stops deciding, and that on single replies one that decides wrongly. A
    correlation sees neither a shifted scale nor a missing score, so the error is held beside it.
    """
    metric = case.metric
    if case.candidate.task == "score":
        return [metric] if metric.name == "absolute_error" else [metric, SCALED_ERROR]
    has_servings = all(has_both_orders(sheet) or sheet.pointwise for sheet in sheets)
    if has_servings and any(map(has_both_orders, sheets)):
        return [AS_SERVED[metric.name], metric]
    return [metric]


def pairings_with(case: Case, reference: Reference) -> list[Pairing]:
    return [Pairing(case, reference, metric) for metric in figures_held(case, case.candidate, reference.sheet)]


def pairings_of(case: Case) -> list[Pairing]:
    return [pairing for reference in references_of(case) for pairing in pairings_with(case, reference)]


def conclude(case: Case, difference: Difference, margin: float, floor: float, share: float) -> Conclusion:
    """Passes where a loss of `floor` is ruled out. A regression is tested at `share` of the look's rate."""
    estimate = difference.estimate
    if lacking := too_few(estimate, case.policy.min_clusters):
        return lacking
    if difference.is_regression(margin, case.rate * share):
        if case.is_last_look or difference.is_regression(margin, case.rate * share * _BEFORE_THE_LAST_LOOK):
            return regression(difference, margin)
        return Conclusion("inconclusive", "a regression is likely.", more_clusters=1)
    if estimate.lower(case.rate, case.tries) > -floor:
        return Conclusion("pass", f"a loss of {difference.size(floor)} is ruled out.")
    # If the difference holds, more clusters settle it as a regression beyond the margin, and as a pass within it.
    if estimate.value < -margin:
        more = estimate.more_clusters(-estimate.value, case.rate * share)
    else:
        room = estimate.value + floor
        more = estimate.more_for_lower(room if room > 1e-6 else floor / 10, case.rate, case.tries)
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
