"""Where state lives, as the environment says."""

import os
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.store import Store
from flexjudge.store.folder import FolderStore


def home() -> Path:
    path = Path(os.environ.get("FLEXJUDGE_HOME") or ".flexjudge").expanduser().absolute()
    if not path.exists():
        path.mkdir(parents=True, exist_ok=True)
        (path / ".gitignore").write_text("*\n")
    return path


def open_store() -> Store:
    location = os.environ.get("FLEXJUDGE_STORE")
    if not location:
        return FolderStore(home() / "store")
    if location.startswith("s3://") and "@" not in location:
        from flexjudge.store.s3 import S3Store

        return S3Store(location)
    if "://" in location:
        raise InputError("FLEXJUDGE_STORE must be a folder or s3://BUCKET/PREFIX, with no credentials in it.")
    return FolderStore(Path(location).expanduser().absolute())
