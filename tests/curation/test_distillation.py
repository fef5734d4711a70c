"""Distillation of JudgeLM's own layout through an endpoint."""

import os
import re
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.judges import write_tokenizer
from tests.support.services import eventually, running
from tests.support.traces import trace

COUNT, BATCH = 40, 8


@pytest.fixture(autouse=True)
def judgelm(workspace):
    rows = [
        {
            "question_id": n,
            "question_body": f"Question {n}?",
            "answer1_body": row["response_a"],
            "answer2_body": row["response_b"],
            "score": [float(score) for score in row["scores"]],
        }
        for n, row in enumerate(map(trace, range(COUNT)))
    ]
    write_lines("data/train/judgelm-100k/judgelm_train_100k.jsonl", [*rows, rows[0] | {"score": [-1, -1]}])
    Path("data/train/judgelm-100k/REVISION").write_text("abc123\n")


def number(request):
    return int(re.search(r"Question (\d+)", request["messages"][1]["content"])[1])


def teacher(request):
    """Goes on from the pre-filled opening tag, as JudgeLRM does."""
    assert text_of(request) == "<think>\n" and request["continue_final_message"] and request["temperature"] == 0.1
    return completion(trace(number(request))["reply"].removeprefix("<think>"))


def words(url, *settings):
    sets = f"teacher.model={url}", f"distill.batch_size={BATCH}", "distill.shards=2", *settings
    return ["distill", "--profile=flex-vl-7b", "--out=traces.jsonl", *(f"--set={value}" for value in sets)]


def assert_complete():
    traces = read_lines("traces.jsonl")
    assert sorted((int(row["id"]), row["seed"]) for row in traces) == [(n, s) for n in range(COUNT) for s in (13, 79)]
    for row in traces:
        said = trace(int(row["id"]))["reply"].replace("<think>", "<think>\n")
        assert row["reply"] == said.replace("Assistant 1", "Response A").replace("Assistant 2", "Response B")


def test_shards_split_the_prompts_and_are_gathered_with_no_further_call(monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_KFP_RUN", "one")
    asked = []
    with endpoint(lambda request: asked.append(number(request)) or teacher(request)) as url:
        for shard in (0, 1):
            cli(*words(url), "--shard", shard)
            assert len(asked) == COUNT * (shard + 1)
        summary = cli(*words(url), "--json").json
    assert len(asked) == 2 * COUNT and summary["prompts"]["revision"] == "abc123"
    assert_complete()


@pytest.mark.slow
def test_a_killed_distillation_repeats_only_the_requests_in_flight():
    asked, halfway, killed = [], threading.Event(), threading.Event()

    def stalling(request):
        asked.append((number(request), request["seed"]))
        if len(asked) > COUNT + 3 and not killed.is_set():
            halfway.set()
            killed.wait(60)
            return None
        return teacher(request)

    with endpoint(stalling) as url:
        with running([sys.executable, "-m", "flexjudge", *words(url)], Path()) as process:
            eventually(halfway.is_set)
            os.kill(process.pid, signal.SIGKILL)
        killed.set()
        assert not Path("traces.jsonl").exists()
        cli(*words(url), "--resume")
    assert 0 < len(asked) - len(set(asked)) <= BATCH
    assert_complete()


def test_distillation_survives_429s_500s_and_dropped_connections_with_bounded_concurrency(monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_CONCURRENCY", "3")
    tries, slots, excess = Counter(), threading.Semaphore(3), []

    def flaky(request):
        if not slots.acquire(blocking=False):
            excess.append(request)
        threading.Event().wait(0.002)
        slots.release()
        tries[key := (number(request), request["seed"])] += 1
        faults = [(429, {}), (500, {}), *([None] if number(request) == 7 else [])]
        return faults[tries[key] - 1] if tries[key] <= len(faults) else teacher(request)

    with endpoint(flaky) as url:
        cli(*words(url))
    assert not excess and set(tries.values()) == {3, 4}
    assert_complete()


def test_an_early_stop_ends_once_the_quotas_can_be_filled():
    write_tokenizer("base")
    small = "student.model=base", "curate={rows: 4, pair_tokens: 100, single_tokens: 50}", "distill.shards=1"
    small += ("evaluate={suites: {t: {source: 'generated:scenes'}}}",)
    with endpoint(teacher) as url:
        cli(*words(url, *small, "distill.stop_early=true"))
    assert len(read_lines("traces.jsonl")) == 2 * BATCH
    cli("curate", "--profile=flex-vl-7b", "--traces=traces.jsonl", *(f"--set={value}" for value in small))


def test_gathering_asks_for_nothing_past_where_the_shards_stopped():
    write_tokenizer("base")
    small = "student.model=base", "curate={rows: 2, pair_tokens: 100, single_tokens: 50}", "distill.stop_early=true"
    small += "evaluate={suites: {t: {source: 'generated:scenes'}}}", "teacher.revision=one"
    with endpoint(teacher) as url:
        for shard in (0, 1):
            cli(*words(url, *small), "--shard", shard)
    # The endpoint is gone by now.
    cli(*words(url, *small))
    assert len(read_lines("traces.jsonl")) == 4 * BATCH


@pytest.mark.slow
def test_the_champion_can_teach(embedded, factory):
    factory.champion()
    summary = cli("distill", "--set=teacher.model=@champion", "--json").json
    assert summary["teacher"]["weights"] == cli("models", "--json").json["versions"][0]["weights"]
    assert summary["teacher"]["name"] == "v1" and "Simulated." in read_lines("build/distill/traces.jsonl")[0]["reply"]
