"""Other tools' layouts, pools, traffic and labels read alike after a spreadsheet or pandas has saved them."""

import json
import shutil
from pathlib import Path

import pandas
import pytest

from flexjudge.params.sources import PoolParams
from flexjudge.records.items import Candidates, Item, Pair
from flexjudge.sources.files import read_items
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.sources.pools import open_pool, with_labels
from tests.cases.test_files_people_bring import FILES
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


@pytest.mark.parametrize("folder", ["message-parts", "context-columns", "image-places", "nested-rows"])
def test_nested_rows_read_alike_from_the_cells_of_a_table(folder):
    shutil.copytree(FILES / folder, ".", dirs_exist_ok=True)
    for file in sorted({*Path().glob("*.json*")} - {Path("rubric-object.jsonl")}):
        rows = read_lines(file) if file.suffix == ".jsonl" else json.loads(file.read_text())
        clean = list(read_items(here(), file, Item))
        for name in ("excel.csv", "book.xlsx"):
            assert list(read_items(here(), saved(rows, name), Item)) == clean, f"{file} as {name}"


@pytest.mark.parametrize(
    "file",
    ["context-columns/history", "image-places/in-question", "nested-rows/swift", "nested-rows/openai-preference"],
)
def test_lists_that_came_from_parquet_read_alike_as_numpy_prints_them(file):
    shutil.copytree((FILES / file).parent, ".", dirs_exist_ok=True)
    clean = Path(f"{Path(file).name}.jsonl")
    pandas.read_parquet(saved(read_lines(clean), "columns.parquet")).to_csv("printed.csv")
    assert list(read_items(here(), Path("printed.csv"), Item)) == list(read_items(here(), clean, Item))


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
