"""Tables that have a header and rows of cells: CSV, TSV and Excel sheets."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.columns import Header, is_blank, plain_names

HEADER_WITHIN_ROWS = 30
_SEPARATORS = ",;\t|"
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell ref=["']([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})["']""")

Rows = Iterator[tuple[str, Any]]


def delimited_rows(lines: Iterator[str], path: Path, headers: Sequence[Header]) -> Rows:
    top = list(islice(lines, HEADER_WITHIN_ROWS))
    splits = [(index, separator) for index in range(len(top)) for separator in _SEPARATORS]
    candidates = [_split(top[index], separator) for index, separator in splits]
    found = _find_header(candidates, headers, path)
    index, separator = splits[found]
    number = index + 1
    header = _header(candidates[found], f"{path}, row {number}")
    # A space after each separator is part of the layout where the header has it too.
    spaced = f"{separator} " in top[index]
    reader = csv.reader(chain(top[number:], lines), delimiter=separator, skipinitialspace=spaced, strict=True)
    try:
        for cells in reader:
            number += 1
            place = f"{path}, row {number}"
            if _swallows_rows(cells, len(header), separator, spaced):
                raise InputError(
                    f"{place} has a cell that starts with a quotation mark, and so takes in the rows below it. "
                    'Put that cell in quotes with its own doubled, as in """red", or save the file as JSON Lines.'
                )
            if not all(map(is_blank, cells[len(header) :])):
                raise InputError(f"{place} has more cells than the header. Quote text that holds {separator!r}.")
            if not all(map(is_blank, cells)):
                yield place, _named(header, cells)
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Check its quotes.") from None


def excel_rows(path: Path, headers: Sequence[Header]) -> Rows:
    """Those of the first sheet that has one of the headers, since a cover or notes may come before it."""
    with _sheets(path, computed=True) as values, _sheets(path, computed=False) as formulas:
        tops = [_top_of(_cells(*both)) for both in zip(values, formulas, strict=True)]
        rows_at = [(sheet, index) for sheet, top in enumerate(tops) for index in range(len(top))]
        sheet, index = rows_at[_find_header([row for top in tops for row in top], headers, path)]
        if sheet:
            _note_sheet(path, values[sheet].title)
        header = _header(tops[sheet][index], f"{path}, row {index + 1}")
        below = enumerate(islice(_cells(values[sheet], formulas[sheet]), index + 1, None), index + 2)
        for number, cells in _unmerged(below, _merged_ranges(values[sheet]), header):
            yield f"{path}, row {number}", _named(header, cells)


def _merged_ranges(sheet: Any) -> dict[int, list[tuple[range, int]]]:
    """By its first row, each range's columns from 0 and its last row."""
    from openpyxl.utils import range_boundaries

    ranges: dict[int, list[tuple[range, int]]] = defaultdict(list)
    # A sheet that is read row by row does not give its ranges, which its XML lists after the last row.
    with sheet._get_source() as source:
        for reference in _MERGED.findall(source.read()):
            left, top, right, bottom = range_boundaries(reference.decode())
            ranges[top].append((range(left - 1, right), bottom))
    return ranges


def _unmerged(
    rows: Iterable[tuple[int, list[Any]]], ranges: Mapping[int, list[tuple[range, int]]], header: Header
) -> Iterator[tuple[int, list[Any]]]:
    """A workbook stores a merged value in its first cell, and people read it in each."""
    named = [column for column, name in enumerate(header) if name]
    merged: dict[int, tuple[Any, int]] = {}
    for number, cells in rows:
        cells = cells + [""] * (len(header) - len(cells))
        starting = [(columns, last) for columns, last in ranges.get(number, ()) if columns.start < len(header)]
        is_heading = len(named) > 1 and any(named[0] in columns and named[-1] in columns for columns, _ in starting)
        if is_heading or all(map(is_blank, cells)):
            continue
        for columns, last in starting:
            merged |= {column: (cells[columns.start], last) for column in named if column in columns}
        for column, (value, last) in merged.items():
            if number <= last:
                cells[column] = value
        yield number, cells


def inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from reading the text as a formula."""
    return f"'{cell}" if _is_like_a_formula(cell) else cell


def as_typed(cell: Any) -> Any:
    """Without the apostrophe that `inert` added."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _is_like_a_formula(cell[1:]) else cell


def _is_like_a_formula(cell: str) -> bool:
    return cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))


@cache
def _note_sheet(path: Path, title: str) -> None:
    """Once, though a file is read in several passes."""
    progress.note(f"{path}: reading the sheet {quoted(title)}, the first that has the columns")


def _top_of(rows: Iterator[list[Any]]) -> list[list[str]]:
    return [list(map(str, row)) for row in islice(rows, HEADER_WITHIN_ROWS)]


def _cells(values: Any, formulas: Any) -> Iterator[list[Any]]:
    return (list(map(_cell, *both)) for both in zip(values.iter_rows(), formulas.iter_rows(), strict=True))


@contextmanager
def _sheets(path: Path, computed: bool) -> Iterator[list[Any]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=computed)
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a readable Excel file: {error}") from None
    with closing(book):
        for sheet in book.worksheets:
            # Some programs record a wrong size, which would cut rows off.
            sheet.reset_dimensions()
        yield book.worksheets


def _cell(computed: Any, written: Any) -> Any:
    """pandas stores text that starts with `=` as a formula that was never computed. That is the text itself."""
    if isinstance(computed.value, date | time | timedelta):
        # Excel makes these of what was typed as an answer, such as 2024-03-05 or 12:30.
        return str(computed.value).removesuffix(" 00:00:00")
    if computed.value is not None:
        return computed.value
    never_computed = written.data_type == "f" and computed.data_type != "str"
    return written.value if never_computed else ""


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(candidates: Sequence[Sequence[str]], headers: Sequence[Header], path: Path) -> int:
    """The index of the first candidate that has every name of one of the headers."""
    names = [set(plain_names(tuple(cells))) - {""} for cells in candidates]
    fitting = [index for index, found in enumerate(names) if any(found.issuperset(header) for header in headers)]
    if not fitting:
        lacking = ([name for name in headers[0] if name not in found] for found in names)
        missing = min(lacking, key=len, default=headers[0])
        raise InputError(f"{path} has no header with the column {', '.join(missing)}.")
    # A title of one word may happen to be a column's name.
    return next((index for index in fitting if len(names[index]) > 1), fitting[0])


def _header(cells: Iterable[str], place: str) -> tuple[str, ...]:
    names = plain_names(tuple(cells))
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{place}: the column {twice[0]} appears twice.")
    return names


def _named(header: Header, cells: list[Any]) -> dict[str, Any]:
    padded = cells + [""] * (len(header) - len(cells))
    return {name: cell for name, cell in zip(header, padded, strict=False) if name}


def _swallows_rows(cells: list[str], width: int, separator: str, spaced: bool) -> bool:
    """Whether a cell that spans lines is really several rows, between two quotation marks that were meant as text."""
    for index, cell in enumerate(cells):
        if "\n" not in cell or separator not in cell:
            continue
        # In prose a space follows a comma. In code an indented line does, and a tab follows a tab or starts a line.
        like_text = 0 if spaced else cell.count(f"{separator} ")
        like_text += cell.count(f"{separator}\n ")
        like_text += cell.count("\n\t") if separator == "\t" else 0
        if 2 * like_text > cell.count(separator):
            continue
        first, *middle, last = (line.count(separator) + 1 for line in cell.split("\n"))
        widths = {index + first, *(count for count in middle if count > 1), last + len(cells) - index - 1}
        if widths <= {width, len(cells)}:
            return True
    return False
