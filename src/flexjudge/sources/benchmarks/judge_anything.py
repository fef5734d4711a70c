"""JudgeAnything (Pu et al., arXiv 2503.17489): pairs in 15 kinds of task, from any modality to any other."""

from pathlib import Path
from typing import Any

from flexjudge.records.items import MEDIA_KINDS
from flexjudge.sources.benchmark import Benchmark, Cells, Native, find, rows


def read(folder: Path) -> Native:
    root = find(folder, "TaskAnything.json")[0].parent.parent
    tasks = {name: task for task in rows(root, "TaskAnything.json") for name in _names(task)}
    responses = {(row["uniq_id"], row["model_name"]): row["response"] for row in rows(root, "JudgeAnything.json")}
    for number, row in enumerate(rows(root, "Human_Pairing.json")):
        if row["rubric_name"] != "overall_score":
            continue
        task = tasks[row["uniq_id"]]
        item: dict[str, Any] = {"id": number, "question": task["question"], "slice": task["task_name"]}
        item |= {kind: _files(root / "X2XRawBenchmark", task.get(f"{kind}_path")) for kind in MEDIA_KINDS}
        for side, model in zip("ab", row["model_pair"].split("_vs_"), strict=True):
            kind, content = (responses[task["uniq_id"], model][key] for key in ("type", "content"))
            if kind in MEDIA_KINDS:
                item[f"{kind}_{side}"] = _files(root / "ResponseCollection", content)
            else:
                item[f"response_{side}"] = content
        yield row.place, item | {"label": row.coded("choice", {"0": "a", "1": "tie", "2": "b"})}


def _names(task: Cells) -> tuple[str, str]:
    """The preferences may name a task without the timestamp that leads its id."""
    return task["uniq_id"], task["uniq_id"].partition("_")[2]


def _files(folder: Path, names: str | list[str] | None) -> list[Path]:
    """A path is relative to the folder of the file that names it."""
    return [folder / name for name in ([names] if isinstance(names, str) else names or []) if name]


BENCHMARKS = [
    Benchmark(
        "judge-anything",
        "image, video, audio",
        "not stated",
        read,
        repository="pudashi/JudgeAnything",
        files=("*",),
        official="macro_accuracy",
        published={"Flex-Omni-7B": 0.553, "Qwen2.5-Omni-7B": 0.398, "GPT-4o": 0.554},
    )
]
