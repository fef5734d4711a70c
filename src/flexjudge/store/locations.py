"""Where state lives, as the environment says."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.files import writing
from flexjudge.store import Store
from flexjudge.store.folder import FolderStore

HOME_MARK = ".flexjudge-home"
"""Says that the folder held nothing else when it became the home."""


def home() -> Path:
    path = Path(os.environ.get("FLEXJUDGE_HOME") or ".flexjudge").expanduser().absolute()
    if not (path.exists() and any(path.iterdir())):
        path.mkdir(parents=True, exist_ok=True)
        (path / ".gitignore").write_text("*\n")
        (path / HOME_MARK).touch()
    return path


def media_file(content: bytes) -> Path:
    """A file for media that was generated or embedded, named after its content."""
    path = home() / "media" / hashlib.sha256(content).hexdigest()[:32]
    if not path.exists():
        with writing(path) as file:
            file.write(content)
    return path


@contextmanager
def occupying(alone: bool = False) -> Iterator[None]:
    """Commands that write under the home share this lock. A clean-up needs it alone."""
    with (home() / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            raise RefusedError(f"Another command is at work in {home()}. Clean up when it has ended.") from None
        yield


def open_store(location: str | None = None) -> Store:
    location = location or os.environ.get("FLEXJUDGE_STORE")
    if not location:
        return FolderStore(home() / "store")
    if location.startswith("s3://") and "@" not in location:
        from flexjudge.store.s3 import S3Store

        return S3Store(location)
    if "://" in location:
        raise InputError("FLEXJUDGE_STORE must be a folder or s3://BUCKET/PREFIX, with no credentials in it.")
    return FolderStore(Path(location).expanduser().absolute())
