"""PandaLM's test set (Wang et al., arXiv 2306.05087). A label is the majority of its three annotators."""

from pathlib import Path
from statistics import mode

from flexjudge.sources.benchmark import Benchmark, Native, rows

SIDES = {"0": "tie", "1": "a", "2": "b"}


def read(folder: Path) -> Native:
    for row in rows(folder, "testset-v1.json"):
        yield row.place, {
            "id": row["idx"],
            "question": f"{row['instruction']}\n{row['input']}".strip(),
            "response_a": row["response1"],
            "response_b": row["response2"],
            "label": mode(row.coded(f"annotator{number}", SIDES) for number in (1, 2, 3)),
        }  # fmt: skip


BENCHMARKS = [
    Benchmark(
        "pandalm",
        "text",
        "Apache-2.0",
        read,
        access="Take data/testset-v1.json from WeOpenML/PandaLM on GitHub.",
        published={"Flex-VL-7B": 0.7684, "Flex-Omni-7B": 0.7624, "JudgeLRM-7B": 0.7828},
    )
]
