"""The one reader of users' tables: JSON Lines, JSON, CSV, Excel and Parquet, as people really save them."""

import csv
import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from flexjudge.errors import InputError
from flexjudge.records.columns import AS_NAMED, Columns, Header, plain_names
from flexjudge.records.files import format_of, reading
from flexjudge.sources.spreadsheets import Rows, delimited_rows, excel_rows

MAX_ROW_CHARACTERS = 8_000_000
MAX_JSON_BYTES = 1_000_000_000

# Small, since each row may hold an image.
_PARQUET_ROWS = 32
_PARQUET_BUFFER_BYTES = 1 << 20

PlacedRow = tuple[str, dict[str, Any]]


def read_table(path: Path, *headers: Header, columns: Columns = AS_NAMED) -> Iterator[PlacedRow]:
    """Yield each row that is not empty with its place, such as `pairs.csv, row 41`.

    Column names come back in lower case with underscores. A CSV file's header and separator are found by the names in
    any one of `headers`.
    """
    theirs = [names for header in headers for names in columns.theirs(header)]
    for name in columns.sources:
        if not any(name in dict(columns.opened(row)) for _, row in _named_rows(path, theirs)):
            raise InputError(
                f"{path} has no column {name} to rename. Write OURS=THEIRS, as in question=prompt_text, "
                "or with dots for a field inside a column, as in question=data.turns.0."
            )
    for place, row in _named_rows(path, theirs):
        yield place, columns.applied(row)


def table_of_lines(lines: Iterator[str], path: Path, *headers: Header) -> Iterator[PlacedRow]:
    """As `read_table`, for the lines of a CSV or JSON Lines file that are already at hand. It may have no rows."""
    return _named(_rows_of_lines(lines, path, headers), headers)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with reading(path), opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except (EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from None


def read_json(path: Path) -> Any:
    too_large = InputError(f"{path} is over the limit of {MAX_JSON_BYTES:,} bytes for JSON. Save it as JSON Lines.")
    with open_text(path) as file:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise too_large
        text = file.read(MAX_JSON_BYTES + 1)
    if len(text) > MAX_JSON_BYTES:
        raise too_large
    try:
        return from_json(text)
    except ValueError as error:
        hint = " If it has one object a line, name it .jsonl." if text.lstrip().startswith("{") else ""
        raise InputError(f"{path} is not valid JSON: {error}.{hint}") from None


def _named_rows(path: Path, headers: Sequence[Header]) -> Iterator[PlacedRow]:
    empty = True
    with reading(path):
        for placed in _named(_rows(path, headers), headers):
            empty = False
            yield placed
    if empty:
        raise InputError(f"{path} has no rows.")


def _named(rows: Rows, headers: Sequence[Header]) -> Iterator[PlacedRow]:
    for place, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{place}: expected an object with {', '.join(headers[0])}.")
        named = dict(zip(plain_names(tuple(row)), row.values(), strict=True))
        if len(named) < len(row):
            raise InputError(f"{place}: two of the columns {', '.join(row)} have the same name.")
        if any(value not in (None, "") for value in named.values()):
            yield place, named


def _rows(path: Path, headers: Sequence[Header]) -> Rows:
    match format_of(path):
        case ".jsonl" | ".ndjson" | ".csv" | ".tsv" | ".txt":
            return _rows_of_lines(_lines(path), path, headers)
        case ".json":
            return _json(path)
        case ".parquet" if path.suffix.lower() != ".gz":
            return _parquet(path)
        case ".xlsx" if path.suffix.lower() != ".gz":
            return excel_rows(path, headers)
        case _:
            path.stat()
            raise InputError(
                f"{path}: expected a file whose name ends in .jsonl, .json, .csv or .tsv, with or without .gz, "
                "or in .parquet or .xlsx."
            )


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{path}, line {number} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters."
                )
            yield line


def _rows_of_lines(lines: Iterator[str], path: Path, headers: Sequence[Header]) -> Rows:
    if format_of(path) in (".jsonl", ".ndjson"):
        return _json_lines(lines, path)
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    return delimited_rows(lines, path, headers)


def _json_lines(lines: Iterator[str], path: Path) -> Rows:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            row = from_json(line)
        except ValueError as error:
            raise InputError(f"{place} is not valid JSON: {error}.") from None
        yield place, row


def _json(path: Path) -> Rows:
    rows = read_json(path)
    if not isinstance(rows, list):
        raise InputError(f"{path}: expected a JSON list of rows. If it has one object a line, name it .jsonl.")
    for number, row in enumerate(rows, 1):
        yield f"{path}, row {number}", row


def _parquet(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        # Without a buffer a whole row group is read at once, and that is often the whole file.
        with pyarrow.parquet.ParquetFile(path, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False) as file:
            batches = file.iter_batches(batch_size=_PARQUET_ROWS, use_threads=False)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield f"{path}, row {number}", row
    except pyarrow.ArrowInvalid as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
