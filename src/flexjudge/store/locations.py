"""Where state lives, as the environment says."""

import errno
import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.files import writing
from flexjudge.store import Store
from flexjudge.store.folder import FolderStore

HOME_MARK = ".flexjudge-home"
"""Says that the folder held nothing else when it became the home."""

# No permission, or a file system that is mounted read-only.
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def home() -> Path:
    """Made on first use. Where it cannot be, commands that only read find nothing in it."""
    path = Path(os.environ.get("FLEXJUDGE_HOME") or ".flexjudge").expanduser().absolute()
    if not (path.exists() and any(path.iterdir())):
        with unless_read_only():
            path.mkdir(parents=True, exist_ok=True)
            (path / ".gitignore").write_text("*\n")
            (path / HOME_MARK).touch()
    return path


@contextmanager
def unless_read_only() -> Iterator[None]:
    """Skip a write that a reader can do without."""
    try:
        yield
    except OSError as error:
        if error.errno not in _READ_ONLY:
            raise


def media_file(content: bytes) -> Path:
    """A file for media that was generated or embedded, named after its content."""
    path = home() / "media" / hashlib.sha256(content).hexdigest()[:32]
    if not path.exists():
        with writing(path) as file:
            file.write(content)
    return path


@contextmanager
def locked(path: Path, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock that ends with its process. Without `wait`, one that is taken raises BlockingIOError.

    Not `filelock`: its file lock cannot be shared, and its reader-writer lock is a SQLite database opened for writing.
    """
    if not path.exists():
        with unless_read_only():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    if not path.exists():
        # Nobody has taken this lock, and this process cannot change what it guards.
        yield
        return
    # NFS gives an exclusive lock only on a file that is open for writing.
    with path.open("r+" if os.access(path, os.W_OK) else "r") as file:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
        yield


@contextmanager
def home_lock(alone: bool = False) -> Iterator[None]:
    """Commands that use the home share this lock. A clean-up needs it alone."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(home() / "lock", shared=not alone, wait=not alone))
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
