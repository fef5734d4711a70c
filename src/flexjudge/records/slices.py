"""A slice that a file spells in several ways is one slice. Split, its parts could each be too small for the gate."""

from collections.abc import Iterable, Iterator
from typing import TypeVar, cast

from flexjudge.records.cells import gist
from flexjudge.records.items import Question
from flexjudge.records.judgments import Judgment

_Sliced = TypeVar("_Sliced", bound=Question | Judgment)


class SliceNames:
    """Each slice keeps its first spelling. Stored evidence is never read so: it must give the decision that it gave."""

    def __init__(self) -> None:
        self._first: dict[tuple[str | None, str], str] = {}

    def joined(self, rows: Iterable[_Sliced]) -> Iterator[_Sliced]:
        for row in rows:
            suite = row.suite if isinstance(row, Judgment) else None
            name = row.slice and self._first.setdefault((suite, gist(row.slice)), row.slice)
            yield row if name == row.slice else cast(_Sliced, row.model_copy(update={"slice": name}))
