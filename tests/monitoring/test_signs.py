"""Signs whose shares in a release take more than a simulated judge shows."""

import pytest

from flexjudge.monitoring.alarm import RUN
from flexjudge.monitoring.signs import SIGNS, reading_of
from flexjudge.monitoring.traffic import now
from flexjudge.records.judgments import Judgment
from flexjudge.records.traffic import ServedVerdict
from flexjudge.scoring.sheets import sheets_of

NAMED = {sign.name: sign for sign in SIGNS}


def suite(*items):
    """Each item is its label, and then its verdict in each order."""
    rows = (
        Judgment(suite="s", item=str(number), label=label, order=order, verdict=verdict)
        for number, (label, *verdicts) in enumerate(items)
        for order, verdict in zip(("ab", "ba"), verdicts, strict=False)
    )
    return list(sheets_of(rows).values())


def served(outcomes, task="compare"):
    moment = now()
    return [
        ServedVerdict(id=str(n), cluster=str(n), time=moment, task=task, outcome=outcome, orders_agree=True)
        for n, outcome in enumerate(outcomes)
    ]


PAIRS = suite(
    *[("a", "a", "a")] * 5,
    ("a", "a", "b"),
    ("a", "b", "b"),
    ("a", None, None),
    ("tie", "tie", "tie"),
    ("tie", "a", "a"),
)


@pytest.mark.parametrize(
    ("name", "share"), [("ties", 0.2), ("order_disagreements", 0.2), ("abstentions", 0.1), ("errors", 3 / 8)]
)
def test_the_release_is_measured_on_the_verdicts_that_callers_would_get(name, share):
    assert reading_of(NAMED[name], PAIRS, [], {}, 0.03, None).release == pytest.approx(share)


def test_passes_and_fails_are_held_against_a_suite_of_those():
    checks = suite(*[("pass", 8.0)] * 45, *[("fail", 2.0)] * 45, *[("fail", 8.0)] * 10)
    labels = dict.fromkeys(map(str, range(30)), "fail")
    found = {sign.name: reading_of(sign, checks, served(["pass"] * 30, "score"), labels, 0.03, None) for sign in SIGNS}
    assert [name for name, reading in found.items() if reading] == ["abstentions", "pass_fail_errors"]
    assert found["pass_fail_errors"].release == pytest.approx(0.1) and found["pass_fail_errors"].alarm_at


def test_an_alarm_in_an_earlier_or_a_later_run_is_reported():
    def alarm_at(outcomes):
        return reading_of(NAMED["ties"], PAIRS, served(outcomes), {}, 0.03, 0.1).alarm_at

    first = alarm_at(["tie"] * 30 + ["a"] * RUN)
    assert first and alarm_at(["a"] * RUN + ["tie"] * 30) == RUN + first


def test_a_calibrated_abstention_is_neither_an_error_nor_a_tie():
    kinds = [("a", False)] * 6 + [("b", False), ("b", True), ("a", True), ("tie", True)]
    rows = (
        Judgment(suite="s", item=str(number), label="a", order=order, verdict=verdict, abstained=abstained)
        for number, (verdict, abstained) in enumerate(kinds)
        for order in ("ab", "ba")
    )
    sheets, labels = list(sheets_of(rows).values()), dict.fromkeys("0123", "a")
    traffic = [one.model_copy(update={"abstained": one.outcome is None}) for one in served(["a", "b", None, None])]
    found = [reading_of(NAMED[name], sheets, traffic, labels, 0.03, None) for name in ("abstentions", "errors", "ties")]
    assert [(one.release, one.share) for one in found] == [(0.3, 0.5), (pytest.approx(1 / 7), 0.5), (0, 0)]
