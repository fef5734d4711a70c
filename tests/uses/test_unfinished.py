"""`judge --file --out` loses no reply that it has paid for."""

import os
import re
import resource
import signal
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from flexjudge.errors import FlexjudgeError
from flexjudge.judge import judging
from flexjudge.judge.asking import open_session
from flexjudge.models.backend import Model
from flexjudge.params.load import load_params
from flexjudge.records.items import Pair, Question
from flexjudge.release.opening import load_judge
from flexjudge.store.workspace import locked
from flexjudge.uses.unfinished import Unfinished
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import endpoint, merit, text_of
from tests.support.here import here
from tests.support.services import eventually, running

PAIRS = [{"question": f"Q{n}", "response_a": "worth 8", "response_b": f"worth {n % 7 + 1}"} for n in range(12)]


class Hosted:
    """Refuses the key from the question `fails_at` on."""

    def __init__(self, url):
        self.words = "judge", url, "--file=p.jsonl", "--out=out.jsonl"
        self.fails_at, self.asked = None, []

    def reply(self, request):
        number = number_of(request)
        if self.fails_at is not None and number >= self.fails_at:
            return 401, {}
        self.asked.append(number)
        return merit(request)

    def run(self, *words, fails_at=None, code=None):
        self.fails_at, self.asked = fails_at, []
        return cli(*self.words, *words, code=int(fails_at is not None) if code is None else code)


def number_of(request):
    return int(re.search(r"Q(\d+)", text_of(request))[1])


@pytest.fixture
def hosted(monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_CONCURRENCY", "1")
    write_lines("p.jsonl", PAIRS)
    with endpoint(lambda request: made.reply(request)) as url:
        made = Hosted(url)
        yield made


def test_a_second_failure_loses_nothing_and_resuming_asks_only_for_the_rest(hosted):
    hosted.run()
    whole = read_lines("out.jsonl")
    said = hosted.run(fails_at=8).err
    assert "first 8 results are in out.unfinished.jsonl" in said and "--resume" in said
    assert "starting afresh" in hosted.run(fails_at=2).err and hosted.asked == [0, 0, 1, 1]
    assert read_lines("out.unfinished.jsonl") == whole[:8] and read_lines("out.jsonl") == whole
    hosted.run("--resume", fails_at=10)
    assert hosted.asked == [8, 8, 9, 9] and read_lines("out.unfinished.jsonl") == whole[:10]
    hosted.run("--resume")
    assert hosted.asked == [10, 10, 11, 11] and read_lines("out.jsonl") == whole
    assert not list(Path().glob("*unfinished*")) and not list(Path(".flexjudge").rglob("replies"))


def test_resuming_uses_no_reply_to_another_prompt(hosted):
    hosted.run(fails_at=11)
    assert "other settings" in hosted.run("--resume", "--set=prompt.answer=choice", code=2).err
    write_lines("p.jsonl", [PAIRS[0] | {"response_b": "worth 9"}, *PAIRS[1:]])
    hosted.run("--resume")
    assert hosted.asked == [0, 0, 11, 11] and read_lines("out.jsonl")[0]["verdict"] == "b"


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_row_that_does_not_fit_leaves_no_half_of_itself():
    judge = open_session(Model("none", open), load_params("laptop").settings)
    with pytest.raises(OSError, match=r"out\.unfinished\.jsonl"), files_limited_to(250):
        Unfinished(Path("out.jsonl"), resume=False).finish(judge, [Question(question="?" * 80)] * 3)
    assert len(read_lines("out.unfinished.jsonl")) == 2


def test_the_replies_of_a_cascades_fallback_are_kept_too(hosted):
    def attempt(resume):
        model, params = load_judge(here(), hosted.words[1], None, ())
        small = open_session(Model("small", open), params.settings)
        small.fallback = large = open_session(model, params.settings)

        def results():
            small.cache.add({"key": ["A reply of the small judge.", False]})
            yield from judging.compare(large, (Pair(id=str(n), **pair) for n, pair in enumerate(PAIRS)))

        return Unfinished(Path("out.jsonl"), resume).finish(small, results())

    hosted.fails_at = 11
    with pytest.raises(FlexjudgeError):
        attempt(resume=False)
    hosted.fails_at, hosted.asked = None, []
    assert len(attempt(resume=True)) == 12 and hosted.asked == [11, 11]


def test_a_full_disk_names_the_place_and_can_be_resumed(hosted):
    with files_limited_to(2000):
        said = hosted.run(code=1).err
    kept = len(read_lines("out.unfinished.jsonl"))
    assert 0 < kept < 12 and re.search("error: (out.unfinished.jsonl|A write failed, most likely under /.*): ", said)
    hosted.run("--resume")
    assert min(hosted.asked, default=12) >= kept and len(read_lines("out.jsonl")) == 12


@pytest.mark.parametrize(
    "out", ["folder.jsonl", "p.jsonl/a/out.jsonl", "gone/out.jsonl", "x" * 300 + ".jsonl", "out.csv"]
)
def test_an_output_that_cannot_be_written_is_refused_before_any_call(hosted, out):
    Path("folder.jsonl").mkdir()
    Path("gone").symlink_to("nowhere")
    assert out.partition("/")[0] in cli(*hosted.words[:-1], "--out", out, code=2).err and not hosted.asked


def test_two_commands_do_not_share_an_output(hosted):
    with locked(Path("out.unfinished.replies/lock")):
        assert "Another command" in hosted.run(code=5).err and not hosted.asked


@pytest.mark.parametrize("words", [["draft", "--sheet=s.csv"], ["best-of"], ["winrate"]])
def test_the_other_commands_that_pay_for_verdicts_resume_too(hosted, words):
    if words != ["winrate"]:
        write_lines("p.jsonl", ({"question": f"Q{n}", "responses": ["worth 1", "worth 2"]} for n in range(12)))
    hosted.words = *words, "p.jsonl", f"--judge={hosted.words[1]}"
    assert "--resume" in hosted.run(fails_at=11).err
    hosted.run("--resume")
    assert hosted.asked == [11, 11] and not list(Path(".flexjudge").rglob("replies/**/*.json"))


@pytest.mark.slow
def test_a_kill_loses_no_reply_that_waited_behind_a_stuck_one():
    write_lines("p.jsonl", PAIRS)
    asked, killed = [], threading.Event()

    def reply(request):
        asked.append(number_of(request))
        if number_of(request) == 3 and not killed.is_set():
            killed.wait(60)
            return None
        return merit(request)

    def replies_on_disk():
        return sum(path.read_text().count("Counted") for path in Path("out.unfinished.replies").rglob("*.json"))

    with endpoint(reply) as url:
        words = "judge", url, "--file=p.jsonl", "--out=out.jsonl"
        with running([sys.executable, "-m", "flexjudge", *words], Path()) as process:
            eventually(lambda: replies_on_disk() == 22 and len(read_lines("out.unfinished.jsonl")) == 3)
            os.kill(process.pid, signal.SIGKILL)
            process.wait()
        killed.set()
        asked.clear()
        cli(*words, "--resume")
    assert asked == [3, 3] and len(read_lines("out.jsonl")) == 12
