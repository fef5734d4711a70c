"""Media that a table holds itself: bytes in Parquet, and base64 or data URLs in text."""

import base64
import binascii
import re
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.cells import written_list
from flexjudge.records.items import MEDIA_COLUMNS
from flexjudge.store.workspace import Workspace

_DATA_URL = re.compile(r"data:[\w/+.;=-]*;base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{32,}+={0,2}")
# How JPEG, PNG, GIF, WebP and WAV begin in base64. Other formats are told from a path by their length.
_BEGINNINGS = ("/9j/", "iVBORw0KGgo", "R0lGOD", "UklGR")
_LONGEST_PATH = 1024


class Unpacked(str):
    """The path of the file that embedded media was written to."""


def with_unpacked_media(workspace: Workspace, row: dict[str, Any], place: str) -> dict[str, Any]:
    return row | {
        column: _unpacked(workspace, row[column], f"{place}: {column}") for column in MEDIA_COLUMNS & row.keys()
    }


def is_embedded(cell: Any) -> bool:
    if isinstance(cell, dict):
        return bool(cell.get("bytes"))
    if not isinstance(cell, str):
        return isinstance(cell, bytes)
    text = cell.strip()
    could_be_base64 = text.startswith(_BEGINNINGS) or len(text) > _LONGEST_PATH
    return bool(_DATA_URL.match(text) or (could_be_base64 and _BASE64.fullmatch(text)))


def _unpacked(workspace: Workspace, cell: Any, place: str) -> Any:
    cell = written_list(cell)
    if isinstance(cell, list):
        return [_unpacked(workspace, entry, place) for entry in cell]
    if isinstance(cell, dict) and cell.keys() & {"bytes", "path"}:
        # As Hugging Face's `datasets` stores a medium.
        return _unpacked(workspace, cell.get("bytes") or cell.get("path"), place)
    if not is_embedded(cell):
        return cell
    return Unpacked(workspace.media_file(cell if isinstance(cell, bytes) else _decoded(cell, place)))


def _decoded(text: str, place: str) -> bytes:
    try:
        return base64.b64decode(text.rpartition(",")[2])
    except (binascii.Error, ValueError):
        raise InputError(f"{place} is not whole base64. A spreadsheet may have cut the cell short.") from None
