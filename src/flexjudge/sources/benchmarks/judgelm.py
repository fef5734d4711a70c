"""JudgeLM-100K (Zhu et al., arXiv 2310.17631). Its labels are GPT-4's scores, not people's."""

from pathlib import Path
from typing import Any

from flexjudge.records.items import winner
from flexjudge.sources.benchmark import Benchmark, Cells, Native, rows

_LICENCE = "CC BY-NC 4.0 (non-commercial; unconfirmed)"


def _train(folder: Path) -> Native:
    for row in rows(folder, "judgelm_train_100k.jsonl"):
        yield from _pair(row, row["score"])


def _validation(folder: Path) -> Native:
    # In the questions' file, `score` holds automatic metrics. The labels are the first line of GPT-4's review.
    reviews = {row["question_id"]: row["text"].partition("\n")[0] for row in rows(folder, "judgelm_val_5k_gpt4.jsonl")}
    for row in rows(folder, "judgelm_val_5k.jsonl"):
        words = reviews[row["question_id"]].replace(",", " ").split()
        yield from _pair(row, words if all(word.replace(".", "", 1).isdigit() for word in words) else [])


def _pair(row: Cells, given: list[Any]) -> Native:
    """Nothing where GPT-4's review was unreadable, which the data set marks with -1."""
    if len(scores := [float(score) for score in given]) == 2 and min(scores) >= 0:
        texts = {"question": row["question_body"], "response_a": row["answer1_body"], "response_b": row["answer2_body"]}
        yield row.place, {"id": row["question_id"], **texts, "scores": scores, "label": winner(*scores)}


BENCHMARKS = [
    Benchmark(
        "judgelm-100k",
        "text",
        _LICENCE,
        _train,
        repository="BAAI/JudgeLM-100K",
        files=("judgelm_train_100k.jsonl",),
        for_training=True,
    ),
    Benchmark(
        "judgelm",
        "text",
        _LICENCE,
        _validation,
        repository="BAAI/JudgeLM-100K",
        files=("judgelm_val_5k.jsonl", "judgelm_val_5k_gpt4.jsonl"),
        published={"Flex-VL-7B": 0.8421, "Flex-Omni-7B": 0.8412, "JudgeLRM-7B": 0.8374},
    ),
]
