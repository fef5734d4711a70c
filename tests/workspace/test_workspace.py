"""Interruptions, runs side by side, and disk space."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from flexjudge.registry.versions import Registry
from tests.support.commands import cli, write_lines
from tests.support.here import here
from tests.support.services import eventually, running
from tests.support.tiny import install
from tests.support.traces import trace

RUN = sys.executable, "-m", "flexjudge", "run"


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_two_runs_side_by_side_then_make_one_version(tiny, embedded):
    install(tiny)
    # A process that was started in the background passes on that SIGINT is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with running(RUN, Path()) as process:
        eventually(lambda: list(Path(".flexjudge/training").glob("*.lock")))
        tasks = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and len(tasks) >= 2
        eventually(lambda: all(not task.is_running() or task.status() == psutil.STATUS_ZOMBIE for task in tasks), 10)
    assert "Traceback" not in next(Path().glob("python*.log")).read_text()

    runs = [subprocess.Popen(RUN, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for _ in range(2)]
    for run in runs:
        shown = run.communicate(timeout=500)[0]
        assert run.returncode == 0 and "16 text-only rows" in shown and "v1 is registered" in shown, shown
    assert len(cli("models", "--json").json["versions"]) == 1 and cli("audit", "v1", "--json").json["ok"]


STAGES = "distill", "curate", "evaluate --for-gate", "gate --evidence=build/evaluate --out=build/gate", "register"


@pytest.mark.slow
def test_a_full_disk_at_any_write_leaves_nothing_half_written(embedded, factory, monkeypatch):
    factory.gated()
    outputs = {path: path.read_bytes() for path in Path("build").rglob("*") if path.is_file()}
    for words in map(str.split, STAGES):
        for room in range(100):
            writes = iter(range(room))

            def fsync(_, writes=writes):
                if next(writes, None) is None:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", fsync)
                result = cli(*words, code=None)
            assert {path: path.read_bytes() for path in Path("build").rglob("*") if path.is_file()} == outputs
            if result.code == 0:
                break
            assert result.code == 1 and "No space left" in result.err and not Registry(here(), factory.name).versions()
        assert room > 0
    assert cli("audit", "v1", "--json").json["ok"] and not list(Path().rglob("*.partial"))


@pytest.mark.parametrize(
    "words",
    [
        "judge rules --file=mine.jsonl",
        "evaluate rules --suite=mine.jsonl",
        "evaluate mine.jsonl --suite=generated:scenes",
        "distill --set=distill.prompts.source=mine.jsonl",
        "curate --traces=mine.jsonl",
    ],
)
def test_an_output_never_replaces_an_input(words):
    before = write_lines("mine.jsonl", [trace(0)]).read_bytes()
    assert "also an input" in cli(*words.split(), "--out=mine.jsonl", code=2).err
    assert Path("mine.jsonl").read_bytes() == before


def test_clean_leaves_a_home_alone_that_held_other_files(monkeypatch):
    write_lines("logs/mine.jsonl", [])
    monkeypatch.setenv("FLEXJUDGE_HOME", ".")
    assert "nothing is removed" in cli("disk", "--clean", code=5).err and Path("logs/mine.jsonl").exists()
