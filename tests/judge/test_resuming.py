"""An endpoint is not a model: its replies are reused within one run, under a revision, or when the user asks."""

import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, text_of

PAIR = {"response_a": "right", "response_b": "wrong", "label": "a"}


class Host:
    """A URL behind which the model can be replaced, and whose key can expire."""

    def __init__(self):
        self.calls, self.fails_from, self.is_right, self.name = 0, None, True, "judge"

    def __call__(self, request):
        text = text_of(request)
        if self.fails_from is not None and int(text.split("Question ")[1][:2]) >= self.fails_from:
            return 401, {"error": {"message": "The key has expired."}}
        self.calls += 1
        first = (text.index("right") < text.index("wrong")) == self.is_right
        return completion(f"<think>So.</think><answer>{'AB'[not first]}</answer>", model=self.name)

    def evaluate(self, *words, code=0):
        return self._counted("evaluate", self.url, "--suite=items.jsonl", "--set=prompt.style=brief", *words, code=code)

    def distill(self, *words, code=0):
        sets = f"teacher.model={self.url}", "distill.prompts.source=items.jsonl", "distill.shards=2"
        return self._counted("distill", *(f"--set={value}" for value in sets), *words, code=code)

    def _counted(self, *words, code):
        self.calls = 0
        return cli(*words, "--json", code=code).json

    @contextmanager
    def failing(self, item):
        self.fails_from = item
        yield
        self.fails_from = None


@pytest.fixture
def host(workspace):
    write_lines("items.jsonl", [PAIR | {"question": f"Question {n:02}?"} for n in range(10)])
    host = Host()
    with endpoint(host) as host.url:
        yield host


def stored():
    return list(Path(".flexjudge/store/replies").rglob("*.json"))


def test_a_new_model_behind_the_url_gets_no_credit_for_the_old_ones_replies(host):
    with host.failing(8):
        host.evaluate(code=1)
    host.is_right = False
    assert host.evaluate()["suites"]["items"]["accuracy"] == 0 and not stored()


def test_an_interrupted_run_says_how_to_resume_and_loses_nothing(host):
    with host.failing(8):
        said = host.evaluate(code=1)["error"]
    assert "The key has expired" in said and "16 replies" in said and "--resume" in said
    assert host.evaluate("--resume")["suites"]["items"]["accuracy"] == 1 and host.calls == 4
    host.evaluate("--resume")
    assert host.calls == 20


def test_replies_in_flight_when_a_run_fails_are_kept(workspace):
    write_lines("items.jsonl", [PAIR | {"question": name} for name in ("slow", "denied")])
    with endpoint(lambda r: (401, {}) if "denied" in text_of(r) else time.sleep(0.3) or completion("")) as url:
        assert "Its 2 replies" in cli("evaluate", url, "--suite=items.jsonl", code=1).err


def test_resuming_goes_on_from_the_latest_run_alone(host):
    with host.failing(8):
        host.evaluate(code=1)
    host.is_right = False
    with host.failing(2):
        host.evaluate(code=1)
    assert host.evaluate("--resume")["suites"]["items"]["accuracy"] == 0 and host.calls == 16


def test_a_fresh_start_that_gets_no_reply_discards_none(host):
    with host.failing(8):
        host.evaluate(code=1)
    with host.failing(0):
        host.evaluate(code=1)
    host.evaluate("--resume")
    assert host.calls == 4


def test_resuming_under_another_served_name_is_an_error(host):
    with host.failing(8):
        host.evaluate(code=1)
    host.name = "newer"
    assert "without --resume" in host.evaluate("--resume", code=1)["error"]


def test_a_revision_keeps_replies_for_good(host):
    calls = []
    for revision in ("one", "one", "two"):
        served = host.distill(f"--set=teacher.revision={revision}")["usage"]["served_model"]
        calls.append((host.calls, served))
    assert calls == [(20, "judge"), (0, "judge"), (20, "judge")]


@pytest.mark.parametrize(("gathered_in", "calls"), [("first", 0), ("second", 20), ("", 20)])
def test_shards_serve_their_own_pipeline_run_alone(host, monkeypatch, gathered_in, calls):
    monkeypatch.setenv("FLEXJUDGE_KFP_RUN", "first")
    for shard in (0, 1, 1):
        host.distill("--shard", shard)
    assert host.calls == 0
    monkeypatch.setenv("FLEXJUDGE_KFP_RUN", gathered_in)
    host.distill()
    assert host.calls == calls and not stored()


def test_shards_started_by_hand_ask_afresh_and_are_gathered_with_resume(host):
    host.distill("--shard", 0)
    host.is_right = False
    for shard in (0, 1):
        host.distill("--shard", shard)
        assert host.calls == 10
    host.distill("--resume")
    traces = read_lines("build/distill/traces.jsonl")
    assert host.calls == 0 and not any(f"<answer>{row['label'].upper()}" in row["reply"] for row in traces)
