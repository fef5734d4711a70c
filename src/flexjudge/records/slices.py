"""A slice that a file spells in several ways is one slice. Split, its parts could each be too small for the gate."""

from collections.abc import Iterable, Iterator
from typing import TypeVar, cast

from flexjudge.records.cells import gist
from flexjudge.records.items import Question
from flexjudge.records.judgments import Judgment

Row = TypeVar("Row", bound=Question | Judgment)


def with_slices_joined(rows: Iterable[Row]) -> Iterator[Row]:
    """Each slice keeps its first spelling. Stored evidence is never read so: it must give the decision that it gave."""
    first: dict[tuple[str | None, str], str] = {}
    for row in rows:
        suite = row.suite if isinstance(row, Judgment) else None
        name = row.slice and first.setdefault((suite, gist(row.slice)), row.slice)
        yield row if name == row.slice else cast(Row, row.model_copy(update={"slice": name}))
