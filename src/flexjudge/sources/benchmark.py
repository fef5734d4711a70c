"""The declaration of a public data set, and what its reader may need."""

import csv
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from flexjudge.errors import InputError
from flexjudge.params.sources import TaskName
from flexjudge.records.base import quoted
from flexjudge.records.files import reading
from flexjudge.records.items import Item, Labelled, Probe, Ranked, Rated
from flexjudge.sources.tables import read_table

T = TypeVar("T")
Native = Iterator[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class Benchmark:
    name: str
    modality: str
    licence: str
    read: Callable[[Path], Native]
    """From the folder of its files to rows in our items format, each with its place."""
    kind: type[Labelled] = Item
    task: TaskName | None = None
    scale: tuple[float, float] | None = None
    repository: str | None = None
    """On the Hugging Face hub, with the patterns of the `files` that are needed."""
    files: tuple[str, ...] = ()
    access: str = ""
    """How to get what the hub does not have."""
    for_training: bool = False
    adversarial: bool = False
    official: str = "accuracy"
    """The figure of `flexjudge score` that follows the benchmark's own scorer."""
    also_shown: tuple[str, ...] = ()
    """Further figures without which its accuracy would mislead."""
    published: Mapping[str, float] = field(default_factory=dict)
    """Other people's results on that figure, from the Flex-Judge paper's tables."""

    @property
    def use(self) -> str:
        if self.for_training:
            return "training"
        return self.task or {Item: "pair", Rated: "score", Ranked: "ranking", Probe: "probe"}[self.kind]

    @property
    def how_to_get(self) -> str:
        hub = f"From the hub: {self.repository}." if self.repository else ""
        return f"{hub} {self.access}".strip()


class Cells(dict[str, Any]):
    """A native row. A missing column or an unknown value is an error that names the place."""

    def __init__(self, place: str, cells: Mapping[str, Any]) -> None:
        super().__init__(cells)
        self.place = place

    def __missing__(self, column: str) -> Any:
        raise InputError(f"{self.place}: {column} is missing. Is this the benchmark's own layout?")

    def coded(self, column: str, meanings: Mapping[str, T]) -> T:
        if (value := str(self[column]).strip()) not in meanings:
            raise InputError(f"{self.place}: {column} {quoted(value)} is not one of {', '.join(meanings)}.")
        return meanings[value]

    def picture(self, column: str) -> bytes | str | None:
        """An image that a Parquet file embeds, or names."""
        cell: bytes | str | dict[str, bytes | str] | None = self[column]
        if isinstance(cell, dict):
            return cell.get("bytes") or cell.get("path")
        return cell


def find(folder: Path, pattern: str) -> list[Path]:
    if not (paths := sorted(folder.rglob(pattern))):
        raise InputError(f"{folder} has no file like {pattern}. `flexjudge suites` says how to get each suite.")
    return paths


def rows(folder: Path, pattern: str, *required: str) -> Iterator[Cells]:
    return (Cells(place, row) for path in find(folder, pattern) for place, row in read_table(path, required))


def headless_rows(path: Path, *columns: str) -> Iterator[Cells]:
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        for number, cells in enumerate(csv.reader(file), 1):
            if cells:
                yield Cells(f"{path}, row {number}", dict(zip(columns, cells, strict=False)))
