"""Preference data as pandas writes it, and with calls of tools."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest

from flexjudge.errors import InputError
from flexjudge.records.items import Item
from flexjudge.sources.files import read_items
from tests.support.commands import write_lines
from tests.support.here import here

ASKED = {"role": "user", "content": "What do bees make?"}


def said(text):
    return {"role": "assistant", "content": text}


def only_item(path):
    (item,) = read_items(here(), Path(path), Item)
    return item


def test_arrays_of_messages_printed_into_a_csv_file_are_read_unless_some_were_left_out():
    row = {"chosen": [ASKED, said("It's 'array(' ... {}")], "rejected": [ASKED, said('"Jam" "or" \\')]}
    pandas.DataFrame([{side: np.array(turns) for side, turns in row.items()}]).to_csv("p.csv", index=False)
    assert only_item("p.csv") == only_item(write_lines("p.jsonl", [row]))
    pandas.DataFrame([{side: np.array(turns * 501) for side, turns in row.items()}]).to_csv("p.csv", index=False)
    with pytest.raises(InputError, match="row 2: chosen is a printed array"):
        only_item("p.csv")


def test_a_prompt_of_messages_reads_alike_from_csv_and_json_lines():
    row = {"prompt": [ASKED], "response_a": "Honey", "response_b": "Jam", "label": "a"}
    pandas.DataFrame([row | {"prompt": json.dumps([ASKED])}]).to_csv("p.csv", index=False)
    assert only_item("p.csv") == only_item(write_lines("p.jsonl", [row]))


def test_the_judge_sees_the_tools_that_a_response_calls():
    def calling(name):
        return [ASKED, said(None) | {"tool_calls": [{"function": {"name": name}}]}]

    item = only_item(write_lines("p.jsonl", [{"chosen": calling("search"), "rejected": calling("delete")}]))
    assert "search" in item.response_a and "delete" in item.response_b


def test_text_that_pandas_stores_as_a_formula_stays_text():
    row = {"question": "Add them?", "response_a": "=SUM(A1:A3)", "response_b": "", "label": "a"}
    pandas.DataFrame([row]).to_excel("p.xlsx", index=False)
    assert (only_item("p.xlsx").response_a, only_item("p.xlsx").response_b) == ("=SUM(A1:A3)", "")
