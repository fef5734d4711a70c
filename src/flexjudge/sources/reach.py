"""Where a data file's media may lie. Otherwise a file from elsewhere could have any local picture sent to a judge."""

import os
from pathlib import Path
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.items import MEDIA_COLUMNS
from flexjudge.sources.urls import is_url
from flexjudge.store.workspace import Workspace


class Reach:
    """The file's own folder and the workspace, with links followed."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace = workspace
        self._folder = folder.resolve()
        # In the Hugging Face cache, a snapshot's files are links to the blobs beside it.
        blobs = [above.parent / "blobs" for above in self._folder.parents if above.name == "snapshots"]
        self._roots = [self._folder, Path.cwd().resolve(), *blobs]

    def holds(self, path: Path | str) -> bool:
        real = Path(os.path.realpath(self._folder / path))
        return any(real.is_relative_to(root) for root in self._roots) or is_unpacked(self._workspace, real)

    def require(self, row: dict[str, Any], place: str) -> None:
        for column, entry in media_entries(row):
            if not isinstance(entry, str | Path) or is_url(entry):
                continue
            if "\0" in str(entry):
                raise InputError(f"{place}: {column} {quoted(str(entry))} is not a path.")
            if not self.holds(entry):
                raise InputError(
                    f"{place}: {column} {quoted(str(entry))} lies outside the file's folder and the workspace. "
                    "To use it, give --allow-outside-media or set `allow_outside_media: true`."
                )


def is_unpacked(workspace: Workspace, path: Path) -> bool:
    """Whether the file is where embedded and fetched media is put."""
    return path.parent.name == "media" and path.parent.resolve() == (workspace.path / "media").resolve()


def media_entries(row: dict[str, Any]) -> list[tuple[str, Any]]:
    """Each medium that a row names, with its column."""
    cells = ((column, row[column]) for column in sorted(MEDIA_COLUMNS & row.keys()))
    return [
        (column, entry)
        for column, cell in cells
        for entry in (cell if isinstance(cell, list | tuple) else [cell])
        if entry
    ]
