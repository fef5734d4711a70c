"""MMMU-Pro (Yue et al., arXiv 2409.02813), as a perception probe."""

import ast
import re
from pathlib import Path

from flexjudge.records.items import Probe
from flexjudge.sources.benchmark import Benchmark, Native, rows


def read(folder: Path) -> Native:
    for row in rows(folder, "standard (10 options)/test*.parquet"):
        options = ast.literal_eval(row["options"])
        # A few rows have a single option, which leaves nothing to choose.
        if len(options) < 2:
            continue
        # Images go first, in the order of their numbers, so that a marker can name its image wherever it stands.
        question, *options = (re.sub(r"<image (\d)>", r"[image \1]", str(text)) for text in (row["question"], *options))
        images = [row.picture(f"image_{number}") for number in range(1, 8) if row.get(f"image_{number}")]
        choice = {"options": options, "answer": row["answer"], "lettered": True}
        yield row.place, {"id": row["id"], "question": question, "image": images, **choice}


BENCHMARKS = [
    Benchmark(
        "mmmu-pro", "image", "Apache-2.0", read, Probe, repository="MMMU/MMMU_Pro", files=("standard (10 options)/*",)
    )
]
