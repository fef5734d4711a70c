"""Items from a user's file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from flexjudge.errors import InputError
from flexjudge.judge import molecules
from flexjudge.records.base import digest_of, quoted, validated
from flexjudge.records.items import MEDIA_KINDS, Item, Labelled, Probe, Q, Ranked, Rated, Trace
from flexjudge.records.tables import read_table
from flexjudge.sources.urls import with_local_media

PlacedRows = Iterable[tuple[str, dict[str, Any]]]

_MISNAMED = {kind + ending: kind for kind in MEDIA_KINDS for ending in ("s", "_path", "_paths", "_file", "_url")}


def read_items(path: Path, kind: type[Q], allow_urls: bool = False) -> Iterator[Q]:
    return items_of(read_table(path, kind.columns), kind, path.parent, allow_urls)


def items_of(rows: PlacedRows, kind: type[Q], folder: Path, allow_urls: bool = False) -> Iterator[Q]:
    """Media paths become absolute, and an item without an id is named after its content."""
    seen: Counter[str] = Counter()
    for place, row in rows:
        for column in _MISNAMED.keys() & row.keys():
            if row[column] and _MISNAMED[column] not in row:
                raise InputError(f"{place}: the judge would not see {column}. Name that column {_MISNAMED[column]}.")
        item = validated(kind, with_local_media(row, place, allow_urls), place)
        if item.smiles:
            molecules.parse(item.smiles, place)
        changes: dict[str, Any] = item.with_files(lambda path: (folder / path).absolute())
        name = (
            item.id
            or digest_of(item.model_dump(exclude_defaults=True, exclude={"reply", "cut_off", "seed", "spelling"}))[:12]
        )
        if kind is not Trace:
            seen[name] += 1
            if seen[name] > 1 and item.id:
                raise InputError(f"{place}: id {quoted(name)} is used twice. Make ids unique, or leave them out.")
            name += f"-{seen[name]}" if seen[name] > 1 else ""
        yield item.model_copy(update={**changes, "id": name}) if changes or name != item.id else item


def kind_of_file(path: Path) -> type[Labelled]:
    """The kind of item that a file's columns show."""
    _, row = next(read_table(path, ("question",)))
    if any(column.endswith(("_a", "_b")) for column in row):
        return Item
    return Probe if "options" in row else Ranked if "responses" in row else Rated
