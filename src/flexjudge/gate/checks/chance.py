"""A score must come from the items: the candidate must beat the best answer that ignores them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import Difference
from flexjudge.gate.gains import Claim, gain_over
from flexjudge.gate.references import stands_on_chance
from flexjudge.records.decision import Check
from flexjudge.scoring.behavior import constant_answer
from flexjudge.scoring.intervals import bootstrap_estimate, cluster_codes
from flexjudge.scoring.metrics import ACCURACY, Metric
from flexjudge.scoring.sheets import Floats, Sheet

VERSION = 2

_AT_CHANCE = "at chance: not shown to be better than a constant answer."
_IF_HARD = " If the items were picked to be hard, give the suite `adversarial: true` in the policy."


def checks(case: Case) -> Iterator[Check]:
    if case.facts and case.facts.probe:
        yield _base_has_something_to_forget(case)
    elif stands_on_chance(case) or not case.is_adversarial:
        yield _beats_chance(case)


def _beats_chance(case: Case) -> Check:
    gain = gain_over_chance(case.candidate, case.metric)
    if gain is None:
        return case.check("chance", "inconclusive", "against chance", f"{case.metric.name} is undefined; {_AT_CHANCE}")
    # A bare suite may be one on which honest judges score below chance, so there it is never called a regression.
    claim = Claim(
        kind="chance",
        topic="against chance",
        shown="better than a constant answer.",
        not_shown=_AT_CHANCE if case.facts else _AT_CHANCE + _IF_HARD,
        regressed_below=0 if case.facts else None,
    )
    return claim.check(case, gain, case.tries)


def _base_has_something_to_forget(case: Case) -> Check:
    """A probe that the base cannot answer would pass any candidate."""
    base = case.reference.sheet
    claim = Claim(
        kind="base",
        topic="base against chance",
        shown="the base has something to forget.",
        not_shown="the base is at chance, so this probe cannot show forgetting.",
    )
    return claim.check(case, gain_over(constant_answer(base), base, ACCURACY), tries=1)


def gain_over_chance(sheet: Sheet, metric: Metric) -> Difference | None:
    if not metric.correlate:
        return gain_over(_constant(sheet, metric), sheet, metric)
    table = np.column_stack([metric.per_item(sheet), sheet.labels])
    estimate = bootstrap_estimate(metric.weighted(sheet), ~np.isnan(table[:, 0]), table, cluster_codes(sheet))
    return Difference(metric, estimate, estimate.value, 0) if estimate else None


def _constant(sheet: Sheet, metric: Metric) -> Floats:
    """Each item's value under the best answer that ignores it."""
    if metric is ACCURACY:
        return constant_answer(sheet)
    if sheet.task == "score":
        answers = [np.full(len(sheet.verdicts), np.median(sheet.labels))]
    else:
        answers = [sheet.as_shown, np.array([ranking[::-1] for ranking in sheet.as_shown])]
    distances = [metric.per_item(replace(sheet, verdicts=answer)) for answer in answers]
    return min(distances, key=lambda distance: round(distance.sum(), 9))
