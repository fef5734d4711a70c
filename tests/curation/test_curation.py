"""The selection of training rows."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flexjudge.curation.rewriting import halved, split_first, unnumbered
from flexjudge.judge.parsing import parse_pair, parse_scores
from tests.support.commands import cli, read_lines, write_lines
from tests.support.judges import write_tokenizer
from tests.support.layouts import embedded, png, write
from tests.support.traces import reply, trace

PAIRS = "curate.single_share=0", "curate.five_share=0", "curate.balance=false"


def curate(traces, *settings, rows=8, code=0):
    """The paper's profile, with one token for each word and thresholds to match."""
    write_tokenizer("base")
    small = "student.model=base", f"curate.rows={rows}", "curate.pair_tokens=100", "curate.single_tokens=50"
    sets = [
        word
        for s in (*small, "evaluate={suites: {t: {source: 'generated:scenes'}}}", *settings)
        for word in ("--set", s)
    ]
    files = "--traces", write_lines("traces.jsonl", traces), "--out", "rows.jsonl"
    result = cli("curate", "--profile", "flex-vl-7b", *files, *sets, code=code)
    return read_lines("rows.jsonl") if code == 0 else result.err


def dropped():
    return {row["id"]: row["reason"] for row in read_lines("rows.dropped.jsonl")}


def said(row):
    return row["completion"][0]["content"]


def test_the_papers_selection_has_both_formats_both_scales_and_balanced_winners():
    traces = [trace(n, 60 + n % 7 * 12, (9, 3) if n % 4 else (2, 8)) for n in range(200)]
    rows = curate(traces, rows=40)
    assert Counter((row["format"], row["scale"]) for row in rows) == {
        (f, s): 10 for f in ("pair", "single") for s in (5, 10)
    }
    assert Counter(parse_pair(said(row)).choice for row in rows if row["format"] == "pair") == {"a": 10, "b": 10}
    assert len({row["id"] for row in rows}) == 40 and len(dropped()) == 160
    assert set(rows[0]) == {"id", "prompt", "completion", "format", "scale"}
    for row in rows:
        asked, scores = json.dumps(row["prompt"]), parse_scores(said(row), 1 + (row["format"] == "pair"))
        assert f"from 1 to {row['scale']}" in asked and max(scores) <= row["scale"]
        assert f"a score of {scores[0]:g}." in said(row)
        if row["format"] == "single":
            assert not re.search(r"(?i)assistant|both|Response B", said(row) + asked)
            assert traces[int(row["id"][1:])]["response_b"] not in asked
        else:
            assert f"earns {scores[1]:g}/{row['scale']}." in said(row)

    first = Path("rows.jsonl").read_bytes()
    curate(traces, rows=40)
    assert Path("rows.jsonl").read_bytes() == first


@pytest.mark.parametrize(("pick", "expected"), [("longest", {8, 9}), ("shortest", {0, 1})])
def test_rows_are_picked_by_the_length_of_their_reasoning(pick, expected):
    rows = curate([trace(n, 60 + 12 * n) for n in range(10)], *PAIRS, f"curate.pick={pick}", rows=2)
    assert {int(row["id"][1:]) for row in rows} == expected


def test_each_dropped_trace_has_its_reason():
    long = trace(99, 240)
    flawed = {
        "disagrees with the scores": trace(0, 300, (9, 3), given=(8, 3)),
        "disagrees with the label": trace(1, 300, (9, 3), given=(3, 9)),
        "cut off": trace(2, 300) | {"cut_off": True},
        "unreadable": trace(3) | {"reply": "<think>It gets <answer>9</answer><answer>3</answer>"},
        "looping": trace(4, scores=(9, 3)) | {"reply": reply("It is good. " * 400, "Fine.", (9, 3))},
        "too long": trace(5, 3000),
        "too short": trace(6, 12),
        "near-duplicate": long | {"id": "p7", "question": long["question"].upper(), "reply": trace(99, 200)["reply"]},
        "overlaps mine": trace(8, 300),
        "has media": trace(9, 300) | {"image": "a.png"},
        "score off the scale": trace(10, 300, (0, 5)),
    }
    suite = write_lines("suite.jsonl", [trace(50) | {"question": f"Please: {trace(8)['question']}"}])
    rows = curate(
        [*flawed.values(), trace(99, 100), long, trace(98)], *PAIRS, f"evaluate.suites.mine.source={suite}", rows=2
    )
    assert dropped() == {row["id"]: reason for reason, row in flawed.items()} | {"p99": "another trace of its prompt"}
    assert {said(row) for row in rows} == {long["reply"], trace(98)["reply"]}


def test_too_few_rows_is_an_error_that_shows_the_funnel():
    message = curate([trace(0), trace(1, 12), trace(2, 60, (9, 3), (8, 3))], *PAIRS, rows=3, code=2)
    assert "a gap of 2 pair rows" in message and re.search(r"1  disagrees with the scores\n.*1  too short", message)
    assert not Path("rows.jsonl").exists()


def test_the_teacher_can_be_required_to_agree_in_both_orders():
    def swapped(row, scores):
        sides = {"response_a": row["response_b"], "response_b": row["response_a"], "label": "b", "scores": (3, 9)}
        return row | sides | {"reply": trace(0, given=scores)["reply"]}

    steady, fickle = trace(0, scores=(9, 3)), trace(1, 200, (9, 3))
    traces = [steady, swapped(steady, (3, 9)), fickle, swapped(fickle, (9, 3))]
    assert [row["id"] for row in curate(traces, *PAIRS, rows=1)] == ["p1"]
    assert [row["id"] for row in curate(traces, *PAIRS, "curate.both_orders=true", rows=1)] == ["p0"]


def test_the_unfiltered_and_verdict_first_ablations():
    (row,) = curate(
        [trace(0, 60, (9, 3), (2, 7))], *PAIRS, "curate.agreement=none", "prompt.verdict_first=true", rows=1
    )
    assert said(row).startswith("<answer>2</answer><answer>7</answer><think>") and "Start with" in str(row["prompt"])


@given(st.integers(1, 10), st.integers(1, 10))
def test_halving_never_changes_the_winner(first, second):
    if result := halved(f"Assistant 1 gets {first}/10, and Assistant 2 a score of {second}.", (first, second)):
        text, (a, b) = result
        assert (a > b, a < b) == (first > second, first < second)
        assert text == f"Assistant 1 gets {a}/5, and Assistant 2 a score of {b}."
    else:
        assert abs(first - second) == 1


@pytest.mark.parametrize("text", ["I would say an 8 is fair.", "It gets a score of eight.", "Perhaps 7/10, or better."])
def test_reasoning_with_a_number_that_may_be_a_score_stays_on_its_scale(text):
    assert halved(text, (8, 3)) is None


@pytest.mark.parametrize(
    ("reasoning", "part"),
    [
        (
            "Both answers try. Assistant 1 is clear. It errs once. Assistant 2 is not.",
            "The response is clear. It errs once.",
        ),
        ("1. The first answer is terse.\n2. The second answer is long.", "1. The response is terse."),
        ("Response A is right, unlike response B.", ""),
        ("Assistant 1 is good. It beats the other one.", "The response is good."),
    ],
)
def test_a_single_row_keeps_only_what_is_said_of_the_first_response(reasoning, part):
    assert "".join(split_first(reasoning)) == reasoning and unnumbered(split_first(reasoning)[1]) == part


def test_rlhf_v_rows_are_an_explicit_ablation_and_overlap_vl_rewardbench():
    text = json.dumps({"question": "What color?", "chosen": "red", "rejected": "blue"})
    write("rlhf/RLHF-V-Dataset.parquet", [{"image": embedded("red"), "text": text}])
    row = {
        "id": "RLHF-V-1",
        "query": "Say?",
        "response": ["x", "y"],
        "image": embedded("green"),
        "human_ranking": [0, 1],
    }
    write("vl/test-00000-of-00001.parquet", [row])
    cli("distill", "--set", "distill.prompts={source: rlhf-v, folder: rlhf}", "--out", "rlhf.jsonl")
    traces, short = read_lines("rlhf.jsonl"), (*PAIRS, "curate.pair_tokens=0")
    assert "2  has media" in curate(traces, *short, rows=1, code=2)
    (kept,) = curate(traces, *short, "curate.images=true", rows=1)
    assert Path(kept["images"][0]).read_bytes() == png("red")
    suite = "evaluate.suites.vl={source: vl-rewardbench, folder: vl}"
    assert "2  overlaps vl" in curate(traces, *short, "curate.images=true", suite, rows=1, code=2)
