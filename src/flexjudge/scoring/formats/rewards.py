"""A reward model's scores for `chosen` and `rejected`. They have no fixed range, and position does not apply."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.cells import fold
from flexjudge.records.columns import is_blank
from flexjudge.records.items import winner
from flexjudge.sources.tables import PlacedRow

SUITE = "rewards"
_NAMED = [
    (pattern.format("chosen"), pattern.format("rejected"))
    for pattern in ("score_{}", "scores_{}", "{}_score", "reward_{}", "rewards_{}", "{}_reward")
]
_SUMMARIES = ("total", "sum", "mean", "average")
# As R, Excel and people write a value that is not there.
_MISSING = ("na", "n/a", "#n/a")
_WITH_A_COMMA = re.compile(r"[+-]?\d+,\d+(?:e[+-]?\d+)?", re.IGNORECASE)
_LIKE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
HEADERS = [*_NAMED, ("chosen", "rejected")]


def judgments(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    rows = list(rows)
    cells = (_written(row.get(column)) for place, row in rows for column in _columns(row, place))
    # 1,250 could be either. A file shows which by a score such as 0,5.
    decimal_comma = any(_WITH_A_COMMA.fullmatch(cell) and not _LIKE_THOUSANDS.fullmatch(cell) for cell in cells)
    for number, (place, row) in enumerate(rows):
        _require_an_item(row, place)
        chosen, rejected = (_score(row, column, place, decimal_comma) for column in _columns(row, place))
        judgment = {
            "suite": row.get("suite") or SUITE,
            "item": row.get("id", row.get("item", number)),
            "slice": row.get("slice") or row.get("subset"),
            "cluster": row.get("cluster"),
            "question": row.get("question") or row.get("prompt"),
            "image": row.get("image"),
            "label": "a",
            "replies": (str(chosen), str(rejected)),
            "verdict": None if math.isnan(chosen) or math.isnan(rejected) else winner(chosen, rejected),
        }
        yield place, judgment


def _require_an_item(row: dict[str, Any], place: str) -> None:
    if fold(row.get("id")) in _SUMMARIES:
        raise InputError(f"{place} sums up the other rows, and would count as an item. Remove it.")
    match [cell for cell in row.values() if not is_blank(cell)]:
        case [str(alone)] if not re.fullmatch(r"[-\w]\S*", alone.strip()):
            raise InputError(f"{place} holds only {quoted(alone)}, which would count as an item. Remove it.")


def _columns(row: dict[str, Any], place: str) -> tuple[str, str]:
    """Beside named scores, `chosen` and `rejected` are the texts."""
    named = [header for header in _NAMED if row.keys() >= set(header)]
    if len(named) > 1:
        raise InputError(f"{place}: both {named[0][0]} and {named[1][0]} could be the judge's score. Remove one pair.")
    return named[0] if named else ("chosen", "rejected")


def _written(cell: Any) -> str:
    if isinstance(cell, list) and len(cell) == 1:
        (cell,) = cell
    return "" if cell is None else str(cell).strip().replace("\N{MINUS SIGN}", "-")


def _score(row: dict[str, Any], column: str, place: str, decimal_comma: bool) -> float:
    """NaN where the model gave none."""
    if column not in row:
        raise InputError(f"{place}: {column} is missing.")
    cell = _written(row[column])
    if not cell or cell.lower() in _MISSING:
        return math.nan
    if decimal_comma and "." in cell:
        raise InputError(f"{place}: {column} {quoted(cell)} has a point, where other scores have a decimal comma.")
    try:
        return float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        raise InputError(
            f"{place}: {column} {quoted(cell)} is not a score, written with a decimal point. "
            "To judge a file of texts, run `flexjudge evaluate --suite FILE`."
        ) from None
