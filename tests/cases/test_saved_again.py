"""Pools, traffic, labels and Label Studio's exports read alike after a spreadsheet or pandas has saved them."""

import json
from pathlib import Path

import pandas
import pytest

from flexjudge.params.sources import PoolParams
from flexjudge.records.items import Candidates, Pair
from flexjudge.sources.files import read_items
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.sources.pools import open_pool, with_labels
from tests.labelling.items import write_pairs
from tests.sources.test_files import png
from tests.support.commands import cli, read_lines, write_lines
from tests.support.here import here
from tests.uses.test_label_studio import LABEL, tasks_out


def by_excel(table, name):
    table = table.rename(columns=lambda column: column.replace("_", " ").title())
    Path(name).write_text(f"\ufeffsep=;\r\n{table.to_csv(sep=';', index=False)};;;\r\n\r\n")


SAVED = {
    "excel.csv": by_excel,
    "pandas.csv": lambda table, name: table.to_csv(name),
    "tabs.tsv": lambda table, name: table.to_csv(name, sep="\t", index=False),
    "nulls.jsonl": lambda table, name: table.to_json(name, orient="records", lines=True),
    "book.xlsx": lambda table, name: table.to_excel(name, index=False, startrow=2),
    "columns.parquet": lambda table, name: table.to_parquet(name),
}
TRAFFIC = [
    {"id": "0a1", "cluster": "12", "question": "Why; so?\nSay", "context": "Één.", "response_a": "x", "response_b": ""},
    {"id": "0a2", "cluster": "b7", "question": "=1+1", "response_a": "2", "response_b": "3", "image": ["m/a"]},
]


def saved(rows, name):
    SAVED[name](pandas.DataFrame(rows), name)
    return Path(name)


@pytest.mark.parametrize("name", SAVED)
def test_traffic_reads_alike(name):
    ranked = [{"id": "0a3", "question": "Which?", "responses": ["it's | so", "b", "c"]}]
    for rows, kind in ((TRAFFIC, Pair), (ranked, Candidates)):
        clean = list(read_items(here(), write_lines("traffic.jsonl", rows), kind))
        assert list(read_items(here(), saved(rows, name), kind)) == clean


@pytest.mark.parametrize("name", SAVED)
def test_a_pools_labels_still_find_their_items(name):
    Path("m").mkdir()
    Path("m/a").write_bytes(png("red"))
    items = read_items(here(), write_lines("pool.jsonl", TRAFFIC), Pair)
    append_labels(Path("first.jsonl"), [annotation_of(item, "x", side) for item, side in zip(items, "ba", strict=True)])
    pool = open_pool(here(), PoolParams(source=str(saved(TRAFFIC, name).rename(f"pool-{name}")), labels="labels.csv"))
    labels = saved(read_lines("first.jsonl"), name)
    assert [item.label for item in with_labels(pool, labels, frozenset())] == ["b", "a"]


@pytest.mark.parametrize("name", ["min.json", "excel.csv", "tabs.tsv"])
def test_a_flat_export_of_label_studio_reads_like_the_whole_one(name):
    write_pairs(4)
    rows = [
        task["data"] | {"id": 3 - n, "annotator": 7, "label": "A" if task["data"]["response_a"] == "good" else "B"}
        for n, task in enumerate(tasks_out())
    ]
    Path("min.json").write_text("\ufeff" + json.dumps(rows))
    cli(*LABEL, f"--from-label-studio={name if name == 'min.json' else saved(rows, name)}")
    found = sorted((row["id"], row["annotator"], row["label"]) for row in read_lines("labels.jsonl"))
    assert found == [(str(n), "label-studio-7", "a") for n in range(4)]
