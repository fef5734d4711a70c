"""Items from a user's file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Generic

from flexjudge.errors import InputError
from flexjudge.params.sources import FileOptions
from flexjudge.records.base import digest_of, quoted, validated
from flexjudge.records.columns import Columns, is_blank
from flexjudge.records.items import Item, Labelled, Pair, Probe, Q, Question, Ranked, Rated, Trace
from flexjudge.records.slices import SliceNames
from flexjudge.sources import molecules
from flexjudge.sources.chats import with_our_names
from flexjudge.sources.embedded import Unpacked, with_unpacked_media
from flexjudge.sources.ignored import IgnoredColumns
from flexjudge.sources.reach import Reach, media_entries
from flexjudge.sources.tables import PlacedRow, read_table
from flexjudge.sources.urls import with_local_media
from flexjudge.store.workspace import Workspace

DEFAULTS = FileOptions()

_NOT_THE_ITEM = {"reply", "cut_off", "failure", "seed", "spelling"}


class ItemFile(Generic[Q]):
    """Its items are read anew on each pass."""

    def __init__(self, workspace: Workspace, path: Path, kind: type[Q], options: FileOptions) -> None:
        self._workspace = workspace
        self._path, self._kind, self._options = path, kind, options
        self._ignored = IgnoredColumns(path, kind)

    def __iter__(self) -> Iterator[Q]:
        if unknown := _columns(self._options).renamed.keys() - _nameable(self._kind):
            raise InputError(f"{min(unknown)} is no column of ours. Write OURS=THEIRS, as in question=prompt_text.")
        rows: Iterable[PlacedRow] = self._rows()
        # A trace is never sent to a model, and names the media of a prompt that was checked when it was read.
        if self._kind is not Trace:
            rows = confined(self._workspace, rows, self._path.parent, self._options)
        downloads = self._workspace if self._options.allow_urls else None
        return SliceNames().joined(items_of(rows, self._kind, self._path.parent, downloads))

    def _rows(self) -> Iterator[PlacedRow]:
        for place, cells in _table(self._path, self._kind, self._options):
            row = with_unpacked_media(self._workspace, with_our_names(cells, place), place)
            self._ignored.check(row, place)
            yield place, row


def read_items(workspace: Workspace, path: Path, kind: type[Q], options: FileOptions = DEFAULTS) -> Iterator[Q]:
    return iter(ItemFile(workspace, path, kind, options))


def confined(
    workspace: Workspace, rows: Iterable[PlacedRow], folder: Path, options: FileOptions
) -> Iterator[PlacedRow]:
    """Refuse a row whose media lies out of reach, unless the user allows that."""
    reach = Reach(workspace, folder)
    for place, row in rows:
        if not options.allow_outside_media:
            reach.require(row, place)
        yield place, row


def items_of(rows: Iterable[PlacedRow], kind: type[Q], folder: Path, downloads: Workspace | None = None) -> Iterator[Q]:
    """Media paths become absolute, and an item without an id is named after its content.

    Media that is named by URL is fetched into `downloads`, and refused without it.
    """
    seen: Counter[str] = Counter()
    for place, row in rows:
        item = validated(kind, with_local_media(row, place, downloads), place)
        if item.smiles:
            molecules.parse(item.smiles, place)
        name = item.id or _content_name(item, row)
        # The teacher answers an item in each order and for each seed, so traces repeat their ids.
        if kind is not Trace:
            seen[name] += 1
        if seen[name] > 1 and item.id:
            raise InputError(f"{place}: id {quoted(name)} is used twice. Make ids unique, or leave them out.")
        if seen[name] > 1:
            name += f"-{seen[name]}"
        changes: dict[str, Any] = item.with_files(lambda path: (folder / path).absolute())
        yield item.model_copy(update={**changes, "id": name}) if changes or name != item.id else item


def kind_of_file(path: Path, options: FileOptions = DEFAULTS) -> type[Labelled]:
    """The kind of item that a file's columns show."""
    place, cells = next(_table(path, Question, options))
    row = with_our_names(cells, place)
    if any(column.endswith(("_a", "_b")) for column in row):
        return Item
    if "options" in row:
        return Probe
    return Ranked if "responses" in row else Rated


def kind_of_pairs(path: Path, options: FileOptions) -> type[Pair]:
    """One label is enough to make a file labelled, so that a row which lacks its own is refused."""
    rows = (with_our_names(cells, place) for place, cells in _table(path, Pair, options))
    return Pair if all(is_blank(row.get("label")) and is_blank(row.get("scores")) for row in rows) else Item


def _table(path: Path, kind: type[Question], options: FileOptions) -> Iterator[PlacedRow]:
    others = [name for name in kind.columns if name != "question"]
    headers = kind.columns, ("prompt", *others), ("chosen", "rejected", *others)
    return read_table(path, *headers, columns=_columns(options))


def _columns(options: FileOptions) -> Columns:
    return Columns.of(options.columns, options.ignore_columns)


def _nameable(kind: type[Question]) -> set[str]:
    kinds = (kind, Item, Rated, Ranked, Probe)
    return {"prompt", "chosen", "rejected", *(field for each in kinds for field in each.model_fields)}


def _content_name(item: Question, row: dict[str, Any]) -> str:
    content = item.model_dump(exclude_defaults=True, exclude=_NOT_THE_ITEM)
    # Embedded media is unpacked under the workspace, whose place must not change an id.
    if any(isinstance(entry, Unpacked) for _, entry in media_entries(row)):
        content |= item.with_files(lambda path: path.name)
    return digest_of(content)[:12]
