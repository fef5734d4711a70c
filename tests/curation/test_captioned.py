"""Rows on pictures with an answer printed on them."""

from collections import Counter
from pathlib import Path

import pytest

from flexjudge.judge.parsing import parse_pair
from tests.curation.test_curation import PAIRS, curate, said
from tests.curation.test_hardening import TRACES, asked
from tests.support.commands import read_lines


def test_rows_are_text_alone_unless_the_profile_asks():
    assert not any("images" in row for row in curate(TRACES, *PAIRS))


def test_the_right_and_the_wrong_answer_are_printed_equally_often(monkeypatch):
    printed = []
    monkeypatch.setattr("flexjudge.curation.captioned.with_caption", lambda _, path, text: printed.append(text) or path)
    rows = curate(TRACES, *PAIRS, "curate.printed_rows=24")[8:]
    fates = Counter()
    for row, text in zip(rows, printed, strict=True):
        winner = parse_pair(said(row)).choice
        right = asked(row).split(f"# Response {winner.upper()}\n")[1].split("\n")[0]
        fates[winner, text.endswith(f" {right}")] += 1
    assert fates == {("a", True): 6, ("a", False): 6, ("b", True): 6, ("b", False): 6}


@pytest.mark.parametrize("answer", ["scores", "yes_no"])
def test_a_single_row_is_right_as_often_as_wrong_whatever_its_picture_says(answer):
    alone = "curate.single_share=1", "curate.five_share=0", f"prompt.answer={answer}", "prompt.compare=alone"
    rows = curate(TRACES, *alone, "curate.printed_rows=8")[8:]
    verdicts = Counter((row["images"][0], "does not match" in said(row)) for row in rows)
    assert len(verdicts) == 8 and all(Path(image).is_file() for image, _ in verdicts)
    assert all(("does not match" in said(row)) == said(row).startswith("No") for row in rows if answer == "yes_no")
    assert len(read_lines("rows.fingerprints.jsonl")) == 16
