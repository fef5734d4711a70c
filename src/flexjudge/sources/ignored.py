"""Columns that the judge will not see. Each is named, and one that was likely meant for it is an error."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from rapidfuzz.distance import DamerauLevenshtein

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.cells import is_empty, written_list
from flexjudge.records.items import MEDIA_COLUMNS, Probe, Question
from flexjudge.sources.embedded import Unpacked, is_embedded
from flexjudge.sources.reach import media_entries

_SUFFIXES = {
    "image": "jpe?g|png|webp|gif|bmp|tiff?|avif|heic",
    "video": "mp4|mov|mkv|webm|avi|mpe?g",
    "audio": "wav|mp3|flac|ogg|m4a|aac|aiff?",
}
_MEDIA_PATHS = {kind: re.compile(rf".+\.(?:{ends})(?:\?\S*)?", re.IGNORECASE) for kind, ends in _SUFFIXES.items()}
_MEDIA_TAG = re.compile(r"<(?:img|video|audio)\b[^<>]{0,200}\bsrc=[\"']data:")
_LONGEST_PATH = 2000
_OTHER_NAMES = {
    **{kind + ending: kind for kind in _SUFFIXES for ending in ("_path", "_paths", "_file", "_url")},
    **dict.fromkeys(("reference_answer", "reference_text", "ref_answer"), "reference"),
    **dict.fromkeys(("rubric_text", "score_rubric"), "rubric"),
}
# Other tables often have a `score` or an `idx`, which is no slip for `scores` or `id`.
_WORTH_SPELLING = ("rubric", "reference", "slice", "cluster", "origin", "smiles", "system", *sorted(MEDIA_COLUMNS))


class IgnoredColumns:
    """Those of one file. It may be read many times, and each column is named once."""

    def __init__(self, path: Path, kind: type[Question]) -> None:
        self._path = path
        self._used = kind.model_fields.keys() - ({"rubric", "reference"} if kind is Probe else set())
        self._named: set[str] = set()

    def check(self, row: dict[str, Any], place: str) -> None:
        ignored = [
            column for column in row if column not in self._used and column != "annotator" and not is_empty(row[column])
        ]
        for column in ignored:
            if ours := self._meant_as(column, row):
                raise InputError(
                    f"{place}: the judge would not see {column}. Name that column {ours}, or give "
                    f"--column {ours}={column} or --ignore-column {column}. "
                    "In a profile, these are a source's `columns` and `ignore_columns`."
                )
        if new := [column for column in ignored if column not in self._named]:
            self._named.update(new)
            progress.note(f"{self._path}: ignoring the column{'s' if len(new) > 1 else ''} {', '.join(new)}")

    def _meant_as(self, column: str, row: dict[str, Any]) -> str | None:
        """The column of ours that this one most likely stands for."""
        if column in MEDIA_COLUMNS:
            return None
        ours = _nearly_spelt(column)
        if ours in self._used and ours not in row:
            return ours
        if ours in row and column in _OTHER_NAMES:
            return None
        cell = written_list(row[column])
        for entry in cell if isinstance(cell, list) else [cell]:
            if (medium := self._medium_in(entry)) and not _is_shown_anyway(entry, row):
                return medium + (column[-2:] if column.endswith(("_a", "_b")) else "")
        return None

    def _medium_in(self, cell: Any) -> str | None:
        if is_embedded(cell) or (isinstance(cell, str) and _MEDIA_TAG.match(cell)):
            return "image"
        if not isinstance(cell, str) or len(cell) > _LONGEST_PATH:
            return None
        name = cell.strip()
        medium = next((kind for kind, pattern in _MEDIA_PATHS.items() if pattern.fullmatch(name)), None)
        # A sentence may end in a file's name too.
        return medium if medium and (" " not in name or "/" in name or self._is_beside(name)) else None

    def _is_beside(self, name: str) -> bool:
        try:
            return (self._path.parent / name).is_file()
        except OSError:
            return False


def names_a_medium(cell: Any) -> bool:
    """Whether a cell, or an entry of its list, is a medium or the name of one and no more."""
    listed = written_list(cell)
    entries = listed if isinstance(listed, list) else [listed]
    names = (entry for entry in entries if isinstance(entry, str) and len(entry.split(maxsplit=1)) == 1)
    return any(map(is_embedded, entries)) or any(
        pattern.fullmatch(name[-_LONGEST_PATH:].strip()) for name in names for pattern in _MEDIA_PATHS.values()
    )


def _is_shown_anyway(cell: Any, row: dict[str, Any]) -> bool:
    """Whether a file's name only says which of the row's own media it is, or where embedded media came from."""
    if is_embedded(cell) or _MEDIA_TAG.match(cell):
        return False
    shown = (entry for _, entry in media_entries(row))
    return any(isinstance(entry, Unpacked) or Path(str(entry)).name == Path(cell.strip()).name for entry in shown)


@lru_cache(maxsize=256)
def _nearly_spelt(column: str) -> str | None:
    if column in _OTHER_NAMES:
        return _OTHER_NAMES[column]
    for ours in _WORTH_SPELLING:
        slips = 2 if len(ours) > 8 else 1
        # The first letter must match, or `preference` would pass for a slip.
        if column[:1] == ours[0] and DamerauLevenshtein.distance(column, ours) <= slips:
            return ours
    return None
