"""The names of a table's columns, and the user's changes to them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

Header = Sequence[str]
"""Names by which a table's header is found."""


@lru_cache(maxsize=256)
def plain_names(columns: tuple[str, ...]) -> tuple[str, ...]:
    """In lower case, with underscores."""
    return tuple(re.sub(r"[\s-]+", "_", column.strip().lower()) for column in columns)


@dataclass(frozen=True)
class Columns:
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The file's name for each of ours."""
    ignored: tuple[str, ...] = ()

    @classmethod
    def of(cls, renamed: Mapping[str, str], ignored: Sequence[str] = ()) -> "Columns":
        """From names as a user typed them."""
        ours, theirs = plain_names(tuple(renamed)), plain_names(tuple(renamed.values()))
        return cls(dict(zip(ours, theirs, strict=True)), plain_names(tuple(ignored)))

    def theirs(self, header: Header) -> Header:
        return [self.renamed.get(name, name) for name in header]

    def applied(self, row: dict[str, Any]) -> dict[str, Any]:
        if not (self.renamed or self.ignored):
            return row
        gone = {*self.ignored, *self.renamed, *self.renamed.values()}
        kept = {name: cell for name, cell in row.items() if name not in gone}
        return kept | {ours: row[theirs] for ours, theirs in self.renamed.items() if theirs in row}


AS_NAMED = Columns()


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
