"""The workspace: where state lives, and for whom a command runs. Each way in makes one and passes it down."""

import errno
import fcntl
import getpass
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.environment import environment
from flexjudge.records.files import medium_name, writing
from flexjudge.records.lineage import Environment
from flexjudge.store import Store
from flexjudge.store.addresses import check_address
from flexjudge.store.folder import FolderStore

HOME_MARK = ".flexjudge-home"
"""Says that the folder held nothing else when it became the home."""

SIGNING_KEY = "FLEXJUDGE_SIGNING_KEY"
TRUSTED_KEYS = "FLEXJUDGE_TRUSTED_KEYS"

# No permission, or a file system that is mounted read-only.
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


@dataclass(frozen=True)
class Workspace:
    """Making one creates nothing and connects to nothing."""

    path: Path
    """Where the home is, or will be."""
    store_location: str | None = None
    """A folder or a bucket's address. By default the store is in the home."""
    mlflow_uri: str | None = None
    """By default MLflow is a SQLite file in the home."""
    read_only: bool = False
    """For a dry run: state of an older format is read without being carried over."""
    kfp_run: str | None = None
    """From a variable rather than a task's input, which would make every run miss KFP's cache."""
    named_actor: str | None = None
    commit: str | None = None
    """Of the code, for a pod, which has no checkout."""
    image: str | None = None
    signing_key: Path | None = None
    """A private key's file."""
    trusted_keys: Path | None = None
    """A folder of public keys."""

    @classmethod
    def from_environment(cls, variables: Mapping[str, str] = os.environ) -> Self:
        store = variables.get("FLEXJUDGE_STORE") or None
        if store and "://" not in store:
            store = str(Path(store).expanduser().absolute())
        return cls(
            path=Path(variables.get("FLEXJUDGE_HOME") or ".flexjudge").expanduser().absolute(),
            store_location=store,
            mlflow_uri=variables.get("MLFLOW_TRACKING_URI") or None,
            kfp_run=variables.get("FLEXJUDGE_KFP_RUN") or None,
            named_actor=variables.get("FLEXJUDGE_ACTOR") or None,
            commit=variables.get("FLEXJUDGE_COMMIT") or None,
            image=variables.get("FLEXJUDGE_IMAGE") or None,
            signing_key=_keys_in(variables, SIGNING_KEY),
            trusted_keys=_keys_in(variables, TRUSTED_KEYS),
        )

    @property
    def home(self) -> Path:
        """Made on first use. Where it cannot be, commands that only read find nothing in it."""
        if not (self.path.exists() and any(self.path.iterdir())):
            with unless_read_only():
                self.path.mkdir(parents=True, exist_ok=True)
                (self.path / ".gitignore").write_text("*\n")
                (self.path / HOME_MARK).touch()
        return self.path

    @cached_property
    def store(self) -> Store:
        return store_at(self.store_location or str(self.home / "store"))

    @property
    def actor(self) -> str:
        return self.named_actor or getpass.getuser()

    def environment(self) -> Environment:
        return environment(self.commit, self.image)

    def media_file(self, content: bytes) -> Path:
        """A file for media that was generated or embedded, named after its content."""
        path = self.home / "media" / medium_name(content)
        if not path.exists():
            with writing(path) as file:
                file.write(content)
        return path

    @contextmanager
    def lock(self, alone: bool = False) -> Iterator[None]:
        """Commands that use the home share this lock. A clean-up or an erasure needs it alone."""
        with ExitStack() as held:
            try:
                held.enter_context(locked(self.home / "lock", shared=not alone, wait=not alone))
            except BlockingIOError:
                raise RefusedError(f"Another command is at work in {self.path}. Try again when it has ended.") from None
            yield


def _keys_in(variables: Mapping[str, str], name: str) -> Path | None:
    value = variables.get(name)
    if value and "-----BEGIN" in value:
        raise InputError(f"{name} holds a key's text. Save that in a file, and give the path.")
    return Path(value).expanduser().absolute() if value else None


def store_at(location: str, **where: str) -> Store:
    """`where` says which service has the bucket, if not the environment's. Each kind of store names its own."""
    if "://" not in location:
        return FolderStore(Path(location))
    check_address(location)
    if location.startswith("s3://"):
        from flexjudge.store.s3 import S3Store

        return S3Store(location, **where)
    from flexjudge.store.blobs import BlobStore

    return BlobStore(location, **where)


@contextmanager
def unless_read_only() -> Iterator[None]:
    """Skip a write that a reader can do without."""
    try:
        yield
    except OSError as error:
        if error.errno not in _READ_ONLY:
            raise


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
