"""Replies that give no verdict are counted and named wherever a verdict is shown or used."""

import pytest

from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, merit

PAIRS = [{"question": f"q{n}", "response_a": "worth 9", "response_b": "worth 2", "label": "a"} for n in range(4)]


def cut_short(_):
    return completion("<think>So far</think><answer>9</answer><answer>2</answer>", finish="length")


def test_judge_exits_with_4_when_no_reply_is_readable():
    with endpoint(merit) as url:
        assert "no readable verdict" in cli("judge", url, "-q", "q", "-r", "no number", code=4).err


def test_judge_writes_every_row_of_a_file_and_counts_the_unreadable_ones():
    path = write_lines("pairs.jsonl", [*PAIRS, {"question": "q", "response_a": "x", "response_b": "y"}])
    with endpoint(merit) as url:
        done = cli("judge", url, "--file", path, "--out=out.jsonl", "--json")
    assert [row["verdict"] for row in read_lines("out.jsonl")] == ["a"] * 4 + [None]
    assert done.json["unreadable"] == 1 and "1 of 5 rows are unreadable" in done.err


def test_judge_names_replies_that_were_cut_off():
    with endpoint(cut_short) as url:
        done = cli("judge", url, "--file", write_lines("pairs.jsonl", PAIRS), "--out=out.jsonl", code=4)
    assert "8 cut off" in done.err and "judge.decoding.max_new_tokens" in done.err
    assert [row["cut_off"] for row in read_lines("out.jsonl")] == [2] * 4


def test_evaluate_names_them_and_the_setting():
    with endpoint(cut_short) as url:
        shown = cli("evaluate", url, "--suite", write_lines("pairs.jsonl", PAIRS)).out
    assert "8 cut off" in shown and "judge.decoding.max_new_tokens" in shown


@pytest.mark.parametrize(("method", "replies", "each"), [("knockout", 24, 3), ("pointwise", 16, 4)])
def test_best_of_marks_choices_without_a_verdict_and_claims_no_gain(method, replies, each):
    rows = [{"question": f"q{n}", "responses": list("wxyz"), "answer": "x"} for n in range(4)]
    with endpoint(cut_short) as url:
        shown = cli("best-of", write_lines("c.jsonl", rows), f"--judge={url}", f"--method={method}").out
    assert f"{replies} cut off" in shown and "judge.decoding.max_new_tokens" in shown and " to " not in shown
    assert [row["missing_verdicts"] for row in read_lines("build/best-of/chosen.jsonl")] == [each] * 4


def test_judge_names_the_cause_of_a_reply_that_never_came():
    with endpoint(lambda _: completion(None, finish="content_filter")) as url:
        assert "2 filtered" in cli("judge", url, "-q", "q", "-r", "x", "-r", "y", code=4).err
