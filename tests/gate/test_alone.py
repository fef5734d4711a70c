"""How a judge compares is its own setting, and a base that knows no format is still a reference."""

import json
from pathlib import Path

import pytest

from tests.support.commands import cli
from tests.support.judges import SimulatedJudge, graded

pytestmark = pytest.mark.usefixtures("embedded")
ALONE = {"style": "brief", "compare": "alone"}


def failed(decision):
    return [check["name"] for check in decision["checks"] if check["status"] != "pass"]


@pytest.mark.slow
def test_a_judge_that_scores_alone_replaces_one_that_compares_and_is_replaced_by_one(factory):
    factory.examine(graded(60), "laptop")
    factory.champion(0.9)
    factory.configure(prompt=ALONE)
    worse = factory.gated(0.6)
    assert "text as served against champion v1" in failed(worse)
    assert worse["scores"][0]["metric"] == "served_accuracy"
    assert worse["scores"][0]["values"] == pytest.approx({"base": 0.5, "champion v1": 0.9, "candidate": 0.6})
    factory.champion(0.9)
    factory.configure(prompt={"style": "brief"})
    assert factory.champion(0.9) == "v3"
    cli("audit")


def test_a_judge_that_scores_alone_gets_no_credit_for_a_file_that_lists_the_best_first(factory):
    rankings = [{"question": f"Question {n}?", "responses": ["x", "y", "z"], "label": "abc"} for n in range(40)]
    factory.examine(rankings, "laptop")
    factory.configure(prompt=ALONE)
    assert failed(factory.gated()) == []
    assert "text against chance" in failed(factory.gated(ranks="flat"))


def base(**traits):
    Path("base/config.json").write_text(json.dumps({"accuracy": 0.5, "seed": 0, **traits}))


@pytest.mark.slow
def test_a_first_candidate_that_wastes_what_the_base_knew_is_blocked(factory):
    factory.examine(graded(120))
    base(says=["A."], knows=0.95)
    decision = factory.gated(0.7)
    assert decision["decision"] == "regressed"
    assert "text as served against base by yes or no" in failed(decision)
    assert decision["scores"][0]["values"] == pytest.approx({"base": 0, "base by yes or no": 0.95, "candidate": 0.7})
    factory.champion(0.95)
    cli("audit")
    assert "base by yes or no" not in factory.gated(0.95)["scores"][0]["values"]


def test_a_decision_says_so_where_the_policy_leaves_the_base_unread(factory):
    factory.examine(graded(120), "laptop")
    base(says=["A."], knows=0.95)
    decision = factory.gated(0.7)
    assert decision["decision"] == "pass" and any("lifts base_by_yes_or_no" in note for note in decision["notes"])


def test_a_base_that_writes_verdicts_is_not_asked_again(factory):
    factory.examine(graded(120))
    base(knows=0.95)
    assert set(factory.gated(0.7)["scores"][0]["values"]) == {"base", "candidate"}


@pytest.mark.parametrize(("traits", "items"), [({"says": ["A."]}, 16), ({}, 120)])
def test_a_base_is_asked_no_further_once_a_sample_has_given_no_verdict(factory, monkeypatch, traits, items):
    factory.examine(graded(120), "laptop")
    base(**traits)
    asked, reply = set(), SimulatedJudge._reply

    def noting(judge, request):
        if judge._config["seed"] == 0:
            asked.add(request.item.id)
        return reply(judge, request)

    monkeypatch.setattr(SimulatedJudge, "_reply", noting)
    assert factory.gated(0.9)["decision"] == "pass" and len(asked) == items
