"""The gate in a pipeline: references, further looks, and the checks that need to know what a suite is."""

import json
from itertools import permutations
from pathlib import Path

import pytest

from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Reply
from flexjudge.params.load import load_params
from flexjudge.params.stages import ReleaseStage
from flexjudge.release.promotion import Promotion, Releaser
from tests.support.commands import cli, read_lines, write_lines
from tests.support.here import here
from tests.support.judges import SimulatedJudge, graded
from tests.support.judgments import failures, on_both_figures
from tests.support.services import free_port

pytestmark = pytest.mark.usefixtures("embedded")


def suite(limit, **more):
    return {"suites": {"text": {"source": "generated:scenes", "limit": limit, "seed": 1, **more}}, "batch_size": 1000}


def test_a_judge_at_chance_is_blocked_although_it_is_no_worse_than_the_base(factory):
    factory.configure(evaluate=suite(400))
    blocked = failures(factory.gated(0.5))
    assert list(blocked) == ["text against chance"] and "at chance" in blocked["text against chance"]["reason"]
    factory.configure(evaluate=suite(400, adversarial=True))
    assert factory.gated(0.5)["decision"] == "pass"


@pytest.mark.slow
def test_small_losses_cannot_add_up(factory):
    factory.examine(graded(400), policy="laptop")
    factory.champion(1.0)
    factory.champion(0.9)
    assert list(failures(factory.gated(0.8))) == on_both_figures("text against anchor v1")


@pytest.mark.slow
def test_a_release_that_was_rolled_back_is_no_reference(factory):
    factory.champion(0.9)
    factory.champion(1.0)
    cli("rollback")
    assert {check["against"] for check in factory.gated()["checks"]} == {"champion v1", None}


def test_an_inconclusive_look_draws_more_judgments_and_a_clear_one_does_not(factory):
    def drawn():
        files = [read_lines(f"build/evaluate/{name}.jsonl") for name in ("candidate", "v1")]
        return [sum(row["suite"] == "text" for row in rows) / 40 for rows in files]

    factory.examine([row | {"question": f"Item {n}?"} for n, row in enumerate(graded(40))], policy="laptop")
    factory.configure(judge={"decoding": {"temperature": 0.6}})
    factory.champion(0.9)
    assert factory.gated(1.0)["decision"] == "pass" and drawn() == [2, 8]
    decision = factory.gated(0.76)
    assert (
        drawn() == [8, 8] and "more items would settle it" in failures(decision)["text against champion v1"]["reason"]
    )


def test_the_champion_is_not_measured_again_when_the_candidates_settings_change(factory):
    def calls():
        before = SimulatedJudge.calls
        assert factory.gated()["decision"] == "pass"
        return SimulatedJudge.calls - before

    factory.champion()
    plain, tricked, of_other_tasks = 80, 24, 2 * 48
    own = calls()
    # Greedy replies to equal prompts are made once.
    assert plain + tricked < own <= plain + tricked + of_other_tasks
    factory.configure(judge={"decoding": {"temperature": 0, "max_new_tokens": 99}})
    assert calls() == own + plain


def test_a_modality_that_was_not_probed_blocks_unless_waived(factory):
    Path("base/config.json").write_text(json.dumps({"accuracy": 0.5, "seed": 0, "audio_config": {}}))
    assert list(failures(factory.gated())) == ["audio coverage"]
    factory.configure(gate={"policy": str(write_lines("mine.yaml", [{"margin": 0.15, "waive": ["audio"]}]))})
    decision = factory.gated()
    assert (decision["decision"], decision["waived"]) == ("pass", ["audio"])


def test_an_mlflow_that_is_down_is_not_taken_for_no_champion(factory, monkeypatch):
    factory.champion()
    factory.gated()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    done = cli("evaluate", "--for-gate", "--json")
    assert "MLflow at http://127.0.0.1" in done.err and done.json["champion"]["version"] == 1


def test_another_store_is_not_taken_for_no_champion(factory, monkeypatch):
    factory.champion()
    monkeypatch.setenv("FLEXJUDGE_STORE", "elsewhere")
    assert "names another store" in cli("evaluate", "--for-gate", code=5).err


def test_items_missing_from_every_file_are_noticed(factory):
    factory.gated()
    for name in ("candidate", "base"):
        write_lines(f"build/evaluate/{name}.jsonl", read_lines(f"build/evaluate/{name}.jsonl")[2:])
    assert "judged 39 of its 40 items" in cli("gate", "--evidence", "build/evaluate", code=4).out
    assert "does not follow from" in cli("register", code=5).err


@pytest.mark.slow
def test_leaving_a_suite_out_is_no_way_past_the_gate(factory):
    text = {"source": "generated:scenes", "limit": 40}
    factory.configure(evaluate={"suites": {"a": text | {"seed": 1}, "b": text | {"seed": 2}}})
    factory.champion()
    assert "cannot be left out" in cli("gate", factory.version(), "--set=evaluate.suites.b=null", code=5).err
    assert "was trained on the item" in cli("gate", "v2", "--set=evaluate.suites.b.seed=0", code=5).err
    factory.configure(evaluate={"suites": {"a": text | {"seed": 1}}})
    assert "it was not gated on b" in cli("promote", factory.version(), code=5).err
    assert "overridden" in cli("promote", "v3", "--override=b is retired").out


def test_probes_alone_do_not_pass_a_judge(factory, monkeypatch):
    monkeypatch.setattr(SimulatedJudge, "log_probabilities", lambda _, asked: [[0, -1]] * len(asked), raising=False)
    factory.champion()
    factory.configure(evaluate={"probes": {"p": {"source": "generated:scenes", "limit": 40, "seed": 1}}})
    assert "judging coverage" in failures(factory.gated())


def test_new_settings_do_not_silence_the_champion(factory):
    factory.champion(tokens=40)
    factory.configure(judge={"decoding": {"temperature": 0, "max_new_tokens": 20}})
    assert "text against champion v1" in failures(factory.gated(0.7))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "skilled"), [(kind, skilled) for kind in ("score", "ranking") for skilled in (1, 0)])
def test_scores_and_rankings_are_held_against_chance_where_the_base_is_unreadable(factory, monkeypatch, kind, skilled):
    def reply(self, request):
        values = [response.text for response in request.item.shown_responses(request.order)]
        given = (
            values if skilled else [str(1 + (request.seed % 9 if kind == "score" else n)) for n in range(len(values))]
        )
        return Reply(write_reply("So.", *given) if self._config["seed"] else "?", tokens=())

    monkeypatch.setattr(SimulatedJudge, "_reply", reply)
    rated = [{"response": str(1 + n % 9), "label": 1 + n % 9} for n in range(60)]
    ranked = [
        {"responses": [str(9 - order.index(x)) for x in "abc"], "label": "".join(order)}
        for order in permutations("abc")
    ]
    rows = [row | {"question": f"q{n}"} for n, row in enumerate(rated if kind == "score" else ranked * 10)]
    factory.configure(evaluate={"suites": {"s": {"source": str(write_lines("s.jsonl", rows)), "scale": [1, 10]}}})
    assert list(failures(factory.gated())) == ([] if skilled else ["s against chance"])


@pytest.mark.slow
def test_a_pipeline_never_releases_a_version_twice(factory):
    factory.champion()
    factory.champion()
    cli("rollback")
    assert (
        Releaser(here(), ReleaseStage.of(load_params("laptop"))).promote(Promotion(model="v2", automatic=True)).champion
        == 1
    )
