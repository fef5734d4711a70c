"""MLLM-as-a-Judge (Chen et al., arXiv 2402.04788). Its figures are unweighted means over the source data sets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from flexjudge.records.items import Item, Ranked, Rated
from flexjudge.sources.benchmark import Benchmark, Cells, Native, find, rows


def _read(task: str, fields: Callable[[Cells], dict[str, Any]], folder: Path) -> Native:
    images = find(folder, f"{task}.jsonl")[0].parent.parent / "image"
    # `id` names the question, and repeats.
    for number, row in enumerate(rows(folder, f"{task}.jsonl")):
        shared = {"id": number, "question": row["instruction"], "slice": row["original_dataset"]}
        yield row.place, shared | {"image": images / Path(row["image_path"]).name} | fields(row)


def _score(row: Cells) -> dict[str, Any]:
    return {"response": row["answer"], "label": row["human"]}


def _pair(row: Cells) -> dict[str, Any]:
    label = row.coded("human", {"A": "a", "B": "b", "C": "tie"})
    return {"response_a": row["answer1"]["answer"], "response_b": row["answer2"]["answer"], "label": label}


def _batch(row: Cells) -> dict[str, Any]:
    return {
        "responses": [entry["answer"] for entry in row["answers"]],
        "label": row.get("human_answer") or row["human"],
    }


_TASKS: list[tuple[str, Any, Any, str, tuple[float, ...]]] = [
    ("score", Rated, _score, "macro_pearson", (0.332, 0.306, 0.165, 0.424)),
    ("pair", Item, _pair, "macro_accuracy", (0.538, 0.532, 0.423, 0.538)),
    ("batch", Ranked, _batch, "macro_levenshtein", (0.426, 0.425, 0.585, 0.361)),
]
BENCHMARKS = [
    Benchmark(
        f"mllm-judge-{task}",
        "image",
        "not stated",
        partial(_read, task, fields),
        kind,
        scale=(1, 5) if kind is Rated else None,
        access="Clone Dongping-Chen/MLLM-Judge from GitHub, with its images in Dataset/image.",
        official=official,
        published=dict(zip(("Flex-VL-7B", "Flex-Omni-7B", "Qwen2.5-VL-7B", "GPT-4V"), figures, strict=True)),
    )
    for task, kind, fields, official, figures in _TASKS
]
