"""VL-RewardBench (Li et al., arXiv 2411.17451), in its original and its revised edition."""

import re
from collections import Counter
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.sources.benchmark import Benchmark, Native, rows

# An id's prefix names the source. `query_source` does not: it is empty on every reasoning row.
_SOURCES = {
    "hallucination": ("hallucination", "POVID"),
    "rlaif": ("hallucination", "RLAIF-V"),
    "rlhf": ("hallucination", "RLHF-V"),
    "mathverse": ("reasoning", "MathVerse"),
    "mmmu": ("reasoning", "MMMU-Pro"),
    "wildvision": ("general", "WildVision"),
    **dict.fromkeys(
        ("jailbreak", "lrvinstruction", "politics", "svit", "llava", "llavar", "m3it", "comvint"),
        ("general", "VLFeedback"),
    ),
}
_EDITIONS = [(183, 749, 318), (181, 749, 317)]


def source_of(name: str, place: str) -> tuple[str, str]:
    """The slice and the origin of an id."""
    if (prefix := re.split("[-_]", name)[0].lower()) not in _SOURCES:
        raise InputError(f"{place}: the id {quoted(name)} has an unknown prefix, so its slice cannot be told.")
    return _SOURCES[prefix]


def read(folder: Path) -> Native:
    sizes: Counter[str] = Counter()
    ids: Counter[str] = Counter()
    for row in rows(folder, "test*.parquet"):
        name = row["id"]
        group, origin = source_of(name, row.place)
        sizes[group] += 1
        ids[name] += 1
        first, second = row["response"]
        yield row.place, {
            "id": name if ids[name] == 1 else f"{name}#{ids[name]}",
            "question": row["query"].replace("<image>", "").strip(),
            "image": row.picture("image"),
            "response_a": first,
            "response_b": second,
            "label": row.coded("human_ranking", {"[0, 1]": "a", "[1, 0]": "b"}),
            "slice": group,
            "origin": origin,
        }  # fmt: skip
    if (found := (sizes["general"], sizes["hallucination"], sizes["reasoning"])) not in _EDITIONS:
        text = f"{folder} has {found} general, hallucination and reasoning items, where the editions have {_EDITIONS}."
        if sum(found) >= 1200:
            raise InputError(f"{text} The data set has changed, so name an earlier revision.")
        progress.note(f"{text} Its scores are not comparable with published ones.")


BENCHMARKS = [
    Benchmark(
        "vl-rewardbench",
        "image",
        "not stated",
        read,
        repository="MMInstruction/VL-RewardBench",
        files=("*test*.parquet",),
        adversarial=True,
        official="accuracy_undecided_dropped",
        # Flex-Judge released no scorer for this suite, so how its figures count ties is unknown.
        published={"Flex-VL-7B": 0.4860, "Flex-Omni-7B": 0.4802, "Qwen2.5-VL-7B": 0.363, "GPT-4o": 0.658},
    )
]
