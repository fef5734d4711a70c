"""The names of a table's columns, and what the user says of them and of their labels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.cells import as_name, gist, written_list, written_object
from flexjudge.records.cells import is_blank as is_blank

Header = Sequence[str]
"""Names by which a table's header is found."""

LABEL_ADVICE = "To say what the file's labels mean, give --label THEIRS=OURS for each, as in --label 1=a --label 2=b."

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


@lru_cache(maxsize=256)
def plain_names(columns: tuple[str, ...]) -> tuple[str, ...]:
    """In lower case, with underscores."""
    return tuple(re.sub(r"[\s-]+", "_", column.strip().lower()) for column in columns)


@dataclass(frozen=True)
class Columns:
    renamed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The file's names for each of ours. Only `context` has several. One with dots reaches into objects and lists."""
    ignored: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    """Our word for each of the file's."""

    @classmethod
    def of(
        cls,
        renamed: Mapping[str, str | Sequence[str]],
        ignored: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
    ) -> "Columns":
        """From names as a user typed them."""
        theirs = (plain_names((names,) if isinstance(names, str) else tuple(names)) for names in renamed.values())
        return cls(
            renamed=dict(zip(plain_names(tuple(renamed)), theirs, strict=True)),
            ignored=plain_names(tuple(ignored)),
            labels={gist(as_name(word)): ours for word, ours in (labels or {}).items()},
        )

    @cached_property
    def sources(self) -> list[str]:
        """The file's columns that are read under another name."""
        return [name for names in self.renamed.values() for name in names]

    def theirs(self, header: Header) -> list[Header]:
        """A dotted name may be a column's own, or start with it."""
        names = [self.renamed.get(name, (name,))[0] for name in header]
        return [names, [name.partition(".")[0] for name in names]]

    def opened(self, row: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """The cells, with the entries of each one that a dotted name reaches into in its place."""
        for column, cell in row.items():
            is_reached = any(name.startswith(f"{column}.") for name in self.sources)
            if is_reached and (entries := _entries(cell)):
                yield from self.opened({f"{column}.{key}": inner for key, inner in entries.items()})
            else:
                yield column, cell

    def applied(self, row: dict[str, Any]) -> dict[str, Any]:
        if not (self.renamed or self.ignored):
            return row
        row = dict(self.opened(row))
        gone = {*self.ignored, *self.renamed, *self.sources}
        kept = {name: cell for name, cell in row.items() if name not in gone}
        for ours, theirs in self.renamed.items():
            # The file's own `context` is added to, and never replaced.
            names = ("context", *theirs) if ours == "context" and ours not in self.ignored else theirs
            if cells := {name: row[name] for name in names if name in row}:
                kept[ours] = cells if len(cells) > 1 else next(iter(cells.values()))
        return kept

    def meaning(self, cell: Any, place: str) -> Any:
        """A label or a verdict in our words. One that the user has not explained stays as it is."""
        if not self.labels or is_blank(cell):
            return cell
        word = gist(as_name(cell))
        if word not in self.labels and _NUMBER.fullmatch(word) and self._numbers_are_words:
            raise InputError(f"{place} {quoted(word)} has no meaning yet. Add --label {word}=OURS.")
        return self.labels.get(word, cell)

    @cached_property
    def _numbers_are_words(self) -> bool:
        return any(_NUMBER.fullmatch(word) and not _NUMBER.fullmatch(ours) for word, ours in self.labels.items())


AS_NAMED = Columns()


def _entries(cell: Any) -> dict[str, Any]:
    value = written_object(written_list(cell))
    if isinstance(value, dict):
        return dict(zip(plain_names(tuple(map(str, value))), value.values(), strict=True))
    return {str(index): entry for index, entry in enumerate(value)} if isinstance(value, list) else {}
