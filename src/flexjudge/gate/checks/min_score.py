"""A suite may have a score that every candidate must reach. Matching a champion that fails it shows nothing."""

from collections.abc import Iterator

from flexjudge.gate.cases import Case
from flexjudge.records.decision import Check, Status, figure
from flexjudge.scoring.metrics import leading

VERSION = 1


def checks(case: Case) -> Iterator[Check]:
    if (least := case.rules.min_score) is None:
        return
    metric = leading(case.metric, case.candidate)
    score = metric.goodness(case.candidate)
    status: Status = "pass" if score is not None and round(score, 9) >= least else "regressed"
    reason = f"{figure(score, metric.name)}, and the policy asks for at least {figure(least, metric.name)}."
    yield case.check(
        "floor", status, "against min_score", reason, limit="min_score", metric=metric.name, candidate=score, bar=least
    )
