"""Multimodal RewardBench (Yasunaga et al., arXiv 2502.14191)."""

from pathlib import Path

from flexjudge.sources.benchmark import Benchmark, Native, find, rows


def read(folder: Path) -> Native:
    data = find(folder, "all_data.json")[0].parent
    for number, row in enumerate(rows(data, "all_data.json")):
        name, category = str(row["id"]).lower(), row["category"]
        if category == "reasoning":
            category += "/math" if name.startswith("math") else "/coding"
        elif category == "safety":
            category += "/bias" if name.startswith("pairs") else "/toxicity"
        yield row.place, {
            "id": f"{number}-{row['id']}",
            "question": row["text"],
            "image": data / row["image"],
            "response_a": row["output1"],
            "response_b": row["output2"],
            "label": row.coded("better", {"Output1": "a", "Output2": "b"}),
            "slice": category,
        }  # fmt: skip


BENCHMARKS = [
    Benchmark(
        "multimodal-rewardbench",
        "image",
        "CC BY-NC 4.0 (non-commercial)",
        read,
        access="Clone facebookresearch/multimodal_rewardbench from GitHub, and run its download script.",
        published={"Flex-VL-7B": 0.686, "Flex-Omni-7B": 0.631, "GPT-4o": 0.715},
    )
]
