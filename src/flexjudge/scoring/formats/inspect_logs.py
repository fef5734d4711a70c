"""An inspect_ai log of a multiple-choice task, as `.eval` or `.json`. Two choices are a pair, and more a probe."""

import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import quoted, validated
from flexjudge.records.files import format_of, reading
from flexjudge.sources.tables import MAX_JSON_BYTES, PlacedRow, open_text, read_json

# Inspect compresses its logs with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_UNFINISHED_HEADER = "_journal/start.json"
_CUT_OFF = ("max_tokens", "model_length")


class _Task(BaseModel):
    task: str


class _Header(BaseModel):
    eval: _Task
    status: str = "started"


class _Score(BaseModel):
    value: Any = None
    answer: str | None = None


class _Completion(BaseModel):
    stop_reason: str | None = None


class _Output(BaseModel):
    choices: list[_Completion] = []


class _Sample(BaseModel):
    id: int | str
    epoch: int = 1
    choices: list[str] | None = None
    target: str | list[str]
    output: _Output = _Output()
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    error: Any = None


def fits(path: Path) -> bool:
    if format_of(path) != ".json":
        return path.suffix.lower() == ".eval"
    with open_text(path) as file:
        start = file.read(4096)
    return start.lstrip().startswith("{") and re.search(r'"eval"\s*:\s*\{', start) is not None


def judgments(path: Path) -> Iterator[PlacedRow]:
    parts = _archive(path) if path.suffix.lower() == ".eval" else _document(path)
    header = validated(_Header, next(parts), str(path))
    if header.status != "success":
        progress.note(f"{path}: the run's status is {header.status}, so samples may be missing")
    number = 0
    for number, part in enumerate(parts, 1):
        place = f"{path}, sample {number}"
        yield place, {"suite": header.eval.task} | _judgment(validated(_Sample, part, place), place)
    if not number:
        raise InputError(f"{path} has no samples. Run Inspect without --no-log-samples.")


def _document(path: Path) -> Iterator[Any]:
    """The header, and then each sample."""
    log = read_json(path)
    yield log
    yield from log.get("samples") or ()


def _archive(path: Path) -> Iterator[Any]:
    """The header, and then each sample. Of a sample that was written again, the last counts."""
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            names = dict.fromkeys(archive.namelist())
            header = "header.json" if "header.json" in names else _UNFINISHED_HEADER
            for name in (header, *(name for name in names if re.fullmatch(r"samples/.+\.json", name))):
                if archive.getinfo(name).file_size > MAX_JSON_BYTES:
                    raise InputError(f"{path}: {name} is over the limit of {MAX_JSON_BYTES:,} bytes.")
                yield from_json(archive.read(name))
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, zlib.error, ZstdError) as error:
        raise InputError(f"{path} is not a readable Inspect log: {error}") from None


def _judgment(sample: _Sample, place: str) -> dict[str, Any]:
    letters = ascii_lowercase[: len(sample.choices or "ab")]
    label = _letter(sample.target if isinstance(sample.target, str) else ",".join(sample.target), letters)
    if label is None:
        raise InputError(f"{place}: target {quoted(sample.target)} is not the letter of one choice.")
    answers = {name: _answer(score, label, letters) for name, score in (sample.scores or {}).items()}
    if len(set(answers.values())) > 1:
        raise InputError(f"{place}: the scorers {' and '.join(answers)} differ, and either could be the verdict.")
    stops = {completion.stop_reason for completion in sample.output.choices[:1]}
    verdict, metadata = next(iter(answers.values()), None), sample.metadata or {}
    failure = "failed" if sample.error else "filtered" if "content_filter" in stops else None
    return {
        "item": sample.id,
        "sample": sample.epoch - 1,
        "slice": metadata.get("slice") or metadata.get("category"),
        "label": label,
        "verdict": verdict,
        "probe": len(letters) > 2,
        "cut_off": verdict is None and not stops.isdisjoint(_CUT_OFF),
        "failure": failure if verdict is None else None,
    }


def _answer(score: _Score, label: str, letters: str) -> str | None:
    """The value C stands for correct, and not for a choice."""
    return label if score.value == "C" else _letter(score.answer or "", letters)


def _letter(text: str, letters: str) -> str | None:
    letter = text.strip().lower()
    return letter if letter in set(letters) else None
