"""PAMPA: whether a molecule passes an artificial membrane, in the layout of Mol-LLaMA's `pampa.json`."""

import json
from pathlib import Path

from flexjudge.records.files import reading
from flexjudge.sources.benchmark import Benchmark, Cells, Native, find

_HIGH, _LOW = "High permeability", "Low-to-moderate permeability"
_QUESTION = (
    f'How well does this molecule cross the artificial membrane of a PAMPA assay? End with "{_HIGH}" or "{_LOW}".'
)


def read(folder: Path) -> Native:
    path = find(folder, "pampa.json")[0]
    with reading(path):
        data = json.loads(path.read_bytes())
    for index in data["split"]["test"]:
        row = Cells(f"{path}, molecule {index}", data["data_list"][index])
        label, group = ("a", "high") if row["answer"] == _HIGH else ("b", "low-to-moderate")
        choice = {"response_a": _HIGH, "response_b": _LOW, "label": label, "slice": group}
        yield row.place, {"id": index, "question": _QUESTION, "smiles": row["smiles"], **choice}


BENCHMARKS = [
    Benchmark(
        "pampa",
        "molecule",
        "not stated",
        read,
        access="Take example/pampa/data/pampa.json from jongwooko/flex-judge on GitHub.",
        official="balanced_accuracy",
        also_shown=("majority_class",),
    )
]
