"""The one reader of users' tables: JSON Lines, JSON, CSV and Parquet, as people really save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from flexjudge.errors import InputError
from flexjudge.records.files import reading

MAX_ROW_CHARACTERS = 8_000_000
MAX_JSON_BYTES = 1_000_000_000
HEADER_WITHIN_ROWS = 30

Rows = Iterator[tuple[str, Any]]


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row that is not empty with its place, such as `pairs.csv, row 41`.

    Column names come back in lower case with underscores. `required` names find a CSV file's header and separator.
    """
    empty = True
    with reading(path):
        for place, row in _rows(path, required):
            if not isinstance(row, dict):
                raise InputError(f"{place}: expected an object with {', '.join(required)}.")
            named = dict(zip(_names(tuple(row)), row.values(), strict=True))
            if len(named) < len(row):
                raise InputError(f"{place}: two of the columns {', '.join(row)} have the same name.")
            if any(value not in (None, "") for value in named.values()):
                empty = False
                yield place, named
    if empty:
        raise InputError(f"{path} has no rows.")


def _rows(path: Path, required: Sequence[str]) -> Rows:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return _json_lines(path)
        case ".json":
            return _json(path)
        case ".csv" | ".tsv" | ".txt":
            return _delimited(path, required)
        case ".parquet":
            return _parquet(path)
        case _:
            path.stat()
            raise InputError(f"{path}: expected a file whose name ends in .jsonl, .json, .csv, .tsv or .parquet.")


@lru_cache(maxsize=256)
def _names(columns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.sub(r"[\s-]+", "_", column.strip().lower()) for column in columns)


def _lines(file: TextIO, path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path}, line {number} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
        yield line


def _parsed(text: str, place: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(f"{place} is not valid JSON: {error}.") from None


def _json_lines(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(_lines(file, path), 1):
            if line.strip():
                place = f"{path}, line {number}"
                yield place, _parsed(line, place)


def _json(path: Path) -> Rows:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_JSON_BYTES:,} bytes for JSON. Save it as JSON Lines.")
    text = path.read_text(encoding="utf-8-sig")
    if not text.lstrip().startswith("["):
        raise InputError(f"{path}: expected a JSON list of rows. If it has one object a line, name it .jsonl.")
    for number, row in enumerate(_parsed(text, str(path)), 1):
        yield f"{path}, row {number}", row


def _delimited(path: Path, required: Sequence[str]) -> Rows:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    with path.open(encoding="utf-8-sig", newline="") as file:
        top = list(islice(_lines(file, path), HEADER_WITHIN_ROWS))
        start, separator, header = _header(top, required, path)
        # A space after each separator is part of the layout where the header has it too.
        dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": f"{separator} " in top[start - 1]}
        file.seek(0)
        number = start
        try:
            for cells in csv.reader(islice(_lines(file, path), start, None), **dialect, strict=True):
                number += 1
                if not any(cell.strip() for cell in cells):
                    continue
                place = f"{path}, row {number}"
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(f"{place} has more cells than the header. Quote text that holds {separator!r}.")
                cells += [""] * (len(header) - len(cells))
                yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name}
        except csv.Error as error:
            raise InputError(f"{path}, row {number + 1}: {error}. Check its quotes.") from None


def _header(lines: list[str], required: Sequence[str], path: Path) -> tuple[int, str, tuple[str, ...]]:
    """The header is the first line that, split by one of the usual separators, has every required name."""
    missing = list(required)
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            names = _names(tuple(next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
            lacks = [name for name in required if name not in names]
            if not lacks:
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"{path}, row {number}: the column {twice[0]} appears twice.")
                return number, separator, names
            missing = min(missing, lacks, key=len)
    raise InputError(f"{path} has no header with the column {', '.join(missing)}.")


def _parquet(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(batch_size=256) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield f"{path}, row {number}", row
    except pyarrow.ArrowInvalid as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
