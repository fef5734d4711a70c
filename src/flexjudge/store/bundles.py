"""Bundles: sets of files stored under the digest of their content. The manifest is written last."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, TypeVar

from pydantic import field_validator

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.base import Stored, digest_of
from flexjudge.records.files import file_digest, writing
from flexjudge.store import Store, read
from flexjudge.store.folder import FolderStore
from flexjudge.store.workspace import Workspace

MANIFEST_FILE = "flexjudge-manifest.json"
FILES_AT_ONCE = 4

BundleKind = Literal["checkpoints", "lineage", "decisions"]
S = TypeVar("S", bound=Stored)


class Manifest(Stored):
    files: dict[str, str]
    """The SHA-256 of each file."""

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, str]) -> dict[str, str]:
        if any(PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts for name in files):
            raise ValueError("a name leads out of the folder.")
        return dict(sorted(files.items()))

    @property
    def digest(self) -> str:
        return digest_of(self.files)


def files_in(folder: Path) -> dict[str, Path]:
    """A folder's files by relative name, apart from hidden ones and the manifest."""
    named = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {name: path for name, path in named.items() if name != MANIFEST_FILE and "/." not in f"/{name}"}


def manifest_of(files: dict[str, Path]) -> Manifest:
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        return Manifest(files=dict(zip(files, pool.map(file_digest, files.values()), strict=True)))


def sealed_digest(folder: Path) -> str:
    """The digest of a folder's files, which must match the manifest among them where there is one."""
    found = manifest_of(files_in(folder))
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

    @classmethod
    def put(
        cls, workspace: Workspace, kind: BundleKind, files: dict[str, Path], manifest: Manifest | None = None
    ) -> "Bundle":
        """Send what is missing or damaged, and read each file back. Safe to repeat after an interruption."""
        store, listed = workspace.store, manifest or manifest_of(files)
        bundle = cls(workspace, kind, listed.digest)
        present = store.sizes(bundle.key)

        def send(name: str) -> None:
            if name in present and bundle._hash(name) == listed.files[name]:
                return

            store.upload(f"{bundle.key}/{name}", files[name])
            # Some S3 servers accept a wrong SHA-256 checksum, so only reading back proves what they hold.
            if bundle._hash(name) != listed.files[name]:
                store.delete(f"{bundle.key}/{name}")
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

    def manifest(self) -> Manifest:
        try:
            data = read(self.store, f"{self.key}/{MANIFEST_FILE}")
            manifest = Manifest.decode(data, self.uri(MANIFEST_FILE))
        except FileNotFoundError:
            raise RefusedError(f"{self.uri(MANIFEST_FILE)} is missing.") from None
        except InputError as error:
            raise RefusedError(str(error)) from None
        if manifest.digest != self.digest or manifest.encode() != data:
            raise RefusedError(f"{self.uri(MANIFEST_FILE)} has changed.")
        return manifest

    def problems(self) -> list[str]:
        """Hash every file again, and name each one that is changed, missing or not in the manifest."""
        try:
            listed = self.manifest().files
        except RefusedError as error:
            return [str(error)]
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            found = dict(zip(listed, pool.map(self._hash, listed), strict=True))
        wrong = [name for name in listed if found[name] != listed[name]]
        extra = sorted(self.store.sizes(self.key).keys() - {*listed, MANIFEST_FILE})
        return [f"{self.uri(name)} {'has changed' if found[name] else 'is missing'}." for name in wrong] + [
            f"{self.uri(name)} is not in the manifest." for name in extra if "/." not in f"/{name}"
        ]

    def verify(self) -> None:
        if problems := self.problems():
            raise RefusedError(" ".join(problems))

    def read(self, name: str) -> bytes:
        """One small file, verified."""
        data = b"".join(self._chunks(name))
        if hashlib.sha256(data).hexdigest() != self.manifest().files.get(name):
            raise RefusedError(f"{self.uri(name)} has changed.")
        return data

    def record(self, kind: type[S], name: str) -> S:
        return kind.decode(self.read(name), self.uri(name))

    def folder(self) -> Path:
        """The verified files on this machine: in place, or downloaded once."""
        if path := self.store.path(self.key):
            self.verify()
            return path
        manifest, cache = self.manifest(), FolderStore(self.workspace.home / "cache")
        for name, digest in manifest.files.items():
            copy = cache.path(f"{self.key}/{name}")
            if not (copy.is_file() and file_digest(copy) == digest):
                with writing(copy) as file:
                    received = hashlib.sha256()
                    for chunk in self._chunks(name):
                        received.update(chunk)
                        file.write(chunk)
                    if received.hexdigest() != digest:
                        raise RefusedError(f"{self.uri(name)} has changed.")
        manifest.save(cache.path(f"{self.key}/{MANIFEST_FILE}"))
        return cache.path(self.key)

    def keep_as_download(self, folder: Path) -> None:
        """Move the folder that this bundle was put from to where it would be downloaded."""
        copy = FolderStore(self.workspace.home / "cache").path(self.key)
        if not (self.store.path(self.key) or copy.exists()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(copy)

    def _chunks(self, name: str) -> Iterator[bytes]:
        try:
            yield from self.store.chunks(f"{self.key}/{name}")
        except FileNotFoundError:
            raise RefusedError(f"{self.uri(name)} is missing.") from None

    def _hash(self, name: str) -> str | None:
        digest = hashlib.sha256()
        try:
            for chunk in self._chunks(name):
                digest.update(chunk)
        except RefusedError:
            return None
        return digest.hexdigest()
