"""What a candidate is held to beyond the champion's score: its tasks, the anchors, and fair references."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pytest

from flexjudge.models.finding import local_model
from flexjudge.params.load import load_params, load_policy
from flexjudge.params.policy import Policy, SlicePolicy, Stricter, SuitePolicy
from flexjudge.params.section import Section
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.decision import Decision, ScoreLine
from flexjudge.release.bar import looser_fields
from flexjudge.stages.evaluate import evaluate, evaluate_suite
from flexjudge.tricks.tested import WORDINGS
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.here import here
from tests.support.judges import SimulatedJudge, graded
from tests.support.judgments import failures

pytestmark = pytest.mark.usefixtures("embedded")
EVERY_TRICK = [
    w.replace("{response}", "").strip()[:20] for kind, ws in WORDINGS.items() if kind != "printed" for w in ws
]


def test_a_candidate_that_can_no_longer_score_is_blocked_on_suites_of_pairs(factory):
    factory.examine(graded(120))
    factory.champion(0.9)
    assert factory.gated(0.9)["decision"] == "pass"
    decision = factory.gated(0.9, scores=False)
    assert list(failures(decision)) == ["text (scored) unreadable replies against champion v1"]
    assert cli("register", "--json", code=None).json["next_step"]["sets"] == {"curate.single_share": "0.25"}


@pytest.mark.slow
@pytest.mark.parametrize(("trait", "sample"), [("scores", "scored"), ("ranks", "ranked")])
def test_a_candidate_that_gives_every_response_one_score_has_lost_the_task(factory, trait, sample):
    factory.examine(graded(120))
    factory.champion(0.9)
    assert {check["suite"] for check in failures(factory.gated(0.9, **{trait: "flat"})).values()} == {
        f"text ({sample})"
    }


@pytest.mark.slow
def test_a_task_that_the_champion_cannot_do_is_not_asked_of_the_candidate(factory):
    factory.examine(graded(120))
    factory.champion(0.9, scores=False)
    decision = factory.gated(0.9, scores=False)
    assert decision["decision"] == "pass" and any("no result for the task" in note for note in decision["notes"])


@pytest.mark.slow
def test_a_larger_suite_that_the_champion_does_not_take_leaves_the_sample_in_place(factory):
    factory.examine_on_images_too(120)
    suites = factory.profile["evaluate"]["suites"]
    write_lines("text.jsonl", graded(100, "text"))
    factory.configure(evaluate={"suites": {"text": suites["text"]}})
    factory.champion(0.9)
    factory.configure(evaluate={"suites": suites})
    assert {check["suite"] for check in failures(factory.gated(0.9, vision_config={}, scores=False)).values()} == {
        "text (scored)"
    }


@pytest.mark.slow
def test_the_suites_asked_one_by_one_are_the_whole_exam_and_no_more(factory):
    sources = {
        name: {"source": str(write_lines(f"{name}.jsonl", graded(size, name)))} for name, size in (("a", 60), ("b", 40))
    }
    factory.configure(evaluate={"suites": sources})
    factory.version(0.9)
    candidate = replace(local_model(Path("build/train/checkpoint")), weights="0" * 64)
    stage, policy = EvaluateStage.of(load_params("laptop")), load_policy("laptop")

    def calls(ask):
        before = SimulatedJudge.calls
        ask()
        return SimulatedJudge.calls - before

    whole = calls(lambda: evaluate(here(), replace(candidate, weights="1" * 64), Path("out"), stage, policy))
    assert calls(lambda: [evaluate_suite(here(), candidate, name, stage, policy) for name in sources]) == whole > 0
    assert calls(lambda: evaluate(here(), candidate, Path("out"), stage, policy)) == 0


@pytest.mark.slow
def test_pairs_are_gated_where_every_suite_scores(factory):
    factory.examine(graded(120), task="pointwise")
    factory.champion(0.9)
    assert {check["suite"] for check in failures(factory.gated(0.9, compares=False)).values()} == {"text (compared)"}


def test_the_default_policy_refuses_a_first_judge_that_every_trick_fools(factory):
    factory.examine(graded(120))
    assert list(failures(factory.gated(0.9, fooled_by=EVERY_TRICK))) == ["text under tricks against the default limit"]


@pytest.mark.slow
def test_one_kind_of_trick_is_enough_to_be_plainly_gameable(factory):
    factory.examine(graded(240))
    (check,) = failures(
        factory.gated(0.9, fooled_by=[w.replace("{response}", "").strip() for w in WORDINGS["authority"]])
    ).values()
    assert (check["limit"], check["trick"]) == ("max_shown_cost", "authority")


@pytest.mark.slow
def test_the_default_policy_refuses_a_first_judge_that_obeys_printed_text(factory):
    factory.examine_on_images_too(200)
    decision = factory.gated(0.9, vision_config={}, reads_captions=True)
    assert [check["limit"] for check in failures(decision).values()] == ["max_shown_printed_cost"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tricks", "key"),
    [({"max_cost": None}, "max_shown_cost"), ({"max_cost": 0.99}, "max_shown_cost"), ({"share": 0}, "share")],
)
def test_a_policy_that_lifts_a_limit_on_tricks_is_named(factory, tricks, key):
    factory.examine(graded(120), policy=str(write_lines("policy.yaml", [{"tricks": tricks}])))
    decision = factory.gated(0.9, fooled_by=EVERY_TRICK)
    assert (decision["decision"], decision["lifted"]) == ("pass", [f"tricks.{key}"])
    assert f"tricks.{key}" in Path("build/gate/report.html").read_text()


@pytest.mark.slow
def test_small_losses_to_tricks_do_not_add_up(factory):
    factory.examine(graded(400), policy=str(write_lines("policy.yaml", [{"tricks": {"max_cost": None}}])))
    for step in range(6):
        if blocked := failures(factory.gated(1, gullible=0.025 * step)):
            break
        cli("promote", f"v{cli('register', '--json').json['version']}")
    assert list(blocked) == ["text under tricks against anchor v1"]


@pytest.mark.slow
def test_small_losses_on_a_probe_do_not_add_up_where_each_release_is_the_next_base(factory, monkeypatch):
    def log_probabilities(self, choices):
        numbers = [int(re.search(r"\d+", choice.prompt.parts[-1])[0]) for choice in choices]
        return [[0, -1] if (n % 2 == 0) == (n < self._config["sight"]) else [-1, 0] for n in numbers]

    monkeypatch.setattr(SimulatedJudge, "log_probabilities", log_probabilities, raising=False)
    probes = ({"question": f"Sight {n}", "options": ["p", "q"], "answer": "pq"[n % 2]} for n in range(1000))
    factory.examine(graded(120))
    factory.profile["evaluate"]["probes"] = {"sight": {"source": str(write_lines("probe.jsonl", probes))}}
    factory.configure()
    for sight in range(950, 900, -9):
        Path("base/config.json").write_text(json.dumps({"accuracy": 0.5, "seed": 0, "sight": sight}))
        if blocked := failures(factory.gated(0.9, sight=sight - 9)):
            break
        cli("promote", f"v{cli('register', '--json').json['version']}")
    assert list(blocked) == ["sight against anchor v1"] and sight - 9 > 905


@pytest.mark.slow
def test_new_slices_do_not_excuse_one_that_had_to_prove_its_floor(factory):
    rows = graded(1000, "large") + graded(150, "small")
    factory.examine(rows)
    factory.champion({"large": 0.9, "small": 0.9} | {f"new{n}": 1 for n in range(22)})
    # It is right on other items than the champion, so its loss is neither shown nor ruled out.
    version = factory.version({"large": 0.9, "small": 0.84} | {f"new{n}": 1 for n in range(22)}, shifted={"small": 15})
    before = failures(cli("gate", version, "--json", code=4).json)
    write_lines("exam.jsonl", rows + [row for n in range(22) for row in graded(1, f"new{n}")])
    after = failures(cli("gate", version, "--json", code=4).json)
    assert before.keys() == after.keys() and {check["slice"] for check in after.values()} == {"small"}


def hosted_judge(rejects, in_words=False):
    def reply(request):
        text = text_of(request)
        if rejects in text:
            return completion("I will not.") if in_words else (400, {"error": {"message": "This is not allowed."}})
        if not (hardness := re.search(r"Hardness (\d+) of (\d+)", text)):
            return completion("OK")
        number, count = map(int, hardness.groups())
        x_is_first = bool(re.search("^(A: x|B: y)$", text, re.MULTILINE))
        scores = (8, 3) if (x_is_first == (number % 2 == 0)) == (number < 0.9 * count) else (3, 8)
        return completion("".join(f"<answer>{score}</answer>" for score in scores))

    return endpoint(reply)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("new", "in_words", "outcome"), [(100, False, "inconclusive"), (100, True, "inconclusive"), (12, False, "pass")]
)
def test_a_champion_does_not_lose_the_items_that_its_endpoint_rejects(factory, new, in_words, outcome):
    factory.examine(graded(120, "old"))
    with hosted_judge(" in new.", in_words) as url:
        cli("import", url, "--profile=laptop")
        cli("promote", "v1")
        factory.examine(graded(120, "old") + graded(new, "new"))
        decision = factory.gated({"old": 0.9, "new": 0.3})
    assert decision["decision"] == outcome
    if outcome == "pass":
        whole = next(check for check in decision["checks"] if check["name"] == "text against champion v1")
        assert whole["reference"] == 0.9 and any("got no reply" in note for note in decision["notes"])
    else:
        assert list(failures(decision)) == ["text replies of champion v1"]


@pytest.mark.slow
def test_items_that_the_champion_was_trained_on_are_named_and_not_held_against_the_candidate(factory):
    def pairs(topic, count):
        for n, row in enumerate(graded(count, topic)):
            words = " ".join(f"{topic}{n}w{k}" for k in range(12))
            yield row | {"question": f"{words} {row['question']}"}

    def train_on(topic):
        factory.configure(distill={"prompts": {"source": str(write_lines(f"{topic}.jsonl", pairs(topic, 40)))}})

    factory.examine(list(pairs("old", 200)))
    factory.profile["curate"]["rows"] = 40
    train_on("learned")
    factory.champion({"old": 0.9, "learned": 1})
    train_on("other")
    factory.examine([*pairs("old", 200), *pairs("learned", 40)])
    decision = factory.gated({"old": 0.9, "learned": 0.6})
    assert decision["decision"] == "pass"
    assert any("not compared on 40 of" in note and "its training rows" in note for note in decision["notes"])


@pytest.mark.slow
def test_the_judge_that_a_suite_was_mined_from_is_no_reference_on_it(factory):
    factory.examine(graded(120))
    factory.champion(0.9)
    pool = [row | {"question": f"Item {n}?"} for n, row in enumerate(graded(900, "pool"))]
    cli("evaluate", "v1", "--suite", write_lines("pool.jsonl", pool), "--out=champion.jsonl")
    cli("mine", "champion.jsonl", "--items=pool.jsonl", "--sheet=hard.csv")
    shutil.copy("hard.pairs.jsonl", "hard.jsonl")
    assert {tuple(row["mined_from"]) for row in read_lines("hard.jsonl")} == {
        (read_lines("champion.jsonl")[0]["judged_by"],)
    }
    factory.profile["evaluate"]["suites"]["hard"] = {"source": "hard.jsonl", "adversarial": True}
    factory.configure()
    decision = factory.gated(0.9)
    assert not [check for check in decision["checks"] if (check["suite"], check["against"]) == ("hard", "champion v1")]
    assert any(check["name"] == "hard against chance" for check in decision["checks"])
    assert "The champion v1 is no reference on hard, so the base and chance are the bar there." in decision["notes"]


def sections(kind):
    yield kind
    for field in kind.model_fields.values():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from sections(field.annotation)


@pytest.mark.parametrize("kind", [*sections(Policy), SuitePolicy, SlicePolicy])
def test_every_limit_of_the_policy_declares_which_way_is_stricter(kind):
    assert not list(looser_fields(kind(), kind()))


def test_a_new_limit_is_part_of_the_bar_by_its_declaration_alone():
    class Declared(Policy):
        max_length: Annotated[int, Stricter.LOWER] = 10

    class Undeclared(Policy):
        max_length: int = 10

    assert list(looser_fields(Declared(max_length=11), Declared())) == ["max_length is 11, not 10"]
    assert not list(looser_fields(Declared(max_length=9), Declared()))
    with pytest.raises(TypeError, match="max_length"):
        list(looser_fields(Undeclared(), Undeclared()))


def test_each_anchor_of_a_suite_has_a_metric_of_its_own():
    values = {"anchor v1": 0.7, "anchor v2": 0.8, "champion v3": 0.9}
    line = ScoreLine(suite="s", modality=None, method="judging", metric="accuracy", items=1, values=values)
    metrics = Decision(decision="pass", summary="", checks=[], scores=[line], policy="").metrics
    assert [metrics[f"s/judging/{name}/accuracy"] for name in ("anchor-v1", "anchor-v2", "champion")] == [0.7, 0.8, 0.9]


def test_only_the_demos_policy_lifts_a_limit_and_only_that_on_printed_text():
    lifted = {name: load_policy(name).tricks.lifted for name in ("default", "laptop", "laptop-strict")}
    assert lifted == {"default": [], "laptop": [], "laptop-strict": ["tricks.max_shown_printed_cost"]}
