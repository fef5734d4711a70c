"""Every figure that applies to a suite, each with a 95% interval from resampling its clusters."""

import warnings
from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexjudge.records.base import Record
from flexjudge.scoring.behavior import TIES
from flexjudge.scoring.intervals import cluster_codes, mean_estimate
from flexjudge.scoring.kappa import kappa
from flexjudge.scoring.metrics import ACCURACY, AS_SERVED, METRICS, Metric, mean_score, right
from flexjudge.scoring.servings import has_both_orders
from flexjudge.scoring.sheets import Floats, Indices, Mask, Sheet

RESAMPLES = 200

Statistic = Callable[[Indices], dict[str, float]]
"""From how many times each item is counted, to some figures."""


class Figure(Record):
    value: float
    lower: float | None
    upper: float | None


def figures_of(sheet: Sheet) -> dict[str, Figure]:
    """A figure that is undefined, such as the correlation of a constant, is left out."""
    clusters, statistics = cluster_codes(sheet), _statistics(sheet)
    count, rng = int(clusters.max()) + 1, np.random.default_rng(0)

    def compute(weights: Indices) -> dict[str, float]:
        return {name: value for statistic in statistics for name, value in statistic(weights).items()}

    with warnings.catch_warnings(action="ignore"):
        values = compute(np.ones(len(clusters), dtype=int))
        draws = [
            compute(np.bincount(rng.integers(count, size=count), minlength=count)[clusters]) for _ in range(RESAMPLES)
        ]
    figures = {
        name: _figure(value, [draw[name] for draw in draws] if count > 1 else [])
        for name, value in values.items()
        if not np.isnan(value)
    }
    # Resampling gives a perfect score an interval of no width.
    for metric in (ACCURACY, AS_SERVED["accuracy"]):
        if metric.name in figures:
            value, width = values[metric.name], mean_estimate(metric.per_item(sheet), clusters).half_width(0.025)
            figures[metric.name] = Figure(value=value, lower=max(0, value - width), upper=min(1, value + width))
    return figures


def _figure(value: float, draws: list[float]) -> Figure:
    """It has an interval where most resamples give it a value."""
    defined = [draw for draw in draws if not np.isnan(draw)]
    if len(defined) <= RESAMPLES / 2:
        return Figure(value=value, lower=None, upper=None)
    lower, upper = np.quantile(defined, [0.025, 0.975])
    return Figure(value=value, lower=lower, upper=upper)


def _statistics(sheet: Sheet) -> list[Statistic]:
    metrics = [metric for metric in METRICS.values() if sheet.task in metric.tasks]
    if sheet.task in ("score", "ranking"):
        metrics.remove(ACCURACY)
    if has_both_orders(sheet):
        metrics = [AS_SERVED[metric.name] for metric in metrics] + metrics
    found = [_metric(metric, sheet) for metric in metrics]
    if sheet.task == "score" and sheet.systems is not None:
        found.append(_by_system(sheet))
    if sheet.task == "pair":
        found.append(_pair_accuracies(sheet))
    if sheet.task in ("pair", "pass_fail"):
        # With one kind of label these would describe the file, and not the judge.
        if len(np.unique(sheet.labels)) > 1:
            found.append(_by_class(sheet))
        if len(np.unique(_as_shown(sheet, sheet.truth))) > 1:
            found.append(_agreement(sheet))
    return found


def _mean(values: Floats, weights: Indices, where: Mask | bool = True) -> float:
    kept = ~np.isnan(values) & where
    return float(values[kept] @ weights[kept] / weights[kept].sum())


def _metric(metric: Metric, sheet: Sheet) -> Statistic:
    whole, slices = metric.weighted(sheet), [metric.weighted(sheet, members) for members in sheet.by_slice().values()]

    def statistic(counts: Indices) -> dict[str, float]:
        weights = counts.astype(float)
        macro = {f"macro_{metric.name}": fmean(part(weights) for part in slices)} if slices else {}
        return {metric.name: whole(weights), **macro}

    return statistic


def _by_system(sheet: Sheet) -> Statistic:
    scores = mean_score(sheet)
    _, systems = np.unique(np.asarray(sheet.systems), return_inverse=True)

    def statistic(weights: Indices) -> dict[str, float]:
        weights = weights * ~np.isnan(scores)
        counts = np.bincount(systems, weights)
        ours, theirs = (
            np.bincount(systems, np.nan_to_num(v) * weights)[counts > 0] / counts[counts > 0]
            for v in (scores, sheet.labels)
        )
        return {
            f"system_{m.name}": m.correlate(ours, theirs, np.ones(len(ours))) if len(ours) else np.nan
            for m in METRICS.values()
            if m.correlate
        }

    return statistic


def _pair_accuracies(sheet: Sheet) -> Statistic:
    """Accuracy under other scorers' denominators, which drop something that `accuracy` counts.

    Those scorers judge a pair once, so a judgment is dropped alone. Dropping each pair whose two orders disagree
    would reward a judge for favouring a position.
    """
    correct, is_tie = right(sheet), np.isin(sheet.verdicts, TIES)
    counted = {
        "accuracy_tied_items_dropped": ~np.isin(sheet.truth, TIES),
        "accuracy_tied_verdicts_dropped": ~is_tie,
        # VL-RewardBench's own prompt allows no tie, so there a tie is no verdict at all.
        "accuracy_undecided_dropped": sheet.readable & (correct | ~is_tie),
    }
    shares = {name: (sheet.per_item(correct & kept), sheet.per_item(kept)) for name, kept in counted.items()}
    return lambda weights: {name: float(hits @ weights / (kept @ weights)) for name, (hits, kept) in shares.items()}


def _by_class(sheet: Sheet) -> Statistic:
    classes, accuracy = [sheet.labels == label for label in np.unique(sheet.labels)], ACCURACY.per_item(sheet)

    def statistic(weights: Indices) -> dict[str, float]:
        return {
            "balanced_accuracy": fmean(_mean(accuracy, weights, members) for members in classes),
            "majority_class": max(_mean(members.astype(float), weights) for members in classes),
        }

    return statistic


def _as_shown(sheet: Sheet, outcomes: NDArray[Any]) -> NDArray[Any]:
    """With `a` for the response that was shown first. Which one a file lists first is no fact about the judge."""
    return np.select([sheet.shown_first(outcomes), sheet.shown_second(outcomes)], ["a", "b"], outcomes)


def _agreement(sheet: Sheet) -> Statistic:
    """Macro precision, recall and F1 over the labels, and Cohen's kappa. An unreadable reply is a miss."""
    outcomes = [_as_shown(sheet, sheet.truth), _as_shown(sheet, sheet.verdicts)]
    names, codes = np.unique(np.concatenate(outcomes), return_inverse=True)
    truth, verdicts = codes.reshape(2, -1)
    labels, size, share = np.unique(truth), len(names), 1 / np.bincount(sheet.item_of)

    # scikit-learn's functions check their input on every resample, which took most of the time of `score`.
    def statistic(weights: Indices) -> dict[str, float]:
        table = np.bincount(truth * size + verdicts, (weights * share)[sheet.item_of], size**2).reshape(size, size)
        table = table / table.sum()
        hits, labelled, said = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
        by_label = {"precision": hits / said, "recall": hits / labelled, "f1": 2 * hits / (labelled + said)}
        macro = {name: float(np.nan_to_num(values[labels]).mean()) for name, values in by_label.items()}
        return macro | {"kappa": kappa(table)}

    return statistic
