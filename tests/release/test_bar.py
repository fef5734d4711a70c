"""No way around the gate: settings, bars, anchors and attempts."""

import json
from pathlib import Path

import pytest

from flexjudge.gate.checks import RULES
from flexjudge.records.decision import Check
from tests.support.commands import cli, read_lines, write_lines
from tests.support.judges import SimulatedJudge, graded
from tests.support.judgments import failures, on_both_figures

pytestmark = pytest.mark.usefixtures("embedded")


def policy(**keys):
    return str(write_lines("policy.yaml", [keys]))


def refusal(version):
    return cli("promote", version, code=5).err


def test_the_champion_is_measured_with_its_own_prompt(factory):
    factory.examine(graded(200))
    factory.champion(0.975)
    factory.configure(prompt={"style": "full"})
    check = failures(factory.gated(0.8))["text against champion v1"]
    assert (check["status"], check["reference"], check["candidate"]) == ("regressed", 0.975, 0.8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "shortfall"),
    [
        (["--policy=policy.yaml"], "the margin of text is 0.3, not 0.03"),
        (["--set=evaluate.suites.text.limit=150"], "text lacks 50 of its 200 items"),
    ],
)
def test_a_pass_on_an_easier_bar_needs_an_override_and_every_decision_stays(factory, words, shortfall):
    factory.examine(graded(200))
    factory.champion(0.95)
    blocked = factory.version(0.8)
    policy(margin=0.3)
    assert "Next: flexjudge audit" in cli("gate", blocked, *words).out
    assert shortfall in refusal(blocked)
    assert [made["outcome"] for made in cli("audit", blocked, "--json").json["version"]["decisions"]] == [
        "regressed",
        "pass",
    ]
    for shown in (cli("audit", blocked).out, cli("models").out):
        assert "regressed: " in shown and "attempt 1 against v1" in shown
    assert shortfall in cli("promote", blocked, "--override=accepted").out
    # The override has moved the bar, and the anchor that it would have failed.
    factory.examine(graded(200)[: 150 if "150" in words[0] else 200], "default" if "150" in words[0] else "policy.yaml")
    factory.champion(0.8)


@pytest.mark.slow
def test_a_first_version_that_was_blocked_cannot_pick_an_easier_bar_either(factory):
    factory.configure(evaluate={"suites": {"text": {"source": "generated:scenes", "limit": 200, "seed": 1}}})
    factory.configure(gate={"policy": policy(health={"min_order_consistency": 0.95})})
    unsteady = factory.version(0.9)
    cli("gate", unsteady, "--policy=default")
    assert "blocked as regressed: health.min_order_consistency is 0.4, not 0.95" in refusal(unsteady)


LOOKS = [{"judgments": 2, "alpha": 0.01}, {"judgments": 4, "alpha": 0.015}, {"judgments": 8, "alpha": 0.035}]
EASIER = {
    "the floor of text/a is 0.2": {"slice_floor": 0.2},
    "the margin of text/b is 0.05": {"suites": {"text": {"slices": {"b": {"margin": 0.05}}}}},
    "media_gain is 0.05": {"media_gain": 0.05},
    "min_clusters is 10": {"min_clusters": 10},
    "attempt_cap is 5": {"attempt_cap": 5},
    "health.max_tied is 0.6": {"health": {"max_tied": 0.6}},
    "waive now has audio": {"waive": ["audio"]},
    "its looks are others": {"looks": [*LOOKS[:2], {"judgments": 8, "alpha": 0.2}]},
    "higher error rates": {"looks": LOOKS[:2]},
}
HARDER = {"margin": 0.02, "slice_floor": 0.08, "media_gain": 0.2, "attempt_cap": 30, "health": {"max_tied": 0.1}}


@pytest.mark.slow
def test_each_limit_may_be_tightened_and_none_loosened(factory):
    factory.examine(graded(150, "a") + graded(150, "b"))
    factory.champion(0.9)
    version = factory.version(0.9)
    for shortfall, keys in EASIER.items():
        cli("gate", version, "--policy", policy(**keys))
        assert shortfall in refusal(version)
    cli("gate", version, "--policy", policy(**HARDER))
    cli("promote", version)
    factory.configure(gate={"policy": "default"})
    assert "the bar under which v2 was released" in refusal(factory.version(0.9))


@pytest.mark.slow
def test_the_bar_holds_each_item_by_its_content(factory):
    rows = graded(200)
    factory.examine(rows)
    factory.champion(0.9)
    version = factory.version(0.9)
    edits = [{"label": "b"}, {"response_a": "other"}, {"cluster": "mine"}, {"slice": "new"}, {"rubric": "Be kind."}]
    for edit in edits:
        factory.examine([rows[0] | edit, *rows[1:]])
        cli("gate", version)
        assert '1 of the items of text have changed, such as "item-0"' in refusal(version)
    factory.examine(rows)
    for setting, shortfall in {"adversarial=true": "now adversarial", "task=pointwise": "another task"}.items():
        cli("gate", version, f"--set=evaluate.suites.text.{setting}")
        assert shortfall in refusal(version)
    factory.examine(rows[::-1] + graded(20, "more"))
    cli("gate", version)
    cli("promote", version)


@pytest.mark.slow
def test_new_items_do_not_hide_a_loss_on_the_old_ones(factory):
    factory.examine(graded(200))
    factory.champion(0.9)
    easy = [row | {"id": f"easy-{n}", "question": f"Hardness 0 of 9, as {n}."} for n, row in enumerate(graded(1800))]
    factory.examine(graded(200) + easy)
    assert list(failures(factory.gated(0.8))) == on_both_figures("text against champion v1 on its 200 old items")


@pytest.mark.slow
def test_a_small_slice_cannot_be_worn_away(factory):
    factory.examine(graded(80, "small") + graded(600, "large"))
    factory.champion({"small": 0.9, "large": 0.8})
    factory.champion({"small": 0.85, "large": 0.83})
    assert list(failures(factory.gated({"small": 0.8, "large": 0.86}))) == on_both_figures(
        "text/small against anchor v1"
    )


def anchors():
    entry = cli("models", "--json").json["releases"][-1]
    return {anchor["slice"]: anchor["version"] for anchor in entry["anchors"] if anchor["suite"] == "text"}


@pytest.mark.slow
def test_an_anchor_moves_only_on_a_clear_gain_or_an_override_and_returns_with_a_rollback(factory):
    # Tricks have an anchor of their own.
    no_tricks = write_lines("policy.yaml", [{"tricks": {"share": 0}}])
    factory.examine(graded(300, "a") + graded(300, "b"), str(no_tricks))
    factory.champion(0.8)
    factory.champion({"a": 0.81, "b": 0.8})
    assert anchors() == {None: 1, "a": 1, "b": 1}
    factory.champion({"a": 0.9, "b": 0.8})
    assert anchors() == {None: 3, "a": 3, "b": 1}
    cli("promote", factory.version({"a": 1.0, "b": 0.7}), "--override=b matters less")
    assert anchors() == {None: 3, "a": 4, "b": 4}
    cli("rollback")
    checks = [check for check in factory.gated(0.9)["checks"] if check["suite"] == "text"]
    against = {(check["slice"], check["against"]) for check in checks if check["against"]}
    assert against == {(None, "champion v3"), ("a", "champion v3"), ("b", "champion v3"), ("b", "anchor v1")}


@pytest.mark.slow
def test_only_the_base_the_champion_the_anchor_and_the_candidate_are_loaded(factory):
    factory.examine(graded(200))
    for _ in range(4):
        factory.champion(0.9)
    factory.examine(graded(200) + graded(1, "new"))
    SimulatedJudge.loaded.clear()
    factory.gated(0.9)
    assert sorted(SimulatedJudge.loaded) == [0, 1, 4, 5]


@pytest.mark.slow
def test_attempts_are_counted_for_each_champion_and_kept_by_each_version(factory):
    def lower(decision):
        return next(check["lower"] for check in decision["checks"] if check["kind"] == "judging")

    factory.examine(graded(200))
    factory.champion(0.95)
    first = factory.gated(0.85)
    cli("register", code=3)
    factory.version(0.95)
    unregistered = factory.gated(0.85)
    last = factory.version(0.85)
    assert (first["attempt"], unregistered["attempt"]) == (1, 2) and lower(unregistered) < lower(first)
    again = cli("gate", last, "--json", "--out=again", code=3).json
    assert again["attempt"] == 3 and cli("gate", "v2", "--json", code=3).json["attempt"] == 1
    for page in ("report.html", "summary.md"):
        assert "v4: attempt 3 against the champion v1" in Path("again", page).read_text()
    assert "1/3 of the error rates" in again["notes"][0]
    cli("promote", "v3")
    assert factory.gated(0.95)["attempt"] == 1
    cli("rollback")
    assert factory.gated(0.95)["attempt"] == 4


@pytest.mark.slow
def test_evidence_that_claims_an_earlier_attempt_or_no_anchor_is_not_promoted(factory):
    factory.examine(graded(200), policy(margin=0.1))
    factory.champion(1.0)
    factory.champion(0.95)
    factory.gated(0.9)
    index = Path("build/evaluate/evidence.json")
    index.write_text(json.dumps(json.loads(index.read_text()) | {"standard": {}}))
    cli("gate", "--evidence=build/evaluate", "--out=build/gate")
    cli("register")
    assert "text against anchor v1" in refusal("v3")


@pytest.mark.slow
def test_a_champion_that_cannot_score_gives_way_to_the_base_and_chance(factory):
    factory.examine(graded(200))
    factory.champion(0.9, scores=False)
    suites = factory.profile["evaluate"]["suites"]
    suites["scoring"] = suites["text"] | {"task": "pointwise"}
    factory.configure()
    assert "scoring against chance" in failures(factory.gated(0.9, scores=False))
    decision = factory.gated(0.9)
    assert "The champion v1 cannot do scoring, so the base and chance are the bar there." in decision["notes"]
    assert {"scoring against base", "scoring against chance"} <= {check["name"] for check in decision["checks"]}
    cli("promote", f"v{cli('register', '--json').json['version']}")


class Rule:
    VERSION = 1

    def __init__(self, status):
        self.checks = lambda case: [Check(kind="new", status=status, name="new", reason="Always.")]


@pytest.mark.slow
@pytest.mark.parametrize("status", ["pass", "regressed"])
def test_a_decision_from_before_a_new_rule_audits_clean_and_is_promoted_only_if_it_meets_it(
    factory, monkeypatch, status
):
    version = factory.version()
    monkeypatch.setitem(RULES, "new", Rule(status))
    assert "made under older rules" in cli("audit", version).out
    cli("promote", version, code=0 if status == "pass" else 5)
    next(Path(".flexjudge/store/decisions").rglob("candidate.jsonl")).write_text("")
    assert "candidate.jsonl has changed" in cli("audit", version, code=5).out


def test_lineage_has_the_params_that_each_stage_ran_with(factory):
    factory.gated()
    cli("register", "--set=curate.rows=999", "--set=train.learning_rate=0.5", "--set=gate.policy=default")
    params = cli("audit", "v1", "--json").json["lineage"]["params"]
    assert (params["curate"]["rows"], params["train"]["learning_rate"], params["gate"]["policy"]) == (8, 1e-5, "laptop")


@pytest.mark.slow
@pytest.mark.parametrize("single_share", [0, 1])
def test_a_suite_that_was_trained_on_is_refused_before_it_is_judged_and_at_registration(factory, single_share):
    factory.configure(curate=factory.profile["curate"] | {"single_share": single_share, "single_tokens": 0})
    version = factory.version()
    reworded = [
        row | {"question": row["question"].upper() + " Please."} for row in read_lines("build/distill/traces.jsonl")
    ]
    write_lines(
        "seen.jsonl", ({key: row[key] for key in ("question", "response_a", "response_b", "label")} for row in reworded)
    )
    calls = SimulatedJudge.calls
    assert "was trained on the item" in cli("gate", version, "--set=evaluate.suites.seen.source=seen.jsonl", code=5).err
    assert SimulatedJudge.calls == calls
    cli("evaluate", "--for-gate", "--set=evaluate.suites.text={source: seen.jsonl}")
    cli("gate", "--evidence=build/evaluate", "--out=build/gate", "--exit-zero")
    assert "was trained on the item" in cli("register", code=5).err


@pytest.mark.slow
def test_any_promotion_records_its_reason_and_models_shows_the_scores_over_time(factory, monkeypatch):
    factory.examine(graded(200))
    factory.champion(0.9)
    monkeypatch.setenv("FLEXJUDGE_ACTOR", "release-bot")
    cli("promote", factory.version(0.95), "--reason=fresh data")
    cli("rollback")
    listed = cli("models").out
    assert "release-bot: promote to v2. fresh data" in listed and "OVERRIDE" not in listed
    assert [line.split() for line in listed.splitlines()[-3:]] == [
        ["1", "v1", "90.0%"],
        ["2", "v2", "95.0%"],
        ["3", "v1", "90.0%"],
    ]


@pytest.mark.slow
def test_a_pass_under_an_easier_policy_is_no_free_attempt(factory):
    factory.examine(graded(200))
    factory.champion(0.9)
    factory.configure(gate={"policy": "laptop"})
    versions = [factory.version(0.88) for _ in range(2)]
    assert "pass, below the bar" in cli("models").out
    assert [cli("gate", name, "--policy=default", "--json", code=4).json["attempt"] for name in versions] == [1, 2]


@pytest.mark.slow
def test_a_sweeps_winner_is_gated_again_on_whole_suites(factory):
    factory.examine(graded(120), "laptop")
    factory.champion(0.9)
    factory.configure(evaluate=factory.profile["evaluate"] | {"half": "holdout"})
    winner = factory.version(0.9)
    assert "Run `flexjudge gate v2`" in refusal(winner)
    cli("gate", winner)
    cli("promote", winner)
