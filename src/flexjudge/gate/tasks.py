"""A candidate may not lose a task that the champion can do, though no suite asks it.

Such a task is asked on a small sample of another suite's items, which cannot rule a loss out. It blocks where a loss
beyond the margin is shown.
"""

from collections.abc import Iterator

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.checks.health import abstention_checks
from flexjudge.gate.comparison import Conclusion, pairings_with, regression
from flexjudge.gate.references import can_do
from flexjudge.records.decision import Check
from flexjudge.scoring.behavior import unreadable
from flexjudge.scoring.intervals import cluster_codes, mean_estimate

VERSION = 1
# Of the last look's error rate, for each sample.
_SHARE_OF_THE_RATE = 1 / 8


def checks(case: Case) -> Iterator[Check]:
    assert case.sample_of
    margin, _ = case.policy.limits(case.sample_of)
    rate = case.rate * _SHARE_OF_THE_RATE
    yield from abstention_checks(case)
    for reference in case.references:
        if not can_do(case, reference):
            continue
        if lost := _lost_format(case, reference, rate):
            yield lost
            continue
        pairing = pairings_with(case, reference)[0]
        if difference := pairing.difference():
            has_regressed = difference.estimate.value + difference.estimate.half_width(rate) < -margin
            conclusion = regression(difference, margin) if has_regressed else Conclusion("pass", "no regression.")
            yield conclusion.check(case, "task", pairing.topic, difference, 1, against=reference.name, margin=margin)


def _lost_format(case: Case, reference: Reference, rate: float) -> Check | None:
    ours, theirs, limit = case.candidate, reference.sheet, case.policy.health.max_unreadable
    more = mean_estimate(ours.per_item(~ours.readable) - theirs.per_item(~theirs.readable), cluster_codes(ours))
    share = unreadable(ours)
    is_lost = share > 0.5 or (share > limit and more.value > more.half_width(rate))
    if not is_lost:
        return None
    reason = f"{share:.1%} against {unreadable(theirs):.1%}. Callers would get no result for this task."
    figures = {"against": reference.name, "limit": "max_unreadable", "candidate": share, "bar": limit}
    return case.check("task", "regressed", f"unreadable replies against {reference.name}", reason, **figures)
