"""The digest of a model's tensors, which stays the same when they are renamed, reordered or sharded anew."""

import hashlib
import io
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from flexjudge.records.base import digest_of
from flexjudge.store import CHUNK_BYTES, Store
from flexjudge.store.bundles import FILES_AT_ONCE, Bundle, files_in, is_settings_file, manifest_of
from flexjudge.store.folder import FolderStore

SUFFIX = ".safetensors"

# The format's own limit.
_LONGEST_HEADER = 100_000_000


def tensors_in(folder: Path) -> str:
    files = files_in(folder)
    if shards := [name for name in files if name.endswith(SUFFIX)]:
        return _digest(FolderStore(folder), shards)
    return _without_settings(manifest_of(files).files)


def tensors_of(checkpoint: Bundle) -> str:
    """The files are streamed, so none is kept on this machine."""
    files = checkpoint.manifest().files
    if shards := [checkpoint.key_of(name) for name in files if name.endswith(SUFFIX)]:
        return _digest(checkpoint.store, shards)
    return _without_settings(files)


def _without_settings(files: dict[str, str]) -> str:
    """For a hosted model, whose address and revision stand for its tensors."""
    return digest_of({name: digest for name, digest in files.items() if not is_settings_file(name)})


def _digest(store: Store, shards: list[str]) -> str:
    """Of a set, since a tied tensor may be saved once or twice."""
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        return digest_of(sorted(set().union(*pool.map(lambda key: _each_tensor(store, key), shards))))


def _each_tensor(store: Store, key: str) -> set[str]:
    with io.BufferedReader(_Stream(store.chunks(key))) as file:
        if (sizes := _sizes(file)) is not None:
            return {_hash(file, size) for size in sizes}
    # No engine loads such a file, and the engine's own error says why.
    with io.BufferedReader(_Stream(store.chunks(key))) as file:
        return {hashlib.file_digest(file, "sha256").hexdigest()}


def _sizes(file: "io.BufferedReader[_Stream]") -> list[int] | None:
    """Read the header. The tensors follow it with no gaps, in this order."""
    length = int.from_bytes(file.read(8), "little")
    if length > _LONGEST_HEADER:
        return None
    try:
        header = json.loads(file.read(length))
        spans = sorted(tensor["data_offsets"] for name, tensor in header.items() if name != "__metadata__")
        return [int(end - start) for start, end in spans]
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def _hash(file: "io.BufferedReader[_Stream]", size: int) -> str:
    digest = hashlib.sha256()
    while size > 0 and (chunk := file.read(min(size, CHUNK_BYTES))):
        digest.update(chunk)
        size -= len(chunk)
    return digest.hexdigest()


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        target = memoryview(buffer)
        count = min(len(target), len(self._rest))
        target[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count
