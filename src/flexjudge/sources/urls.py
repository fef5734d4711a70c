"""Media that a data file names by URL. Nothing is fetched unless the user allows it."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from flexjudge.errors import InputError
from flexjudge.records.files import writing
from flexjudge.records.items import MEDIA_COLUMNS
from flexjudge.store import CHUNK_BYTES
from flexjudge.store.workspace import Workspace

MAX_BYTES = 1_000_000_000


def is_url(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower().startswith(("http://", "https://"))


def with_local_media(row: dict[str, Any], place: str, downloads: Workspace | None) -> dict[str, Any]:
    def local(cell: Any, column: str) -> Any:
        if isinstance(cell, list | tuple):
            return [local(entry, column) for entry in cell]
        if not is_url(cell):
            return cell
        if downloads is None:
            raise InputError(f"{place}: {column} is a URL. To fetch it, give --allow-urls or set `allow_urls: true`.")
        return _download(downloads, cell.strip(), f"{place}: {column}")

    return row | {column: local(row[column], column) for column in MEDIA_COLUMNS & row.keys()}


def _download(workspace: Workspace, url: str, place: str) -> Path:
    """Once for each URL. A signed URL is a secret, so no message quotes it."""
    path = workspace.home / "media" / hashlib.sha256(url.encode()).hexdigest()[:32]
    if not path.exists():
        try:
            with urlopen(url, timeout=30) as response, writing(path) as file:
                while chunk := response.read(CHUNK_BYTES):
                    file.write(chunk)
                    if file.tell() + (response.length or 0) > MAX_BYTES:
                        raise InputError(f"{place} is over the limit of {MAX_BYTES:,} bytes.")
                if response.length:
                    raise OSError("the reply ended early")
        except (OSError, ValueError, HTTPException) as error:
            cause = error if isinstance(error, OSError) else "the URL or its reply is not valid"
            raise InputError(f"{place} could not be fetched: {cause}.") from None
    return path
