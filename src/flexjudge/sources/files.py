"""Items from a user's file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Generic, get_args

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.params.sources import FileOptions
from flexjudge.records.base import digest_of, quoted, validated
from flexjudge.records.cells import fold, outcome_name, written_list
from flexjudge.records.columns import AS_NAMED, LABEL_ADVICE, Columns, is_blank
from flexjudge.records.items import (
    SKIPPED,
    Item,
    Label,
    Labelled,
    Pair,
    Probe,
    Q,
    Question,
    Ranked,
    Rated,
    Single,
    Trace,
    score_or_grade,
)
from flexjudge.records.slices import SliceNames
from flexjudge.sources import molecules
from flexjudge.sources.annotators import gathered, settled
from flexjudge.sources.chats import is_preference, with_our_names
from flexjudge.sources.embedded import Unpacked, with_unpacked_media
from flexjudge.sources.ignored import IgnoredColumns
from flexjudge.sources.label_studio import TASK_HEADER, rows_of_task
from flexjudge.sources.layouts import LAYOUT_HEADERS, in_our_layout, with_context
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
        self._columns = options.as_columns()
        self._ignored = IgnoredColumns(path, kind)
        self._noted: set[str] = set()

    def __iter__(self) -> Iterator[Q]:
        if unknown := self._columns.renamed.keys() - _nameable(self._kind):
            raise InputError(f"{min(unknown)} is no column of ours. Write OURS=THEIRS, as in question=prompt_text.")
        rows: Iterable[PlacedRow] = self._rows()
        # A trace is never sent to a model, and names the media of a prompt that was checked when it was read.
        if self._kind is not Trace:
            rows = gathered(confined(self._workspace, rows, self._path.parent, self._options))
        if "label" in self._kind.model_fields:
            rows = settled(rows, self._kind, self._note)
        downloads = self._workspace if self._options.allow_urls else None
        return SliceNames().joined(items_of(rows, self._kind, self._path.parent, downloads))

    def _rows(self) -> Iterator[PlacedRow]:
        ties, takes_labels = 0, "label" in self._kind.model_fields
        for place, cells in _table(self._path, self._kind, self._columns):
            row = with_unpacked_media(self._workspace, item_cells(cells, place, self._columns), place)
            if is_preference(cells):
                ties += row["label"] == "tie"
            elif takes_labels and "label" in row:
                row["label"] = self._label(row, place)
            self._ignored.check(row, place)
            yield place, row
        if ties and takes_labels:
            self._note(f"{ties:,} rows count as ties, since chosen and rejected have equal scores or are the same")

    def _label(self, row: dict[str, Any], place: str) -> Any:
        """In our words. A list holds several people's answers, though a ranking's could be the ranking itself."""
        listed = written_list(row["label"])
        if not isinstance(listed, list):
            return self._answer(listed, place, is_vote="annotator" in row)
        if self._kind is Ranked:
            raise InputError(f"{place}: label is a list. Write a ranking as letters, best first, such as cab.")
        return [self._answer(answer, place, is_vote=True) for answer in listed]

    def _answer(self, cell: Any, place: str, is_vote: bool) -> Any:
        answer = self._columns.meaning(cell, f"{place}: label")
        if is_blank(answer):
            return None
        if is_vote and fold(answer) == SKIPPED:
            return SKIPPED
        if issubclass(self._kind, Single):
            try:
                return score_or_grade(answer)
            except ValueError as error:
                raise InputError(f"{place}: label: {error} {LABEL_ADVICE}") from None
        if issubclass(self._kind, Pair) and outcome_name(answer) not in get_args(Label):
            raise InputError(
                f"{place}: label {quoted(answer)} is not one of {', '.join(get_args(Label))}. {LABEL_ADVICE} "
                "In a profile, that is a source's `labels`."
            )
        return outcome_name(answer)

    def _note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            progress.note(f"{self._path}: {text}")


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
    row = next(_rows_of(path, Question, options))
    if any(column.endswith(("_a", "_b")) for column in row):
        return Item
    if "options" in row:
        return Probe
    return Ranked if "responses" in row else Rated


def kind_of_pairs(path: Path, options: FileOptions) -> type[Pair]:
    """One label is enough to make a file labelled, so that a row which lacks its own is refused."""
    rows = _rows_of(path, Pair, options)
    return Pair if all(is_blank(row.get("label")) and is_blank(row.get("scores")) for row in rows) else Item


def _rows_of(path: Path, kind: type[Question], options: FileOptions) -> Iterator[dict[str, Any]]:
    columns = options.as_columns()
    return (item_cells(cells, place, columns) for place, cells in _table(path, kind, columns))


def _table(path: Path, kind: type[Question], columns: Columns) -> Iterator[PlacedRow]:
    others = [name for name in kind.columns if name != "question"]
    headers = [(*names, *others) for names in (("prompt",), ("chosen", "rejected"), TASK_HEADER, *LAYOUT_HEADERS)]
    headers += [("instruction", *(others or [answer])) for answer in ("response", "response_a")]
    for place, cells in read_table(path, kind.columns, *headers, columns=columns):
        for row in rows_of_task(cells, place):
            # What was nested has come out only now.
            yield place, in_our_layout(row if row is cells else _without(row, columns.ignored))


def _without(row: dict[str, Any], columns: tuple[str, ...]) -> dict[str, Any]:
    return {name: cell for name, cell in row.items() if name not in columns}


def item_cells(cells: dict[str, Any], place: str, columns: Columns = AS_NAMED) -> dict[str, Any]:
    """A row with its conversations and its context as an item's fields."""
    return with_context(with_our_names(cells, place, columns.ignored), place)


def _nameable(kind: type[Question]) -> set[str]:
    fields = (field for each in (kind, Item, Rated, Ranked, Probe) for field in each.model_fields)
    return {"prompt", "chosen", "rejected", "annotator", "history", "input", *fields}


def _content_name(item: Question, row: dict[str, Any]) -> str:
    content = item.model_dump(exclude_defaults=True, exclude=_NOT_THE_ITEM)
    # Embedded media is unpacked under the workspace, whose place must not change an id.
    if any(isinstance(entry, Unpacked) for _, entry in media_entries(row)):
        content |= item.with_files(lambda path: path.name)
    return digest_of(content)[:12]
