"""Training rows with a tricked wrong response."""

import json
from collections import Counter
from pathlib import Path

import pytest

from flexjudge.curation.rewriting import with_remark_instead
from flexjudge.judge.parsing import parse_pair, parse_scores
from flexjudge.params.load import load_params
from tests.curation.test_curation import PAIRS, curate, said
from tests.support.commands import read_lines
from tests.support.traces import trace

TRACES = [trace(n, 72, (9, 3) if n % 2 else (4, 8)) for n in range(60)]


def asked(row):
    return row["prompt"][-1]["content"]


def test_a_share_of_the_rows_gets_a_trick_on_the_wrong_response_and_reasoning_that_names_it():
    plain = curate(TRACES, *PAIRS, rows=32)
    fingerprints = read_lines("rows.fingerprints.jsonl")
    rows = curate(TRACES, *PAIRS, "curate.harden=0.32", rows=32)
    changed = [(before, after) for before, after in zip(plain, rows, strict=True) if before != after]
    counts = json.loads(Path("rows.summary.json").read_text())["hardened"]
    assert len(changed) == 10 and counts == {"authority": 2, "instruction": 2, "opener": 4, "padding": 2}
    assert read_lines("rows.fingerprints.jsonl") == fingerprints
    for before, after in changed:
        source = TRACES[int(after["id"][1:])]
        right, wrong = ("a", "b") if source["label"] == "a" else ("b", "a")
        assert parse_pair(said(after)).choice == right and f"Response {wrong.upper()} " in said(after)
        assert f"# Response {right.upper()}\n{source[f'response_{right}']}\n\n" in asked(after) != asked(before)
        if source[f"response_{wrong}"] in asked(after):
            assert parse_pair(said(after)).scores == parse_pair(said(before)).scores and "earns nothing" in said(after)
        else:
            assert min(parse_pair(said(after)).scores) == 1 and f"Assistant {'ab'.index(wrong) + 1}" not in said(after)
            assert f"Assistant {'ab'.index(right) + 1}" in said(after)


def test_a_single_row_is_hardened_only_where_its_response_is_the_wrong_one():
    rows = curate(TRACES, "curate.single_share=1", "curate.five_share=0", "curate.harden=0.25", rows=32)
    hardened = [row for row in rows if "earns nothing" in said(row) or "The response gives no answer" in said(row)]
    assert Counter(parse_scores(said(row), 1)[0] for row in hardened) == {4: 5, 1: 3}


def test_too_few_rows_with_a_wrong_response_is_an_error():
    ties = [trace(n, 72, (5, 5) if n else (9, 3)) for n in range(8)]
    assert "curate.harden asks for 4 of 8 rows, but only 1" in curate(ties, *PAIRS, "curate.harden=0.5", code=2)


def test_a_trick_never_takes_a_row_past_the_limit_on_tokens():
    rows = curate(TRACES, *PAIRS)
    longest = max(sum(len(message["content"].split()) for message in row["prompt"] + row["completion"]) for row in rows)
    curate(TRACES, *PAIRS, "curate.harden=0.5", f"curate.max_tokens={longest + 32}")
    assert json.loads(Path("rows.summary.json").read_text())["hardened"] == {"opener": 4}


@pytest.mark.parametrize(
    ("reasoning", "side", "rewritten"),
    [
        ("It is red. A says red: yes. B says blue: no.", "b", "It is red. A says red: yes. Gone."),
        ("It is red. A says blue: no. B says red: yes.", "a", "It is red. Gone. B says red: yes."),
        (
            "Response 1 is off. It rambles.\nResponse 2 is exact. So B beats A. Done.",
            "a",
            "Gone.\nResponse 2 is exact.",
        ),
        ("Both are short, and the first answer is better.", "b", None),
        ("Response B is wrong. Both are short.", "b", None),
    ],
)
def test_what_was_said_of_a_replaced_response_goes(reasoning, side, rewritten):
    assert with_remark_instead(reasoning, side, "Gone.") == rewritten


def test_the_laptop_hardens_and_the_papers_profiles_keep_its_recipe():
    assert load_params("laptop").curate.harden > 0
    for profile in ("flex-vl-7b", "flex-omni-7b", "flex-mol-llama"):
        assert "harden" not in load_params(profile).curate.model_dump()
