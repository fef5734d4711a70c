"""The gate in a pipeline: references, further looks, and the checks that need to know what a suite is."""

import json
from pathlib import Path

import pytest

from tests.support.commands import cli, read_lines, write_lines
from tests.support.judges import SimulatedJudge
from tests.support.judgments import failures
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


def test_small_losses_cannot_add_up(factory):
    factory.configure(evaluate=suite(400))
    factory.champion(1.0)
    factory.champion(0.9)
    assert list(failures(factory.gated(0.8))) == ["text against release v1"]


def test_a_release_that_was_rolled_back_is_no_reference(factory):
    factory.champion(0.9)
    factory.champion(1.0)
    cli("rollback")
    assert {check["against"] for check in factory.gated()["checks"]} == {"champion v1", None}


def test_an_inconclusive_look_draws_more_judgments_and_a_clear_one_does_not(factory):
    def drawn():
        return [len(read_lines(f"build/evaluate/{name}.jsonl")) / 40 for name in ("candidate", "v1")]

    factory.configure(judge={"decoding": {"temperature": 0.6}})
    factory.champion(0.9)
    assert factory.gated(1.0)["decision"] == "pass" and drawn() == [2, 8]
    decision = factory.gated(0.76)
    assert (
        drawn() == [8, 8] and "more items would settle it" in failures(decision)["text against champion v1"]["reason"]
    )


def test_the_champion_is_measured_again_only_under_a_new_protocol(factory):
    def calls():
        before = SimulatedJudge.calls
        assert factory.gated()["decision"] == "pass"
        return SimulatedJudge.calls - before

    factory.champion()
    assert calls() == 80
    factory.configure(judge={"decoding": {"temperature": 0, "max_new_tokens": 99}})
    assert calls() == 3 * 80


def test_a_modality_that_was_not_probed_blocks_unless_waived(factory):
    Path("base/config.json").write_text(json.dumps({"accuracy": 0.5, "seed": 0, "audio_config": {}}))
    assert list(failures(factory.gated())) == ["audio coverage"]
    factory.configure(gate={"policy": str(write_lines("mine.yaml", [{"margin": 0.15, "waive": ["audio"]}]))})
    decision = factory.gated()
    assert (decision["decision"], decision["waived"]) == ("pass", ["audio"])


def test_a_registry_error_is_not_taken_for_no_champion(factory, monkeypatch):
    factory.gated()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    assert "MLflow at http://127.0.0.1" in cli("evaluate", "--for-gate", code=1).err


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
