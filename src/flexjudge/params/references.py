"""A model's name, as the kind of thing that it names. `ModelParams` parses it, and carries the result."""

import re
from dataclasses import dataclass
from pathlib import Path

from flexjudge.records.files import TABLE_FORMATS, format_of


@dataclass(frozen=True)
class Rules:
    """The rule-based teacher, `rules`."""


@dataclass(frozen=True)
class RegisteredVersion:
    """A version in the registry, such as `v3` or `@champion`."""

    version: str


@dataclass(frozen=True)
class Endpoint:
    url: str


@dataclass(frozen=True)
class Recording:
    """A file of replies that were made earlier."""

    path: Path


@dataclass(frozen=True)
class Folder:
    path: Path


@dataclass(frozen=True)
class Hub:
    repository: str


ModelReference = Rules | RegisteredVersion | Endpoint | Recording | Folder | Hub


def parse(name: str) -> ModelReference:
    if name == "rules":
        return Rules()
    if "://" in name:
        return Endpoint(name)
    if re.fullmatch(r"[vV][0-9]+|@.*", name):
        return RegisteredVersion(name)
    path = Path(name)
    if path.is_dir():
        return Folder(path)
    if format_of(path) in TABLE_FORMATS:
        return Recording(path)
    # A folder under data/ need not be here, since its files may be only in the DVC remote.
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) and not name.startswith("data/"):
        return Hub(name)
    return Folder(path)
