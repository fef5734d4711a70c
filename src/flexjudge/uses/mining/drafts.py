"""Pairs on their way through review, and the files that hold them."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from flexjudge.records.base import digest_of
from flexjudge.records.cells import Listed, Name, Text
from flexjudge.records.files import file_digest, write_rows, writing
from flexjudge.records.items import Grade, Label, Pair, Q, Question, Single
from flexjudge.sources.reach import Reach, is_unpacked
from flexjudge.store.workspace import Workspace

PAIRS_SUFFIX = ".pairs.jsonl"


class Draft(Pair):
    label: Label | None = None
    rationale: Text = ""
    labelled_by: Text = ""
    mined_from: Annotated[tuple[Name, ...], Listed] = ()
    error_tag: Text | None = None


class SingleDraft(Single):
    label: float | Grade | None = None
    system: Name | None = None
    rationale: Text = ""
    labelled_by: Text = ""
    error_tag: Text | None = None


def sheet_key(item: Question) -> str:
    """Starts with a letter, so that no spreadsheet takes it for a number."""
    return f"k{digest_of(item.id)[:12]}"


def pairs_file(sheet: Path) -> Path:
    return sheet.with_suffix(PAIRS_SUFFIX)


def with_media_in_reach(workspace: Workspace, drafts: Iterable[Q], source: Path, target: Path) -> list[Q]:
    """Media that `source` may name, but `target` may not or a clean-up would remove, is copied beside `target`."""
    before, after = Reach(workspace, source.parent), Reach(workspace, target.parent)

    def reachable(path: Path) -> Path:
        stays = after.holds(path) and not is_unpacked(workspace, path)
        if stays or not (before.holds(path) and path.is_file()):
            return path
        copy = target.with_suffix(".media") / f"{file_digest(path)[:16]}{path.suffix}"
        with path.open("rb") as original, writing(copy) as file:
            shutil.copyfileobj(original, file)
        return copy.absolute()

    return [draft.model_copy(update=draft.with_files(reachable)) for draft in drafts]


def write_items(path: Path, drafts: Iterable[Question]) -> int:
    """Each has only the fields that are in use, and names its media relative to the file."""

    def as_written(draft: Question) -> Question:
        media = draft.with_files(lambda file: os.path.relpath(file, path.parent))
        responses = draft.model_dump(include={"response", "response_a", "response_b"})
        return type(draft)(**draft.model_dump(exclude_defaults=True) | responses | media)

    return write_rows(path, map(as_written, drafts))
