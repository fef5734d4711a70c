"""Each rule at its edge, on cases that are built by hand."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.decide import check_suite
from flexjudge.gate.recheck import follows_from
from flexjudge.params.policy import Policy
from flexjudge.records.decision import Decision, worst
from flexjudge.records.evidence import Anchor, SuiteFacts
from flexjudge.records.judgments import Judgment
from flexjudge.records.lineage import DataSet
from flexjudge.release.anchors import anchors_after
from flexjudge.release.bar import Bar, shortfalls
from flexjudge.scoring.sheets import sheets_of
from tests.support.judgments import judged


def sheet(rows):
    return sheets_of(Judgment(**row) for row in rows)["s"]


def case(ours, theirs, policy=None, needs_media=False, **fields):
    candidate = sheet(ours)
    data = DataSet(name="s", source="s", rows=len(candidate.items))
    facts = SuiteFacts(data=data, modalities=["image"], needs_media=needs_media)
    return Case("s", Policy(**policy or {}), candidate, (Reference("champion v1", sheet(theirs), 1),), facts, **fields)


def blocking(*arguments, **fields):
    """On single replies. These judges say the same in both orders, so as served they fare alike."""
    checks = [check for check in check_suite(case(*arguments, **fields)) if check.metric != "served_accuracy"]
    return {check.name: check.status for check in checks if check.status != "pass"}


def test_a_later_attempt_must_prove_more_up_to_the_cap():
    noisy = judged(400, range(7)), judged(400, range(7, 14))
    assert blocking(*noisy) == {}
    assert blocking(*noisy, attempt=100, policy={"attempt_cap": 100}) == {"s against champion v1": "inconclusive"}
    assert blocking(*noisy, attempt=100, policy={"attempt_cap": 1}) == {}


def test_rows_that_all_agree_need_no_more_items_on_a_later_attempt():
    assert blocking(judged(112), judged(112), attempt=20) == {}
    assert blocking(judged(111), judged(111)) == {"s against champion v1": "inconclusive"}


def sliced(size, lost, count=25):
    """The first of many slices loses some items, and a large one keeps the suite level."""

    def part(n):
        return f"s{n // size}" if n < size * (count - 1) else "large"

    total = size * (count - 1) + 1000
    return judged(total, range(lost), slice=part), judged(total, slice=part)


def test_slices_share_the_rate_at_which_a_regression_is_called():
    assert blocking(*sliced(50, 6)) == {}
    assert blocking(*sliced(50, 6, count=2)) == {"s/s0 against champion v1": "regressed"}


def test_a_small_slice_is_excused_only_at_the_last_look():
    assert blocking(*sliced(50, 3, count=2), look=2) == {}
    assert blocking(*sliced(50, 3, count=2), look=0) == {"s/s0 against champion v1": "inconclusive"}


def test_a_slice_below_min_clusters_can_still_regress():
    assert blocking(*sliced(12, 12, count=2)) == {"s/s0 against champion v1": "regressed"}


@pytest.mark.parametrize(("unreadable", "blocked"), [(40, {}), (41, {"s unreadable replies": "regressed"})])
def test_a_health_limit_is_the_last_share_that_passes(unreadable, blocked):
    rows = [row | {"verdict": None} if n < 2 * unreadable else row for n, row in enumerate(judged())]
    assert blocking(rows, rows) == blocked


@pytest.mark.parametrize(("needs_the_image", "status"), [(20, "regressed"), (60, None)])
def test_a_judge_that_gains_too_little_from_the_media_has_regressed(needs_the_image, status):
    found = blocking(judged(), judged(), needs_media=True, withheld=sheet(judged(wrong=range(needs_the_image))))
    assert found.get("s with media against without") == status


def test_a_score_just_above_chance_is_not_taken_for_skill():
    rows = judged(wrong=range(190))
    assert blocking(rows, rows) == {"s against chance": "inconclusive"}


@pytest.mark.parametrize(("first", "blocked"), [(260, {}), (264, {"s position": "inconclusive"})])
def test_the_right_answer_may_be_shown_first_in_65_percent_of_judgments(first, blocked):
    def side(n):
        return "ab"[n >= first]

    rows = judged(orders=["ab"], label=side, verdict=side)
    assert blocking(rows, rows) == blocked


@pytest.mark.parametrize(("left_out", "blocked"), [(8, {}), (9, {"s evidence": "inconclusive"})])
def test_one_judgment_in_a_hundred_may_be_missing(left_out, blocked):
    rows = [row for n, row in enumerate(judged()) if n % 2 or n >= 2 * left_out]
    assert blocking(rows, judged()) == blocked


def test_the_two_sides_must_agree_on_the_clusters():
    assert blocking(judged(cluster=lambda n: n), judged(cluster=lambda n: n // 16)) == {"s evidence": "inconclusive"}


def test_no_checks_are_no_pass():
    assert worst([]) == "inconclusive"


@pytest.mark.parametrize(("gained", "anchor"), [(8, 1), (12, 2)])
def test_an_anchor_moves_only_on_a_significant_gain(gained, anchor):
    first, second = (Anchor(suite="s", version=number, weights="") for number in (1, 2))
    [after] = anchors_after([first], second, [case(judged(), judged(wrong=range(gained)))], overridden=False)
    assert after.version == anchor


def test_the_bar_holds_the_need_for_media_and_the_metric():
    def bar(**fields):
        rows = judged(orders=["ab"], label=lambda n: n % 9, verdict=lambda n: n % 9)
        made = case(rows, rows, **fields)
        return Bar(made.policy, {"s": made}, items={"s": {}}, wholes={"s": None}, has_digests=False, base="base")

    assert list(shortfalls(bar(needs_media=True), bar())) == []
    assert list(shortfalls(bar(), bar(needs_media=True))) == ["s no longer sets needs_media"]
    other = bar(policy={"suites": {"s": {"metric": "spearman"}}})
    assert list(shortfalls(other, bar())) == ["s is measured by spearman, not pearson"]
    assert list(shortfalls(replace(other, cases={}), bar())) == ["it was not gated on s"]


def test_a_forged_decision_does_not_follow_from_the_replies_however_it_is_made_consistent(embedded, factory):
    made = factory.gated(0.4)
    passing = [check for check in made["checks"] if check["status"] == "pass"]
    forgeries = [
        {"decision": "pass", "checks": [check | {"status": "pass"} for check in made["checks"]]},
        {"decision": "pass", "checks": passing},
        {"scores": [line | {"values": {"candidate": 1.0}} for line in made["scores"]]},
        {"attempt": 2},
    ]
    for forgery, follows in [({}, True), *((forgery, False) for forgery in forgeries)]:
        decision = Decision.model_validate_json(json.dumps(made | forgery))
        assert follows_from(decision, Path("build/evaluate")) == follows


def test_a_decision_under_the_plain_t_interval_still_follows_and_its_served_figures_are_still_held(embedded, factory):
    made = factory.gated(0.9)
    made["rules"] |= {"suites": 2, "slices": 3}
    forged = [
        line | {"values": {"candidate": 0.123}} if line["metric"] == "served_accuracy" else line
        for line in made["scores"]
    ]
    for scores, follows in [(made["scores"], True), (forged, False)]:
        decision = Decision.model_validate_json(json.dumps(made | {"scores": scores}))
        assert follows_from(decision, Path("build/evaluate")) == follows
