"""Judging through an endpoint that fails or is slow."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from flexjudge import Judge
from flexjudge.integrations import trl_reward
from flexjudge.judge.parsing import parse_pair
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, merit, text_of


def test_an_outage_leaves_the_results_so_far_beside_the_output(monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_CONCURRENCY", "1")
    write_lines("p.jsonl", ({"question": f"Q{n}", "response_a": "worth 8", "response_b": "worth 2"} for n in range(9)))
    with endpoint(lambda request: (401, {}) if "Q6" in text_of(request) else merit(request)) as url:
        assert "out.unfinished.jsonl" in cli("judge", url, "--file=p.jsonl", "--out=out.jsonl", code=1).err
    assert [row["verdict"] for row in read_lines("out.unfinished.jsonl")] == ["a"] * 6


def test_a_slow_request_holds_up_no_other_thread_of_a_shared_judge():
    arrived, overtaken = threading.Event(), threading.Event()

    def reply(request):
        if "Slow" in text_of(request):
            arrived.set()
            return merit(request) if overtaken.wait(20) else completion("Never overtaken.")
        return merit(request)

    with endpoint(reply) as url, ThreadPoolExecutor() as pool:
        judge = Judge.load(f"{url}#judge")
        slow = pool.submit(judge.score, "Slow", "worth 3")
        assert arrived.wait(20) and judge.score("Quick", "worth 7").score == 7
        overtaken.set()
        assert slow.result().score == 3


def test_a_reward_is_given_for_a_picture_with_no_words_and_for_a_call_of_a_tool():
    from PIL import Image

    prompt = [{"role": "user", "content": [{"type": "image", "image": Image.new("RGB", (16, 16))}]}]
    call = [{"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "worth 6"}}]}]
    with endpoint(merit) as url:
        assert trl_reward(f"{url}#judge")(prompts=[prompt], completions=[call])[0] > 0


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("Response A is better formatted, but Response B is the correct one.", None),
        ("Answer 1 is better in style, while Answer 2 is more accurate and wins overall.", None),
        ("Answer 2 is better than Answer 1, although Answer 2 is longer.", "b"),
    ],
)
def test_a_sentence_that_turns_to_the_other_response_gives_no_verdict(reply, choice):
    verdict = parse_pair(reply, "sentence")
    assert (verdict and verdict.choice) == choice
