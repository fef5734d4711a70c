"""What the webhook hears. The exit handler goes by the run's own records, since KFP's state is often stale."""

import json
from types import SimpleNamespace

import pytest

from flexjudge.errors import ServiceError
from flexjudge.pipeline.outcome import Reached, finish, record
from flexjudge.pipeline.variables import NAMESPACE, WORKFLOW
from flexjudge.release.followers.kserve import cluster
from tests.support.endpoint import http_server
from tests.support.here import here


@pytest.fixture
def heard(monkeypatch):
    posts, closed = [], []
    monkeypatch.setenv("FLEXJUDGE_KFP_RUN", "run-1")
    monkeypatch.setattr("flexjudge.release.followers.mlflow.runs.close_runs", lambda _, run: closed.append(run))

    def after_finish(promotes):
        finish(here(), promotes)
        (post,) = posts
        assert closed == (["run-1"] if post["outcome"] in ("crashed", "stopped") else [])
        return post["state"], post["outcome"], post["decision"]

    with http_server(lambda _, body: posts.append(json.loads(body)) or (200, {})) as url:
        monkeypatch.setenv("FLEXJUDGE_WEBHOOK", url)
        yield after_finish


@pytest.mark.parametrize(
    ("steps", "promotes", "expected"),
    [
        ({"register": "pass"}, False, ("SUCCEEDED", "succeeded", "pass")),
        ({"register": "pass", "promote": None}, True, ("SUCCEEDED", "succeeded", "pass")),
        ({"register": None}, False, ("SUCCEEDED", "succeeded", None)),
        ({"register": "regressed"}, True, ("FAILED", "blocked", "regressed")),
        ({"register": "inconclusive"}, False, ("FAILED", "blocked", "inconclusive")),
        ({"register": "pass"}, True, ("FAILED", "crashed", "pass")),
        ({}, False, ("FAILED", "crashed", None)),
    ],
)
def test_the_outcome_follows_from_the_steps_that_were_reached(heard, steps, promotes, expected):
    for step, decision in steps.items():
        record(here(), step, Reached(version=1, decision=decision))
    assert heard(promotes) == expected


@pytest.mark.parametrize(
    ("status", "spec", "expected"),
    [
        (200, {"activeDeadlineSeconds": 0}, "stopped"),
        (200, {"shutdown": "Stop"}, "stopped"),
        (200, {"activeDeadlineSeconds": 3600}, "crashed"),
        (200, {}, "crashed"),
        (403, {"activeDeadlineSeconds": 0}, "crashed"),
    ],
)
def test_a_run_is_posted_as_stopped_where_its_workflow_shows_that_it_was_cancelled(
    heard, monkeypatch, status, spec, expected
):
    def get(path):
        assert path == "/apis/argoproj.io/v1alpha1/namespaces/team/workflows/retrain-x"
        if status == 403:
            raise ServiceError("Forbidden")
        return {"spec": spec}

    monkeypatch.setattr(cluster, "Cluster", lambda _: SimpleNamespace(get=get))
    monkeypatch.setenv(WORKFLOW, "retrain-x")
    monkeypatch.setenv(NAMESPACE, "team")
    assert heard(False) == ("FAILED", expected, None)


def test_a_version_that_waits_for_approval_is_neither_a_success_nor_a_crash(heard):
    record(here(), "register", Reached(version=2, decision="pass"))
    record(here(), "promote", Reached(version=1, awaits="Ask risk."))
    assert heard(True) == ("SUCCEEDED", "unapproved", "pass")


def test_a_version_that_waits_for_labels_is_not_called_blocked(heard):
    record(here(), "register", Reached(version=2, decision="inconclusive", wants_labels=True))
    assert heard(True) == ("FAILED", "unlabelled", "inconclusive")


def test_a_store_that_cannot_be_opened_does_not_silence_the_webhook(heard, monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_STORE", "gs://judges")
    assert heard(False) == ("FAILED", "crashed", None)
