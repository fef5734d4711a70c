"""A file of replies as a judge."""

import gzip
from pathlib import Path

import openpyxl
import pytest

from tests.support.commands import cli, write_lines

REPLY = {"id": "p0", "order": "ab", "reply": "<answer>9</answer><answer>2</answer>"}


def save(path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(list(REPLY)), book.active.append(list(REPLY.values()))
        return book.save(path)
    text = write_lines(path, [REPLY]).read_text()
    if ".csv" in path.name.lower():
        text = f"{';'.join(REPLY)}\n{';'.join(REPLY.values())}\n"
    return path.write_bytes(gzip.compress(text.encode()) if path.suffix.lower() == ".gz" else text.encode())


@pytest.mark.parametrize("name", ["replies.jsonl.gz", "runs/replies.jsonl.gz", "runs/R.CSV.GZ", "r.ndjson", "a/r.xlsx"])
def test_a_recording_reads_as_other_tables_do_and_only_its_replies_are_counted(name):
    save(Path(name))
    pairs = ({"id": f"p{n}", "question": "Q", "response_a": "x", "response_b": "y", "label": "a"} for n in range(3))
    assert cli("evaluate", name, "--suite", write_lines("p.jsonl", pairs), "--json").json["run"]["model_calls"] == 1
