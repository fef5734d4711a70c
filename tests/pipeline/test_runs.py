"""`flexjudge runs`, on this machine and on a cluster."""

from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from flexjudge.pipeline import outcome
from flexjudge.pipeline.outcome import Reached
from flexjudge.pipeline.runs import on_record
from tests.support.commands import cli
from tests.support.here import here
from tests.support.kfp import kubeflow_running


@contextmanager
def running(name, promotes=False):
    with on_record(here(), "retrain", promotes, here().home / "logs" / f"{name}.log"):
        yield replace(here(), kfp_run=name)


def listed(*words, code=0):
    runs = cli("runs", "--json", *words, code=code).json["runs"]
    return [(run["id"], run["outcome"], run["version"], run["decision"] or run["detail"]) for run in runs]


def test_with_no_runs_nothing_is_made():
    assert "No runs" in cli("runs").out and not any(Path().iterdir())


def test_this_machines_runs_are_listed_with_those_under_way_first():
    with running("slow"):
        started = 'flexjudge-event {"stage": "%s", "kind": "start"}\n'
        Path(".flexjudge/logs/slow.log").write_text(started % "curate" + started % "train" + started[:30])
        with running("good") as run:
            outcome.record(run, "register", Reached(version=1, decision="pass"))
        with running("bad") as run:
            outcome.record(run, "register", Reached(version=2, decision="regressed"))
        with running("failed") as run:
            outcome.record_failure(run, "curate", "Too few [rows].")
        with suppress(KeyboardInterrupt), running("interrupted", promotes=True) as run:
            outcome.record(run, "register", Reached(version=3, decision="pass"))
            raise KeyboardInterrupt
        expected = [
            ("slow", "running", None, "at train"),
            ("interrupted", "stopped", 3, None),
            ("failed", "crashed", None, "curate failed: Too few [rows]."),
            ("bad", "blocked", 2, "regressed"),
            ("good", "succeeded", 1, None),
        ]
        assert listed() == expected and listed("--last=1") == expected[:2]
        shown = cli("runs").out
        assert "blocked, regressed" in shown and "[rows]" in shown and str(here().home / "logs/bad.log") in shown
    Path(".flexjudge/pipelines/runs/good.json").write_text("{")
    assert [run[:2] for run in listed()[-2:]] == [("bad", "blocked"), ("slow", "crashed")]


@pytest.mark.parametrize("multi_user", [True, False])
def test_a_clusters_runs_are_listed_however_long_ago_one_under_way_started(monkeypatch, multi_user):
    with kubeflow_running(monkeypatch, multi_user) as kubeflow:
        assert listed() == [] and kubeflow.kept["experiments"] == []
        other, ours = (kubeflow.add("experiments", display_name=name).experiment_id for name in ("other", "flexjudge"))

        def add(day, *states, experiment=ours):
            fields = {"created_at": datetime(2020, 1, day, tzinfo=UTC), "experiment_id": experiment}
            history = [{"state": state} for state in states]
            run = kubeflow.add("runs", display_name="retrain", state=states[-1], state_history=history, **fields)
            return replace(here(), kfp_run=run.run_id)

        add(1, "RUNNING")
        add(2, "SUCCEEDED")
        outcome.record(add(3, "SUCCEEDED"), "register", Reached(version=4, decision="pass"))
        outcome.record(add(4, "FAILED"), "register", Reached(version=5, decision="inconclusive"))
        # It was cancelled, and then retried.
        outcome.record_failure(add(5, "CANCELING", "FAILED", "RUNNING", "FAILED"), "train", "No memory.")
        waiting = add(6, "SUCCEEDED")
        outcome.record(waiting, "register", Reached(version=6, decision="pass"))
        outcome.record(waiting, "promote", Reached(version=4, awaits="Ask risk."))
        add(7, "RUNNING", "CANCELING", "FAILED")
        add(8, "PENDING")
        add(9, "RUNNING", experiment=other)
        assert [run[1:] for run in listed("--last=5")] == [
            ("pending", None, None),
            ("running", None, None),
            ("stopped", None, None),
            ("unapproved", 6, "Ask risk."),
            ("crashed", None, "train failed: No memory."),
            ("blocked", 5, "inconclusive"),
            ("succeeded", 4, None),
        ]
        assert f"{kubeflow.url}/#/runs/details/{waiting.kfp_run}" in cli("runs").out


def test_where_kfp_refuses_the_runs_of_this_machine_are_still_listed(monkeypatch):
    with kubeflow_running(monkeypatch) as kubeflow, running("own"):
        kubeflow.token = "another"
        assert listed(code=1) == [("own", "running", None, None)]
