"""Listeners' mean ratings of speech: NISQA, BVCC, SOMOS and VoxSim."""

from collections.abc import Callable
from pathlib import Path

from flexjudge.records.items import Rated
from flexjudge.sources.benchmark import Benchmark, Native, find, headless_rows, rows

_QUALITY = (
    "How good does this recording of speech sound, given any noise, distortion or gaps? 1 is bad, 5 is excellent."
)
_NATURAL = "How natural does this synthesized speech sound? 1 is wholly unnatural, 5 is like a person speaking."
_SIMILAR = "How alike are the voices in these two clips? 1 is surely different people, 6 is surely the same person."


def _nisqa(folder: Path) -> Native:
    for name in ("NISQA_TEST_FOR", "NISQA_TEST_LIVETALK", "NISQA_TEST_P501"):
        table = find(folder, f"{name}_file.csv")[0]
        for row in rows(table.parent, table.name, "filepath_deg", "mos"):
            # The path may start at the corpus's root or at the set's own folder.
            audio = table.parent / row["filepath_deg"].removeprefix(f"{name}/")
            yield row.place, {"question": _QUALITY, "audio": audio, "label": row["mos"], "slice": name}


def _bvcc(folder: Path) -> Native:
    table = find(folder, "main/DATA/sets/test_mos_list.txt")[0]
    for row in headless_rows(table, "file", "mos"):
        audio, system = table.parents[1] / "wav" / row["file"], row["file"].partition("-")[0]
        yield (
            row.place,
            {"id": row["file"], "question": _NATURAL, "audio": audio, "label": row["mos"], "system": system},
        )


def _somos(folder: Path) -> Native:
    table = find(folder, "split1/clean/test_mos_list.txt")[0]
    for row in rows(table.parent, table.name, "utteranceid", "mean"):
        name = row["utteranceid"].removesuffix(".wav")
        audio, system = table.parents[3] / "audios" / f"{name}.wav", name.rpartition("_")[2]
        yield row.place, {"id": name, "question": _NATURAL, "audio": audio, "label": row["mean"], "system": system}


def _voxsim(folder: Path) -> Native:
    # The same-speaker flag and the paths give the answer away. A judge sees neither.
    for row in headless_rows(find(folder, "voxsim_test_list.txt")[0], "first", "second", "same", "listener", "score"):
        yield (
            row.place,
            {
                "question": _SIMILAR,
                "audio": [Path("wav", row[clip]) for clip in ("first", "second")],
                "label": row["score"],
            },
        )


def _speech(
    name: str, read: Callable[[Path], Native], licence: str, access: str, top: int, *figures: float
) -> Benchmark:
    published = dict(zip(("Flex-Omni-7B", "Qwen2.5-Omni-7B", "Gemini-2.0-Flash"), figures, strict=True))
    return Benchmark(
        name, "audio", licence, read, Rated, scale=(1, top), access=access, official="pearson", published=published
    )


BENCHMARKS = [
    _speech(
        "nisqa",
        _nisqa,
        "the terms of each recording",
        "Download the corpus from the wiki of gabrielmittag/NISQA on GitHub.",
        5,
        0.545,
        0.210,
        0.408,
    ),
    _speech(
        "bvcc",
        _bvcc,
        "the terms of each recording",
        "Download Zenodo record 10691660, and its Blizzard audio.",
        5,
        0.081,
        0.056,
        0.044,
    ),
    _speech(
        "somos",
        _somos,
        "CC BY-NC-SA 4.0 (non-commercial; unconfirmed)",
        "Download Zenodo record 7378801.",
        5,
        0.150,
        0.074,
        0.119,
    ),
    _speech(
        "voxsim",
        _voxsim,
        "not stated",
        "Take the list from kaistmm/voxsim_trainer on GitHub, and put VoxCeleb1 in wav/.",
        6,
        0.271,
        0.211,
        0.451,
    ),
]
