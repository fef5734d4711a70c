"""Bundles: sets of files stored under the digest of their content. The manifest is written last."""

import atexit
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal, TypeVar

from pydantic import Field, field_validator

from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.params.judge import JUDGE_FILE
from flexjudge.records.base import Stored, digest_of
from flexjudge.records.files import aside, file_digest, writing
from flexjudge.store import Store, read
from flexjudge.store.addresses import SCHEMES
from flexjudge.store.workspace import Workspace

MANIFEST_FILE = "flexjudge-manifest.json"
MLFLOW_FILE = "MLmodel"
FILES_AT_ONCE = 4

BundleKind = Literal["checkpoints", "lineage", "decisions"]
S = TypeVar("S", bound=Stored)


class Manifest(Stored):
    files: dict[str, str]
    """The SHA-256 of each file."""
    weights_in: str | None = Field(default=None, pattern="^[0-9a-f]{64}$", exclude_if=lambda digest: digest is None)
    """The checkpoint that holds all of these files but the settings, where this one does not."""
    bucket: str | None = Field(
        default=None, pattern=f"^({'|'.join(SCHEMES)})", exclude_if=lambda bucket: bucket is None
    )
    """Where that one is, for whoever has downloaded this one alone."""

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, str]) -> dict[str, str]:
        if any(PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts for name in files):
            raise ValueError("a name leads out of the folder.")
        return dict(sorted(files.items()))

    @property
    def digest(self) -> str:
        return digest_of(self.files)


def is_settings_file(name: str) -> bool:
    """Whether a checkpoint's file follows from its settings. The processor's says how images are tiled."""
    return name in (JUDGE_FILE, MLFLOW_FILE) or (name.endswith("processor_config.json") and "/" not in name)


def can_hold_items(name: str) -> bool:
    """Whether an erasure may rewrite a file of evidence or lineage. It never changes a decision or a summary."""
    return name.endswith((".jsonl", ".html"))


def assembled(files: dict[str, Path], manifest: Manifest | None = None) -> Path:
    """A folder of links to the files, which lasts as long as the process. The workspace may be read-only."""
    folder = Path(tempfile.mkdtemp(prefix="flexjudge-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(path.resolve())
    if manifest:
        Manifest(files=manifest.files).save(folder / MANIFEST_FILE)
    return folder


def files_in(folder: Path) -> dict[str, Path]:
    """A folder's files by relative name, apart from hidden ones and the manifest."""
    named = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {name: path for name, path in named.items() if name != MANIFEST_FILE and "/." not in f"/{name}"}


def manifest_of(files: dict[str, Path]) -> Manifest:
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        return Manifest(files=dict(zip(files, pool.map(file_digest, files.values()), strict=True)))


def sealed_digest(folder: Path, verified: Manifest | None = None) -> str:
    """The digest of a folder's files, which must match the manifest among them where there is one.

    Those that the caller has just `verified` are not read again.
    """
    known = verified.files if verified else {}
    others = manifest_of({name: path for name, path in files_in(folder).items() if name not in known})
    found = Manifest(files=known | others.files)
    if (folder / MANIFEST_FILE).exists():
        listed = Manifest.load(folder / MANIFEST_FILE).files
        if changed := sorted(name for name in listed | found.files if listed.get(name) != found.files.get(name)):
            raise RefusedError(f"{folder / changed[0]} does not match the checkpoint's manifest.")
    return found.digest


@dataclass(frozen=True)
class Bundle:
    workspace: Workspace
    kind: BundleKind
    digest: str
    history: Callable[[str], list[str]] = field(default=lambda digest: [digest], compare=False)
    """From a file's digest in the manifest to all that it has had, since an erasure gives it a new one."""

    @classmethod
    def put(
        cls, workspace: Workspace, kind: BundleKind, files: dict[str, Path], manifest: Manifest | None = None
    ) -> "Bundle":
        """Send what is missing or damaged, and read each file back. Safe to repeat after an interruption."""
        store, listed = workspace.store, manifest or manifest_of(files)
        bundle = cls(workspace, kind, listed.digest)

        def send(name: str) -> None:
            key = bundle._key_under(listed, name)
            if _hash(store, key) == listed.files[name]:
                return
            try:
                store.upload(key, files[name])
            except ServiceError:
                # On Azure, the first of two uploads to end discards the other's parts. Both had the same file.
                if _hash(store, key) == listed.files[name]:
                    return
                raise
            # Some S3 servers accept a wrong SHA-256 checksum, so only reading back proves what they hold.
            if _hash(store, key) != listed.files[name]:
                store.delete(key)
                raise RefusedError(f"{files[name]} does not match its digest. It changed, or the store damaged it.")

        if unknown := files.keys() ^ listed.files.keys():
            raise RefusedError(f"{min(unknown)} was added or removed after the manifest was written.")
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            list(pool.map(send, files))
        store.write(f"{bundle.key}/{MANIFEST_FILE}", listed.encode())
        return bundle

    @property
    def store(self) -> Store:
        return self.workspace.store

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.digest}"

    def uri(self, name: str = "") -> str:
        return self.store.uri(f"{self.key}/{name}".rstrip("/"))

    @property
    def holder(self) -> "Bundle":
        """The checkpoint that has this one's weights among its own files. That is most often itself."""
        other = self.manifest().weights_in
        return Bundle(self.workspace, self.kind, other) if other else self

    def key_of(self, name: str) -> str:
        """Where one of its files is stored."""
        return self._key_under(self.manifest(), name)

    def manifest(self) -> Manifest:
        return self._manifest

    def digests(self) -> dict[str, str]:
        """The SHA-256 that each file must have now."""
        return {name: self._history_of(name, digest)[-1] for name, digest in self.manifest().files.items()}

    def problems(self) -> list[str]:
        """Hash every file again, and name each one that is changed, missing or not in the manifest."""
        try:
            manifest = self._read_manifest()
            keys = {
                self._key_under(manifest, name): self._history_of(name, digest)
                for name, digest in manifest.files.items()
            }
        except RefusedError as error:
            return [str(error)]
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            found = dict(zip(keys, pool.map(lambda key: _hash(self.store, key), keys), strict=True))
        wrong = [key for key in keys if found[key] != keys[key][-1]]
        stored = {f"{self.key}/{name}" for name in self.store.sizes(self.key) if "/." not in f"/{name}"}
        extra = sorted(stored - {*keys, f"{self.key}/{MANIFEST_FILE}"})
        return [self._problem(key, found[key], keys[key]) for key in wrong] + [
            f"{self.store.uri(key)} is not in the manifest." for key in extra
        ]

    def verify(self) -> None:
        if problems := self.problems():
            raise RefusedError(" ".join(problems))

    def read(self, name: str) -> bytes:
        """One small file, verified."""
        data = b"".join(self._chunks(name))
        self._require(name, hashlib.sha256(data).hexdigest())
        return data

    def record(self, kind: type[S], name: str) -> S:
        return kind.decode(self.read(name), self.uri(name))

    def folder(self) -> Path:
        """The verified files on this machine: in place, or downloaded once."""
        manifest, root = self.manifest(), self.store.path("")
        if root:
            self.verify()
        else:
            root = self._downloads
            for name, digest in self.digests().items():
                self._download(name, digest)
            manifest.save(root / self.key / MANIFEST_FILE)
        if manifest.weights_in is None:
            return root / self.key
        return assembled({name: root / self.key_of(name) for name in manifest.files}, manifest)

    def keep_as_download(self, folder: Path) -> None:
        """Move the files that this bundle was put from to where they would be downloaded."""
        if self.store.path(self.key):
            return
        # First as a whole, so that a kill leaves no part of it under its name.
        folder = folder.rename(aside(folder))
        for name in self.manifest().files:
            copy = self._downloads / self.key_of(name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(copy)

    @property
    def _downloads(self) -> Path:
        return self.workspace.home / "cache"

    @cached_property
    def _manifest(self) -> Manifest:
        return self._read_manifest()

    def _read_manifest(self) -> Manifest:
        try:
            data = read(self.store, f"{self.key}/{MANIFEST_FILE}")
            manifest = Manifest.decode(data, self.uri(MANIFEST_FILE))
        except (FileNotFoundError, NotADirectoryError):
            raise RefusedError(f"{self.uri(MANIFEST_FILE)} is missing.") from None
        except InputError as error:
            raise RefusedError(str(error)) from None
        if manifest.digest != self.digest or manifest.encode() != data:
            raise RefusedError(f"{self.uri(MANIFEST_FILE)} has changed.")
        return manifest

    def _key_under(self, manifest: Manifest, name: str) -> str:
        is_shared = manifest.weights_in and not is_settings_file(name)
        return f"{self.kind}/{manifest.weights_in if is_shared else self.digest}/{name}"

    def _download(self, name: str, digest: str) -> None:
        copy = self._downloads / self.key_of(name)
        if copy.is_file() and file_digest(copy) == digest:
            return
        with writing(copy) as file:
            received = hashlib.sha256()
            for chunk in self._chunks(name):
                received.update(chunk)
                file.write(chunk)
            self._require(name, received.hexdigest())

    def _history_of(self, name: str, digest: str) -> list[str]:
        return self.history(digest) if self.kind != "checkpoints" and can_hold_items(name) else [digest]

    def _require(self, name: str, found: str) -> None:
        history = self._history_of(name, self.manifest().files.get(name, ""))
        if found != history[-1]:
            raise RefusedError(self._problem(self.key_of(name), found, history))

    def _problem(self, key: str, found: str | None, history: list[str]) -> str:
        if found in history:
            return f"{self.store.uri(key)} still holds an erased item. Run `flexjudge erase` again."
        return f"{self.store.uri(key)} {'has changed' if found else 'is missing'}."

    def _chunks(self, name: str) -> Iterator[bytes]:
        try:
            yield from self.store.chunks(self.key_of(name))
        except FileNotFoundError:
            raise RefusedError(f"{self.store.uri(self.key_of(name))} is missing.") from None


def _hash(store: Store, key: str) -> str | None:
    digest = hashlib.sha256()
    try:
        for chunk in store.chunks(key):
            digest.update(chunk)
    except FileNotFoundError:
        return None
    return digest.hexdigest()
