"""GenAI-Bench (Jiang et al., arXiv 2406.04485): four-way votes by users of GenAI-Arena."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from flexjudge.sources.benchmark import Benchmark, Cells, Native, rows

VOTES = {"leftvote": "a", "rightvote": "b", "tievote": "both_good", "bothbad_vote": "both_bad"}


def _read(config: str, fields: Callable[[Cells], dict[str, Any]], folder: Path) -> Native:
    for number, row in enumerate(rows(folder, f"{config}/test_v1*.parquet")):
        yield row.place, {"id": number, "label": row.coded("vote_type", VOTES), **fields(row)}


def _image(row: Cells) -> dict[str, Any]:
    question = f"Make an image of this: {row['prompt']}"
    return {"question": question, "image_a": row.picture("left_image"), "image_b": row.picture("right_image")}


def _editing(row: Cells) -> dict[str, Any]:
    return {
        "question": f"Edit this image: {row['instruct_prompt']}\n"
        f"Before: {row['source_prompt']}\nAfter: {row['target_prompt']}",
        "image": row.picture("source_image"),
        "image_a": row.picture("left_output_image"),
        "image_b": row.picture("right_output_image"),
    }


def _video(row: Cells) -> dict[str, Any]:
    return {
        "question": f"Make a video of this: {row['prompt']}",
        "video_a": row["left_video"],
        "video_b": row["right_video"],
    }


_TASKS = [
    ("image", "image_generation", _image, (0.4332, 0.3815, 0.3193, 0.4559)),
    ("editing", "image_edition", _editing, (0.4741, 0.4673, 0.3863, 0.5354)),
    ("video", "video_generation", _video, (0.4478, 0.3710, 0.3761, 0.4846)),
]
BENCHMARKS = [
    Benchmark(
        f"genai-bench-{name}",
        "video" if name == "video" else "image",
        "MIT",
        partial(_read, config, fields),
        task="four-way",
        repository="TIGER-Lab/GenAI-Bench",
        files=(f"{config}/test_v1*.parquet",),
        access="Its rows only link to the videos, so it needs --allow-urls." * (name == "video"),
        published=dict(zip(("Flex-VL-7B", "Flex-Omni-7B", "Qwen2.5-VL-7B", "GPT-4o"), figures, strict=True)),
    )
    for name, config, fields, figures in _TASKS
]
