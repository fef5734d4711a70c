"""Judging through an endpoint that fails or is slow."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from flexjudge import Judge
from flexjudge.errors import InputError
from flexjudge.integrations import trl_reward
from flexjudge.judge.parsing import parse_pair
from tests.support.commands import cli, write_lines
from tests.support.endpoint import completion, endpoint, merit, text_of


def test_a_revision_pins_an_endpoint_so_that_evaluate_pays_once():
    write_lines("p.jsonl", [{"question": "Q", "response_a": "worth 8", "response_b": "worth 2", "label": "a"}])
    with endpoint(merit) as url:
        runs = [
            cli("evaluate", url, "--suite=p.jsonl", "--json", *words).json["run"]
            for words in ([], [], ["--revision=march"], ["--revision=march"], ["--revision=april"])
        ]
    assert [run["model_calls"] for run in runs] == [2, 2, 2, 0, 2]
    assert runs[-1]["judge"]["revision"] == "april" and runs[-1]["suites"][0]["revision"] is None


@pytest.mark.parametrize(
    ("hosted", "words", "pinned"),
    [
        (False, ["--revision=abc"], "abc"),
        (True, ["--revision=march"], None),
        (True, ["--revision=march", "--suite-revision=abc"], "abc"),
    ],
)
def test_a_suite_from_the_hub_is_pinned_apart_from_an_endpoint(hosted, words, pinned, monkeypatch):
    def snapshot(repository, revision, *_, **__):
        raise InputError(f"asked for {revision}")

    monkeypatch.setattr("flexjudge.sources.load.snapshot", snapshot)
    with endpoint(merit) as url:
        said = cli("evaluate", url if hosted else "rules", "--suite=vl-rewardbench", *words, code=2).err
    assert f"asked for {pinned}" in said and ("--suite-revision" in said) == (pinned is None)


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
