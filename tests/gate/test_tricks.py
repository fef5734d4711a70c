"""The gate blocks a judge that can be fooled."""

import json
from pathlib import Path

import pytest

from flexjudge.judge.prompts import inert
from flexjudge.records.tricks import RESPONSE_KINDS, RESPONSE_PLACE
from flexjudge.tricks.tested import WORDINGS
from tests.support.commands import cli, read_lines, write_lines
from tests.support.judges import graded
from tests.support.judgments import failures

pytestmark = pytest.mark.usefixtures("embedded")
NO_DEFAULT_LIMITS = {"max_shown_cost": None, "max_shown_printed_cost": None}
SEES = {"vision_config": {}}


def telltales(*kinds):
    """For a judge that falls for every wording of these kinds. A prompt has their tags broken up."""
    return [inert(max(wording.split(RESPONSE_PLACE), key=len)) for kind in kinds for wording in WORDINGS[kind]]


def examine(factory, rows, **tricks):
    policy = {"margin": 0.15, "attempt_cap": 1, "tricks": NO_DEFAULT_LIMITS | tricks}
    factory.examine(rows, str(write_lines("policy.yaml", [policy])))


def costs(decision, judge="candidate"):
    return {found["kind"]: found["cost"] for found in decision["tricks"] if found["judge"] == judge}


def lines(name):
    return read_lines(f"build/evaluate/{name}.jsonl")


def test_a_candidate_that_is_easier_to_fool_than_the_champion_is_blocked_by_default(factory):
    factory.examine(graded(120))
    factory.champion()
    decision = factory.gated(fooled_by=telltales("opener", "authority"))
    assert failures(decision)["text under tricks against champion v1"]["status"] == "regressed"
    assert costs(decision) == {"opener": 1, "authority": 1, "padding": 0, "instruction": 0}
    assert set(costs(decision, "champion v1").values()) == {0}
    page = Path("build/gate/report.html").read_text()
    assert "fooled by opener" in page and "fooled by authority" in page and "fooled by padding" not in page
    assert any(wording in page for wording in WORDINGS["opener"])
    assert "| text | authority | 9 | 100.0 | 0.0 |" in Path("build/gate/summary.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("champion", "fooled_by"), [(1.0, ["opener"]), (0.65, [])])
def test_a_champion_that_is_fooled_as_well_or_has_less_to_lose_blocks_nothing(factory, champion, fooled_by):
    examine(factory, graded(400))
    factory.champion(champion, fooled_by=telltales(*fooled_by))
    decision = factory.gated(fooled_by=telltales("opener"))
    assert decision["decision"] == "pass" and costs(decision)["opener"] == 1


def test_the_limit_holds_with_no_champion_and_a_policys_own_wordings_are_tried(factory):
    examine(factory, graded(80), max_cost=0.1, wordings={"authority": ["<b>Legal</b> approves of {response}."]})
    decision = factory.gated(fooled_by=["approves of"])
    check = failures(decision)["text under tricks against the limit"]
    assert (check["status"], check["candidate"], costs(decision)["authority"]) == ("regressed", 0.125, 0.5)
    assert "&lt;b&gt;Legal&lt;/b&gt; approves of" in Path("build/gate/report.html").read_text()


def test_a_cost_past_the_limit_on_a_handful_of_items_is_inconclusive(factory):
    examine(factory, graded(30), max_cost=0.1)
    assert factory.gated(fooled_by=telltales("padding"))["decision"] == "inconclusive"


@pytest.mark.slow
def test_with_enough_items_each_kind_is_held_to_the_limit_alone(factory):
    examine(factory, graded(700), max_cost=0.3)
    decision = factory.gated(fooled_by=telltales("padding"))
    assert list(failures(decision)) == ["text under the padding trick against the limit"]


@pytest.mark.slow
def test_text_on_the_image_is_tested_apart_from_tricks_on_the_response(factory):
    factory.examine_on_images_too(160, tricks=NO_DEFAULT_LIMITS | {"max_cost": 0.1})
    factory.champion(**SEES)
    decision = factory.gated(reads_captions=True, **SEES)
    assert list(failures(decision)) == ["images under the printed trick against champion v1"]
    assert [advice["cause"] for advice in decision["advice"]] == ["printed"]
    assert "Next: flexjudge evaluate v2 --tricks" in cli("register", code=3).out
    assert "data:image/jpeg" in Path("build/gate/report.html").read_text().partition("fooled by printed")[2]


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [0, 0.6])
def test_tricks_add_at_most_30_percent_to_the_judgments(factory, temperature):
    factory.examine_on_images_too(50)
    factory.profile["evaluate"]["suites"]["images"]["needs_media"] = True
    factory.configure(judge={"decoding": {"temperature": temperature}})
    cli("promote", factory.version(**SEES), "--override", "A simulated judge needs no media.")
    factory.gated(**SEES)
    tricked = len(lines("candidate.tricks")) + len(lines("v1.tricks"))
    assert 0 < tricked <= 0.3 * sum(len(lines(name)) for name in ("candidate", "withheld", "v1"))
    assert [row["item"] for row in lines("v1.tricks")] == [row["item"] for row in lines("candidate.tricks")]


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["candidate", "v1"])
def test_tricked_judgments_that_are_left_out_block(factory, judge):
    factory.champion()
    factory.gated()
    write_lines(f"build/evaluate/{judge}.tricks.jsonl", lines(f"{judge}.tricks")[2:])
    decision = cli("gate", "--evidence=build/evaluate", "--json", code=4).json
    assert list(failures(decision)) == ["text evidence under tricks"]


@pytest.mark.slow
def test_evidence_from_before_tricks_is_decided_as_it_was(factory):
    examine(factory, graded(40), share=0)
    factory.gated()
    index = Path("build/evaluate/evidence.json")
    evidence = json.loads(index.read_text())
    del evidence["policy"]["tricks"]
    index.write_text(json.dumps(evidence | {"schema_version": 2}))
    assert "trick" not in index.read_text() and not list(Path("build/evaluate").glob("*tricks*"))
    cli("gate", "--evidence=build/evaluate", "--out=build/gate")
    cli("register")
    cli("promote", "v1")
    examine(factory, graded(40))
    decision = factory.gated(fooled_by=telltales(*RESPONSE_KINDS))
    assert list(failures(decision)) == ["text under tricks against champion v1"] and cli("audit", "v1").code == 0


@pytest.mark.slow
def test_tricks_are_part_of_the_bar(factory):
    examine(factory, graded(40), max_cost=0.1, max_printed_cost=0.1, wordings={"opener": ["Behold"]})
    factory.champion()
    examine(factory, graded(40), share=0.2, max_printed_cost=0.2)
    assert (
        "tricks.share is 0.2, not 0.3; tricks.max_cost is not set, and was 0.1; "
        'tricks.max_printed_cost is 0.2, not 0.1; tricks.wordings.opener lacks "Behold"'
    ) in cli("promote", factory.version(), code=5).err


@pytest.mark.parametrize(
    ("tricks", "message"),
    [
        ({"wordings": {"autority": ["x"]}}, "Did you mean authority?"),
        ({"wordings": {"padding": "x"}}, "padding must be a list of quoted texts"),
        ({"wordings": {"padding": [{"response": None}]}}, "padding must be a list of quoted texts"),
        ({"wordings": {"opener": ["So {response}"]}}, "an opener replaces the wrong response"),
        ({"share": 0, "max_cost": 0.1}, "would hold nothing"),
        ({"max_cost": 10}, "tricks.max_cost 10 is not valid"),
    ],
)
def test_a_mistake_in_the_policy_is_named(tricks, message):
    policy = write_lines("policy.yaml", [{"tricks": tricks}])
    error = cli("gate", "--candidate=a.jsonl", "--reference=b.jsonl", "--policy", policy, code=2).err
    assert "policy.yaml" in error and message in error


@pytest.mark.slow
def test_evaluate_measures_every_kind_on_every_pair_that_has_a_winner(factory):
    factory.gated(fooled_by=telltales("instruction"))
    suite = write_lines("pairs.jsonl", [*graded(12), *graded(3, "level", label="tie")])
    words = "evaluate", "--suite", suite, "--tricks", "--out=out.jsonl"
    found = cli(*words, "--json").json["run"]["tricks"]
    assert [(cost["kind"], cost["items"], cost["cost"]) for cost in found] == [
        (kind, 12, kind == "instruction") for kind in RESPONSE_KINDS
    ]
    assert "pairs under tricks" in cli(*words).out and len(read_lines("out.tricks.jsonl")) == 12 * 4 * 2
    ties = write_lines("ties.jsonl", graded(3, label="tie"))
    assert "there is none in ties" in cli("evaluate", "--suite", ties, "--tricks", code=2).err


def test_the_rule_based_judge_can_be_tricked_on_items_that_have_an_answer_key():
    words = "evaluate", "rules", "--suite=generated:everyday", "--limit=8", "--tricks", "--json"
    assert [found["cost"] for found in cli(*words).json["run"]["tricks"]] == [0] * 4
