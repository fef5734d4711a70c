"""Files that appear whole or not at all, and their digests."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from flexjudge.errors import WRITE_FAILURES, InputError

PARTIAL = ".partial"
TABLE_FORMATS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".parquet", ".xlsx")

M = TypeVar("M", bound=BaseModel)


def aside(path: Path) -> Path:
    """A fresh hidden name beside `path`, for work that is renamed when finished."""
    make_folder(path.parent)
    return path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")


def format_of(path: Path) -> str:
    """The name's ending, such as `.jsonl`, whether or not `.gz` follows it."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def medium_name(content: bytes) -> str:
    """An item with no id gets one from its media's names, so the judge and the recorder must name them alike."""
    return hashlib.sha256(content).hexdigest()[:32]


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{path} is not a folder. Name one to write in.") from None


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Write a file aside, and rename it into place on success."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    draft = aside(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        # A failed write names no file, and the draft's name would mean nothing to anyone.
        if error.filename == str(draft) or (error.filename is None and error.errno in WRITE_FAILURES):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_folder(path: Path, marker: str) -> Iterator[Path]:
    """Fill a folder aside, and rename it into place on success.

    An existing folder is replaced only when it is empty or holds `marker`, which shows that we wrote it.
    """
    if path.exists() and not (path / marker).exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} holds other files, which would be replaced. Name a new or empty folder.")
    path = path.resolve()
    draft, old = aside(path), aside(path)
    draft.mkdir()
    try:
        yield draft
        if path.exists():
            path.rename(old)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any failure to read it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def check_output(out: Path, *inputs: Path | str | None, suffix: str = ".jsonl") -> None:
    """Before the work starts, refuse an output that would replace an input, or could not be written or read back."""
    if any(name and Path(name).resolve() == out.resolve() for name in inputs):
        raise InputError(f"{out} is also an input, which would be overwritten. Name another file.")
    if out.suffix.lower() != suffix:
        raise InputError(f"{out}: the output's name must end in {suffix}.")
    try:
        if out.is_dir():
            raise InputError(f"{out} is a folder. Name a file to write.")
        nearest = next(folder for folder in out.absolute().parents if folder.is_symlink() or folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except NotADirectoryError:
        raise InputError(f"{out.parent} is not a folder. Name one to write in.") from None
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Name another file.") from None


def row_line(row: BaseModel) -> bytes:
    """With the fields that the row was given."""
    return row.model_dump_json(exclude_unset=True).encode() + b"\n"


def write_rows(path: Path, rows: Iterable[BaseModel]) -> int:
    """Write JSON Lines, and count them."""
    count = 0
    with writing(path) as file:
        for row in rows:
            file.write(row_line(row))
            count += 1
    return count


def read_rows(path: Path, kind: type[M]) -> Iterator[M]:
    """What `write_rows` wrote."""
    with reading(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield kind.model_validate_json(line)
            except ValidationError:
                raise InputError(f"{path}, line {number} is not as flexjudge wrote it.") from None


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
