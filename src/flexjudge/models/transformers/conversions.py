"""Converted models, kept in the user's cache folder under the digest of the tensors that they came from.

The weights are verified and loaded first, whatever is here. An entry only saves converting them again.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from pydantic import Field

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.records.base import Stored, digest_of
from flexjudge.store.bundles import MANIFEST_FILE, Manifest, files_in, manifest_of
from flexjudge.store.workspace import locked

# Room for a laptop judge's base, candidate, champion and anchors. The latest two entries stay, whatever their size.
KEPT_BYTES = 4 * 10**9
KEPT_DIGESTS = 100

Convert = Callable[[Callable[[int], Path]], None]
"""Writes numbered files. It is given the function that names them."""


def digest_of_tensors(tensors: Iterable[Any], *settings: object) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for tensor in tensors:
        digest.update(repr(tuple(tensor.shape)).encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


class _Remembered(Stored):
    key: str
    digest: str = Field(pattern="^[0-9a-f]{64}$")


class TensorDigests:
    """A sealed checkpoint's files have just been hashed, so its tensors are hashed only the first time.

    What is remembered holds for the manifest that was verified, and for those very files while nothing touches them.
    """

    def __init__(self, folder: Path | None) -> None:
        """To be made before the folder is loaded. Without one, nothing is remembered."""
        self._folder, self._state = folder, _state_of(folder)

    def of(self, part: str, tensors: Iterable[Any], *settings: object) -> str:
        if self._state is None or self._state != _state_of(self._folder):
            return digest_of_tensors(tensors, *settings)
        key = digest_of([self._state, part, repr(settings), transformers.__version__])
        path = _root() / f"{key}.json"
        with suppress(FlexjudgeError):
            if (remembered := _Remembered.load(path)).key == key:
                return remembered.digest
        digest = digest_of_tensors(tensors, *settings)
        with suppress(OSError, FlexjudgeError):
            _root().mkdir(mode=0o700, parents=True, exist_ok=True)
            _Remembered(key=key, digest=digest).save(path)
        return digest


def _state_of(folder: Path | None) -> str | None:
    if folder is None or not (folder / MANIFEST_FILE).is_file():
        return None
    stats = {name: path.stat() for name, path in files_in(folder).items() if name.endswith(".safetensors")}
    marks = {name: (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats.items()}
    return digest_of([Manifest.load(folder / MANIFEST_FILE).digest, marks])


def _root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "flexjudge", "converted").expanduser()


@contextmanager
def converted(key: str, convert: Convert) -> Iterator[list[Path]]:
    """The files, in order, which last until the context ends. A damaged entry is made again."""
    root = _root()
    with ExitStack() as stack:
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # One at a time, so that none removes or rewrites what another is loading.
            stack.enter_context(locked(root / "lock"))
            files = _entry(root / key, convert)
            _remove_least_used(root)
        except OSError as error:
            progress.note(f"The converted model cannot be kept in {root}: {error.strerror}")
            files = _entry(Path(stack.enter_context(TemporaryDirectory()), key), convert)
        yield files


def _entry(folder: Path, convert: Convert) -> list[Path]:
    if not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        convert(lambda number: folder / f"{folder.name}-{number:04}.onnx")
        manifest_of(files_in(folder)).save(folder / MANIFEST_FILE)
    with suppress(OSError):
        os.utime(folder, ns=(time.time_ns(),) * 2)
    return list(files_in(folder).values())


def _is_whole(folder: Path) -> bool:
    """Files are named after their entry, so that a copy of another entry does not pass for this one."""
    try:
        listed = Manifest.load(folder / MANIFEST_FILE).files
    except FlexjudgeError:
        return False
    return listed == manifest_of(files_in(folder)).files and {name[: len(folder.name)] for name in listed} == {
        folder.name
    }


def _remove_least_used(root: Path) -> None:
    entries = sorted(filter(Path.is_dir, root.iterdir()), key=lambda entry: -entry.stat().st_mtime_ns)
    totals = accumulate(sum(file.stat().st_size for file in entry.iterdir()) for entry in entries)
    for entry, total in list(zip(entries, totals, strict=True))[2:]:
        if total > KEPT_BYTES:
            shutil.rmtree(entry, ignore_errors=True)
    for digest in sorted(root.glob("*.json"), key=os.path.getmtime)[:-KEPT_DIGESTS]:
        digest.unlink()
