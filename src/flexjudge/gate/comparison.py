"""The paired comparison of the candidate with a reference, for a suite and each of its slices."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.params.policy import Policy
from flexjudge.records.decision import Check, CheckKind, Status, change, figure
from flexjudge.scoring.intervals import Estimate, bootstrap_estimate, cluster_codes, mean_estimate
from flexjudge.scoring.metrics import Metric
from flexjudge.scoring.sheets import Floats, Indices, Sheet

# Calling a regression ends the drawing for good, so it gets only part of a look's error budget:
# a quarter for the suite, and a half shared among its slices.
SUITE_SHARE, SLICES_SHARE = 1 / 4, 1 / 2


def compare(case: Case, ours: Sheet, against: str, theirs: Sheet, metric: Metric, policy: Policy) -> Iterator[Check]:
    kind: CheckKind = "probe" if ours.task == "probe" else "judging"
    alpha, slices = policy.looks[case.look].alpha, ours.by_slice()
    table = np.column_stack([metric.per_item(ours), metric.per_item(theirs)])
    if metric.correlate:
        table = np.column_stack([table, ours.labels])
    span = float(np.ptp(ours.labels)) or 1 if metric.name == "absolute_error" else 1
    clusters, scored = cluster_codes(ours, theirs), np.asarray(~np.isnan(table).any(axis=1))
    for name, mask in [(None, scored), *slices.items()]:
        mask = mask & scored
        estimate = _difference(metric, table[mask], clusters[mask], span)
        figures: dict[str, Any] = {"slice": name, "against": against, "metric": metric.name, "items": int(mask.sum())}
        if estimate is None:
            reason = f"{metric.name} is undefined, since the scores or labels hardly vary or are unreadable."
            yield case.check(kind, "inconclusive", f"against {against}", reason, **figures)
            continue
        margin, floor = policy.limits(case.suite, name)
        strict = alpha * (SUITE_SHARE if name is None else SLICES_SHARE / len(slices))
        status, conclusion, more = _conclude(estimate, metric, margin, floor, alpha, strict, policy.min_clusters)
        figures |= bounds(estimate, alpha, metric) | {
            "candidate": metric.value(ours, mask),
            "reference": metric.value(theirs, mask),
        }
        reason = f"{describe(figures)}; {conclusion}"
        yield case.check(
            kind, status, f"against {against}", reason, margin=margin, bar=-floor, more_items=more, **figures
        )


def bounds(estimate: Estimate, alpha: float, metric: Metric) -> dict[str, Any]:
    lower, upper = estimate.interval(alpha, widest=1 if metric.name == "accuracy" else np.inf)
    return {"difference": estimate.value, "lower": lower, "upper": upper}


def describe(figures: dict[str, Any]) -> str:
    """Such as `52.0% against 55.0% (-3.0 points, interval -5.1 to -0.9)`."""
    metric = figures["metric"]
    difference, lower, upper = (change(figures[key], metric) for key in ("difference", "lower", "upper"))
    unit = " points" if metric == "accuracy" else f" in {metric}"
    values = f"{figure(figures['candidate'], metric)} against {figure(figures['reference'], metric)}"
    return f"{values} ({difference}{unit}, interval {lower} to {upper})"


def too_few(estimate: Estimate, least: int) -> tuple[str, int] | None:
    """The reason and the items lacking, where there are too few for an interval to mean anything."""
    if estimate.clusters >= least:
        return None
    more = -(-estimate.items * (least - estimate.clusters) // estimate.clusters)
    return f"{estimate.clusters} independent items are too few to decide on. The policy asks for {least}.", more


def _difference(metric: Metric, table: Floats, clusters: Indices, span: float) -> Estimate | None:
    if correlate := metric.correlate:
        return bootstrap_estimate(lambda t: correlate(t[:, 0], t[:, 2]) - correlate(t[:, 1], t[:, 2]), table, clusters)
    return mean_estimate(metric.sign * (table[:, 0] - table[:, 1]), clusters, span)


def _conclude(
    estimate: Estimate, metric: Metric, margin: float, floor: float, alpha: float, strict: float, least: int
) -> tuple[Status, str, int | None]:
    if few := too_few(estimate, least):
        return "inconclusive", *few
    margin_text, floor_text = (change(limit, metric.name).lstrip("+") for limit in (margin, floor))
    if estimate.value < -margin and estimate.value + estimate.reach(strict) < 0:
        return "regressed", f"significantly worse, and by more than the margin of {margin_text}.", None
    if estimate.value - estimate.reach(alpha) > -floor:
        return "pass", f"a loss of {floor_text} is ruled out.", None
    # If the difference holds, more items settle it as a regression beyond the margin, and as a pass within it.
    if estimate.value < -margin:
        more = estimate.more_items(strict, -estimate.value)
    elif estimate.value + floor > 1e-6:
        more = estimate.more_items(alpha, estimate.value + floor)
    else:
        more = estimate.more_items(alpha, floor / 10)
    return "inconclusive", f"a loss of {floor_text} is not ruled out. About {more:,} more items would settle it.", more
