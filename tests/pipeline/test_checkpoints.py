"""Weights go to our store, and KFP's artifacts only name them."""

import shutil
from pathlib import Path

import pytest

from flexjudge.errors import ServiceError
from flexjudge.pipeline import checkpoints
from flexjudge.records.layout import losses_of, summary_of
from flexjudge.records.plans import Plan
from flexjudge.store.bundles import Bundle
from tests.support.here import here

PLAN, ROWS, ARTIFACT = Plan(key="train-1"), Path("build/curate/rows.jsonl"), Path("artifact")


@pytest.fixture
def trainings(embedded, factory):
    """Calls of a training that gives the factory's checkpoint."""
    factory.gated()
    made, calls = Path("build/train/checkpoint"), []

    def train(out):
        calls.append(out)
        shutil.copytree(made, out)
        shutil.copy(summary_of(made), summary_of(out))
        losses_of(out).write_text("step,loss\n")

    return calls, lambda: checkpoints.train_and_store(here(), train, PLAN, "", ROWS, ARTIFACT)


def test_an_artifact_has_no_weights_but_leads_to_them(trainings):
    weights = trainings[1]()
    assert sorted(path.name for path in ARTIFACT.iterdir()) == ["checkpoint.loss.csv", "checkpoint.summary.json"]
    assert checkpoints.folder_of(here(), ARTIFACT) == here().home / "store/checkpoints" / weights
    assert not list((here().home / "training").glob("*/*"))


def test_a_pod_that_is_lost_during_the_upload_does_not_train_again(trainings, monkeypatch):
    def fail(*_):
        raise ServiceError("lost")

    calls, run = trainings
    with monkeypatch.context() as patched, pytest.raises(ServiceError):
        patched.setattr(Bundle, "put", fail)
        run()
    assert run() and len(calls) == 1


def test_the_cache_key_changes_only_when_the_weights_are_not_in_the_store(trainings, monkeypatch):
    def state():
        return checkpoints.store_state(here(), [PLAN.key])

    before = state()
    weights = trainings[1]()
    assert state() == before and checkpoints.has_weights(here(), PLAN.key)
    shutil.rmtree(here().home / "store/checkpoints" / weights)
    assert state() != before and not checkpoints.has_weights(here(), PLAN.key)
    lost_once = state()
    shutil.rmtree(here().home / "store/checkpoints" / trainings[1]())
    assert state() not in (before, lost_once)
    monkeypatch.setenv("FLEXJUDGE_STORE", "elsewhere")
    assert state() != before
