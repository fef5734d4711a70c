"""What a file's items were written to be labelled for. It lies beside the file, so `label` can name the next step."""

import shlex
from pathlib import Path

from flexjudge.records.base import Stored
from flexjudge.records.files import file_digest


class Purpose(Stored):
    items: str
    """The digest of the file, which another command may since have replaced."""
    words: list[str]
    """Of the command that takes the labels as --labels."""


def save_purpose(items: Path, words: list[str]) -> None:
    Purpose(items=file_digest(items), words=words).save(_beside(items))


def waiting_command(items: Path, labels: Path) -> str | None:
    purpose = Purpose.load(_beside(items)) if _beside(items).is_file() else None
    if purpose is None or purpose.items != file_digest(items):
        return None
    return shlex.join(["flexjudge", *purpose.words, "--labels", str(labels)])


def _beside(items: Path) -> Path:
    return items.with_suffix(".purpose.json")
