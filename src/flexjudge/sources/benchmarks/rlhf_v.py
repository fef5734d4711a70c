"""RLHF-V (Yu et al., arXiv 2312.00849): answers about images, and people's corrections of them."""

import json
from pathlib import Path

from flexjudge.sources.benchmark import Benchmark, Native, rows


def read(folder: Path) -> Native:
    for number, row in enumerate(rows(folder, "*.parquet")):
        text = json.loads(row["text"])
        # The correction always wins, so it takes each side in turn.
        better, worse = "ab" if number % 2 else "ba"
        responses = {f"response_{better}": text["chosen"], f"response_{worse}": text["rejected"], "label": better}
        yield (
            row.place,
            {
                "id": number,
                "question": text["question"],
                "image": row.picture("image"),
                "origin": "RLHF-V",
                **responses,
            },
        )


BENCHMARKS = [
    Benchmark(
        "rlhf-v",
        "image",
        "CC BY-NC 4.0 (non-commercial; unconfirmed)",
        read,
        repository="openbmb/RLHF-V-Dataset",
        files=("*.parquet",),
        for_training=True,
    )
]
