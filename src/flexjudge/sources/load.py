"""Open a source. Its items are read anew on each pass, so memory does not grow with it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Generic

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.params.section import suggest
from flexjudge.params.sources import GENERATED as GENERATED
from flexjudge.params.sources import IMAGE_FOLDER, Source
from flexjudge.records.base import digest_of, quoted
from flexjudge.records.columns import AS_NAMED
from flexjudge.records.files import file_digest
from flexjudge.records.items import Item, Labelled, Pair, Probe, Q, Question
from flexjudge.records.lineage import DataSet
from flexjudge.sources.benchmark import Benchmark
from flexjudge.sources.catalog import catalog
from flexjudge.sources.files import ItemFile, confined, items_of, kind_of_file, kind_of_pairs
from flexjudge.sources.imagefolder import ImageFolder
from flexjudge.store.hub import snapshot
from flexjudge.store.workspace import Workspace

GENERATED_SIZE = 128
REVISION_FILE = "REVISION"


@dataclass(frozen=True)
class Items(Generic[Q]):
    source: Source
    read: Callable[[], Iterator[Q]]
    revision: str | None = None
    left_out: frozenset[str] = frozenset()
    """The ids of items that were erased. No other takes their place under the limit."""

    def __iter__(self) -> Iterator[Q]:
        generated = self.source.source.startswith(GENERATED)
        items = islice(self.read(), self.source.limit or (GENERATED_SIZE if generated else None))
        return (
            item.guided(self.source.rubric, self.source.reference) for item in items if item.id not in self.left_out
        )

    def without(self, is_erased: Callable[[Q], bool]) -> "Items[Q]":
        erased = frozenset(item.id for item in self if is_erased(item))
        if erased:
            more = f" and {len(erased) - 1:,} more" if len(erased) > 1 else ""
            progress.note(f"{self.source.source}: leaving out the erased item {quoted(min(erased))}{more}")
        return replace(self, left_out=erased)


def benchmark_of(source: Source) -> Benchmark | None:
    return catalog().get(source.source.lower())


def local_path(source: Source) -> Path | None:
    """The file or folder that the source needs on this machine."""
    if source.source.startswith(GENERATED):
        return None
    if source.source.startswith(IMAGE_FOLDER):
        return Path(source.location)
    if benchmark_of(source):
        return Path(source.folder) if source.folder else None
    if Path(source.source).is_dir():
        raise InputError(
            f"{source.source} is a folder. For photos sorted by class, write {IMAGE_FOLDER}{source.source}"
        )
    if not Path(source.source).suffix and not Path(source.source).exists():
        raise InputError(
            f"{quoted(source.source)} is neither a file nor a suite. {suggest(source.source, list(catalog()))}"
        )
    return Path(source.source)


def kind_of(source: Source) -> type[Labelled]:
    if benchmark := benchmark_of(source):
        return benchmark.kind
    return kind_of_file(file, source) if (file := _file_of(source)) else Item


def kind_of_prompts(source: Source) -> type[Pair]:
    """Only a user's own file may lack labels."""
    return kind_of_pairs(file, source) if (file := _file_of(source)) else Item


def open_source(workspace: Workspace, source: Source, kind: type[Q]) -> Items[Q]:
    if file := _file_of(source):
        return Items(source, ItemFile(workspace, file, kind, source).__iter__)
    if source.as_columns() != AS_NAMED:
        raise InputError(
            f"{source.source} is no file of yours, so it has no columns to rename or ignore, and no labels to explain."
        )
    if benchmark := benchmark_of(source):
        return _open_benchmark(workspace, benchmark, source, kind)
    if source.source.startswith(IMAGE_FOLDER):
        folder = Path(source.location)
        photos = ImageFolder(folder, source.seed)
        rows = photos.probes if kind is Probe else photos.pairs
        return Items(source, lambda: items_of(rows(source.limit), kind, folder))
    from flexjudge.sources.synthetic import generate

    return Items(source, lambda: generate(workspace, source.source.removeprefix(GENERATED), source.seed, kind))


def describe(name: str, items: Items[Q], chosen: Iterable[Question] | None = None) -> DataSet:
    """Identify the items, or those `chosen` among them, down to the bytes of their media."""
    source, content, rows = items.source, hashlib.sha256(), 0
    media_digest = lru_cache(maxsize=64)(lambda path: file_digest(path) if path.is_file() else None)
    for item in items if chosen is None else chosen:
        rows += 1
        content.update(digest_of(item.model_dump(exclude_defaults=True) | item.with_files(media_digest)).encode())
    file = _file_of(source)
    return DataSet(
        name=name,
        source=source.source,
        revision=items.revision,
        rows=rows,
        content=content.hexdigest(),
        sha256=file_digest(file) if file else None,
        dvc_md5=file_digest(file, "md5") if file else None,
        licence=source.licence or _known_licence(source),
    )


def resolve_revision(benchmark: Benchmark, revision: str | None) -> str:
    """The commit that a revision stands for, with no data downloaded."""
    return download(replace(benchmark, files=("README.md",)), revision)[1]


def download(benchmark: Benchmark, revision: str | None) -> tuple[Path, str]:
    if not benchmark.repository:
        raise InputError(f"{benchmark.name} is not on the hub. {benchmark.access} Then name its folder.")
    return snapshot(benchmark.repository, revision, list(benchmark.files), kind="dataset")


def _file_of(source: Source) -> Path | None:
    """The user's file of items, where the source is one."""
    return None if benchmark_of(source) or source.source.startswith(IMAGE_FOLDER) else local_path(source)


def _known_licence(source: Source) -> str | None:
    if benchmark := benchmark_of(source):
        return benchmark.licence
    return "Apache-2.0" if source.source.startswith(GENERATED) else None


def _open_benchmark(workspace: Workspace, benchmark: Benchmark, source: Source, kind: type[Q]) -> Items[Q]:
    if kind in (Item, Probe) and benchmark.kind is not kind:
        raise InputError(f"{benchmark.name} has no {'probes' if kind is Probe else 'pairs'}, which are needed here.")
    folder, revision = _folder(benchmark, local_path(source), source.revision)

    def read() -> Iterator[Q]:
        return items_of(
            confined(workspace, _native(workspace, benchmark, folder), folder, source),
            kind,
            folder,
            workspace if source.allow_urls else None,
        )

    return Items(source, read, revision)


def _folder(benchmark: Benchmark, path: Path | None, revision: str | None) -> tuple[Path, str | None]:
    if path is None:
        return download(benchmark, revision)
    if not path.is_dir():
        way = f"Run `flexjudge fetch {benchmark.name}`." if benchmark.repository else benchmark.access
        raise InputError(f"There is no folder {path}. {way}")
    return path.absolute(), (path / REVISION_FILE).read_text().strip() if (path / REVISION_FILE).exists() else revision


def _native(workspace: Workspace, benchmark: Benchmark, folder: Path) -> Iterator[tuple[str, dict[str, object]]]:
    def stored(cell: object) -> object:
        if isinstance(cell, list | tuple):
            return type(cell)(map(stored, cell))
        return workspace.media_file(cell) if isinstance(cell, bytes) else cell

    place = None
    try:
        for place, row in benchmark.read(folder):
            yield place, {column: stored(cell) for column, cell in row.items()}
    except (KeyError, IndexError, TypeError, ValueError, SyntaxError) as error:
        where = f"the row after {place}" if place else f"the first row in {folder}"
        raise InputError(f"{where} is not in the layout of {benchmark.name}: {error!r}") from None
    if place is None:
        raise InputError(f"{folder} has no items of {benchmark.name}.")
