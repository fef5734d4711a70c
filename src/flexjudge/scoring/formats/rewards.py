"""A reward model's scores for `chosen` and `rejected`. They have no fixed range, and position does not apply."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.cells import fold
from flexjudge.records.columns import is_blank
from flexjudge.records.items import winner
from flexjudge.records.tables import PlacedRow

SUITE = "rewards"
_NAMED = [
    (pattern.format("chosen"), pattern.format("rejected"))
    for pattern in ("score_{}", "scores_{}", "{}_score", "reward_{}", "rewards_{}", "{}_reward")
]
_SUMMARIES = ("total", "sum", "mean", "average")
HEADERS = [*_NAMED, ("chosen", "rejected")]


def judgments(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    for number, (place, row) in enumerate(rows):
        if fold(row.get("id")) in _SUMMARIES:
            raise InputError(f"{place} sums up the other rows, and would count as an item. Remove it.")
        chosen, rejected = (_score(row, column, place) for column in _columns(row, place))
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


def _columns(row: dict[str, Any], place: str) -> tuple[str, str]:
    """Beside named scores, `chosen` and `rejected` are the texts."""
    named = [header for header in _NAMED if row.keys() >= set(header)]
    if len(named) > 1:
        raise InputError(f"{place}: both {named[0][0]} and {named[1][0]} could be the judge's score. Remove one pair.")
    return named[0] if named else ("chosen", "rejected")


def _score(row: dict[str, Any], column: str, place: str) -> float:
    """NaN where the model gave none."""
    if column not in row:
        raise InputError(f"{place}: {column} is missing.")
    cell = row[column]
    if isinstance(cell, list) and len(cell) == 1:
        (cell,) = cell
    if is_blank(cell):
        return math.nan
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{place}: {column} {quoted(cell)} is not a score, written with a decimal point. "
            "To judge a file of texts, run `flexjudge evaluate --suite FILE`."
        ) from None
