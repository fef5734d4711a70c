"""The labels file: one row for each answer that a person gave. Rows are only ever added."""

import csv
import fcntl
import io
import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import digest_of, quoted, validated
from flexjudge.records.cells import gist
from flexjudge.records.columns import is_blank
from flexjudge.records.files import file_digest, make_folder, reading, writing
from flexjudge.records.items import Media, Question
from flexjudge.records.labels import Annotation, AnswerValue, Consensus, agreed_labels
from flexjudge.sources.spreadsheets import as_typed, inert
from flexjudge.sources.tables import PlacedRow, read_table, table_of_lines

_HEADER = ("id", "label")
# The label comes last, and in quotes, so a row that was cut short cannot pass for another answer.
_COLUMNS = ("id", "fingerprint", "time", "annotator", "label")
_APPENDABLE = (".csv", ".jsonl")
_RESPONSES = {"response", "response_a", "image_a", "video_a", "audio_a"}


def label_fingerprint(item: Question) -> str:
    """Of the id, the texts and their media. It starts with a letter, so that no spreadsheet changes it."""

    def part(text: str, media: Iterable[Media]) -> tuple[list[str], list[str]]:
        return text.split(), [file_digest(medium.path) for medium in media]

    responses = [part(response.text, response.media) for response in item.shown_responses()]
    return f"f{digest_of([item.id, item.smiles, part(item.asked, item.media()), responses])[:15]}"


def fingerprints_of(items: Iterable[Question]) -> dict[str, str]:
    return {item.id: label_fingerprint(item) for item in items}


def read_labels(path: Path, fingerprints: Mapping[str, str | None]) -> dict[str, Consensus]:
    """Where each item stands, by id and in the order given. A missing file holds no labels.

    An item whose content is not at hand, as in a file of judgments, has the fingerprint None and is matched by its id.
    """
    return agreed_labels(fingerprints, read_annotations(path, fingerprints))


def read_annotations(path: Path, fingerprints: Mapping[str, str | None]) -> list[Annotation]:
    """The rows on these items, oldest first."""
    return on_items(_annotations(path), fingerprints)


def on_items(rows: Iterable[tuple[str, Annotation]], fingerprints: Mapping[str, str | None]) -> list[Annotation]:
    """Of rows with their places, those on these items. An id that a spreadsheet changed is put right."""
    owners = {fingerprint: name for name, fingerprint in fingerprints.items() if fingerprint}
    first_seen: dict[str, str] = {}
    found, strangers = [], []
    for place, row in rows:
        if owner := owners.get(row.fingerprint or ""):
            if row.id != owner and row.id in fingerprints and not _could_become(owner, row.id):
                raise InputError(
                    f"{place} has the id {quoted(row.id)}, but the fingerprint of {quoted(owner)}. "
                    "In a row that you copied, leave the fingerprint empty."
                )
            found.append(row if row.id == owner else row.model_copy(update={"id": owner}))
        elif row.id not in fingerprints:
            continue
        elif row.fingerprint and fingerprints[row.id]:
            strangers.append(place)
        elif row.fingerprint and first_seen.setdefault(row.id, row.fingerprint) != row.fingerprint:
            raise InputError(
                f"{place}: two different items were labelled as {quoted(row.id)}. Keep the rows of only one of them."
            )
        else:
            found.append(row)
    if strangers:
        progress.note(
            f"{strangers[0]} is about another item with the same id, or one that has changed since. "
            f"Such rows are not used: {len(strangers):,}."
        )
    return found


def _could_become(name: str, written: str) -> bool:
    """A spreadsheet saves 007 as 7, and 1.10 as 1.1."""
    try:
        return float(name) == float(written)
    except ValueError:
        return False


def _annotations(path: Path) -> Iterator[tuple[str, Annotation]]:
    for place, row in _rows(path):
        if "label" not in row:
            raise InputError(f"{place}: label is missing. A labels file has the columns id, label and annotator.")
        if not is_blank(row["label"]):
            yield place, validated(Annotation, {column: as_typed(cell) for column, cell in row.items()}, place)


def _rows(path: Path) -> Iterable[PlacedRow]:
    if not path.exists():
        return ()
    if path.suffix.lower() not in _APPENDABLE:
        return read_table(path, _HEADER)
    with reading(path):
        text = _whole_rows(path.read_bytes()).decode("utf-8-sig")
    return table_of_lines(io.StringIO(text, newline=""), path, _HEADER) if text.strip() else ()


def _whole_rows(data: bytes) -> bytes:
    """Without a last line whose writer was cut off. One that only lacks its line break is whole."""
    data = data.rstrip(b"\0")
    start = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    last = data[start:]
    is_open_cell = last.startswith(b'"') and last.count(b'"') % 2 == 1 and data.count(b'"') % 2 == 1
    is_open_object = last.startswith(b'{"') or last == b"{"
    return data[:start] if is_open_cell or (is_open_object and not _is_json(last)) else data


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


def annotation_of(item: Question, annotator: str, label: AnswerValue, fingerprint: str | None = None) -> Annotation:
    """An answer that is given now. A fingerprint that is at hand saves reading the media again."""
    fingerprint = fingerprint or label_fingerprint(item)
    time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return Annotation(id=item.id, fingerprint=fingerprint, time=time, annotator=annotator, label=label)


def append_labels(path: Path, annotations: Sequence[Annotation]) -> None:
    """They are on disk when this returns. Several processes may add to one file."""
    if path.suffix.lower() not in _APPENDABLE:
        raise InputError(f"{path}: answers can be added only to a file whose name ends in .csv or .jsonl.")
    if any(row.keys() & _RESPONSES for _, row in islice(_rows(path), 1)):
        raise InputError(f"{path} holds items. Labels go in a file of their own, such as labels.csv.")
    rows = [_cells(annotation) for annotation in annotations]
    with reading(path), _locked(path) as file:
        kept = _whole_rows(file.read())
        if path.suffix.lower() == ".jsonl":
            added = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
        elif columns := _columns_to_append_to(kept):
            added = _csv_lines(columns, rows)
        else:
            return _lay_out_anew(path, rows)
        file.truncate(len(kept))
        file.write(added if kept.endswith(b"\n") or not kept else b"\n" + added)
        file.flush()
        return os.fsync(file.fileno())


def _cells(annotation: Annotation) -> dict[str, Any]:
    cells = annotation.model_dump(exclude_none=True)
    is_whole = isinstance(annotation.label, float) and annotation.label.is_integer()
    return cells | {"label": int(annotation.label)} if is_whole else cells


def _columns_to_append_to(data: bytes) -> list[str] | None:
    """The file's columns, if it is laid out as we write it."""
    first_line = data.partition(b"\n")[0].partition(b"\r")[0].decode("utf-8-sig")
    columns = [gist(column) for column in next(csv.reader([first_line]), [])]
    return columns if set(columns) >= set(_COLUMNS) and columns[-1] == "label" else None


def _lay_out_anew(path: Path, added: Sequence[dict[str, Any]]) -> None:
    """For a new file, or one with other columns or separators. Every row and every column is kept."""
    rows = [row for _, row in _rows(path)]
    others = dict.fromkeys(column for row in rows for column in row if column not in _COLUMNS)
    columns = [*_COLUMNS[:-1], *others, "label"]
    header = dict(zip(columns, columns, strict=True))
    with writing(path.resolve()) as file:
        os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
        # The BOM tells Excel that this is UTF-8.
        file.write("\ufeff".encode() + _csv_lines(columns, [header, *rows, *added]))


def _csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for row in rows:
        cells = {column: str(row.get(column, "")) for column in columns}
        # A score may start with a minus.
        writer.writerow(cells[column] if column == "label" else inert(cells[column]) for column in columns)
    return text.getvalue().encode()


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    make_folder(path.parent)
    if path.exists() and not path.stat().st_mode & stat.S_IWUSR:
        raise InputError(f"{path} is read-only. If DVC tracks it, run `dvc unprotect {path}`.")
    while True:
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # Whoever held the lock may have put another file in this one's place.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                file.seek(0)
                yield file
                return
