"""See what takes disk space, remove what nothing refers to, and free a version on request."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.params.profile import RegistryParams
from flexjudge.records.base import Record, quoted
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import Freed
from flexjudge.registry.queries import SHORTEST_DIGEST
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.store import Store
from flexjudge.store.bundles import MANIFEST_FILE, Bundle
from flexjudge.store.folder import FolderStore
from flexjudge.store.workspace import HOME_MARK, Workspace

_REMADE = {
    "pipelines": "outputs of local runs, which an unchanged run reuses",
    "training": "saved states of interrupted training",
    "cache": "downloaded copies of stored files",
    "media": "generated and extracted media",
    "logs": "KFP's logs",
}
_KEPT = {"replies": "cached replies", "decisions": "evidence and decisions", "lineage": "training rows and lineage"}
_RELEASED, _UNLISTED = "released", "registered in another MLflow"


class DiskUsage(Record):
    what: str
    bytes: int
    removable: bool
    removed: bool = False


def disk(workspace: Workspace, params: RegistryParams, clean: bool, free: Sequence[str] = ()) -> list[DiskUsage]:
    """`clean` never removes a checkpoint that was registered, and `free` never one that was released."""
    if (clean or free) and not (workspace.home / HOME_MARK).exists():
        raise RefusedError(
            f"{workspace.home} held other files before it became FLEXJUDGE_HOME, so nothing is removed from it."
        )
    with workspace.lock(alone=clean or bool(free)):
        registry = Registry(workspace, params.name)
        freed = _free(registry, free)
        kept = [
            DiskUsage(what=what, bytes=_size(registry.store, folder), removable=False) for folder, what in _KEPT.items()
        ]
        return [*_remade(workspace, clean), *_checkpoints(registry, clean, freed), *kept]


def _remade(workspace: Workspace, clean: bool) -> Iterator[DiskUsage]:
    for folder, what in _REMADE.items():
        size = _size(FolderStore(workspace.home), folder)
        if clean:
            shutil.rmtree(workspace.home / folder, ignore_errors=True)
        yield DiskUsage(what=f"{folder}/: {what}", bytes=size, removable=True, removed=clean)


def _checkpoints(registry: Registry, clean: bool, freed: set[str]) -> Iterator[DiskUsage]:
    store, uses = registry.store, _uses(registry)
    for digest in _digests(store, "checkpoints"):
        size = _size(store, f"checkpoints/{digest}")
        removable = _is_own(registry.workspace) and (not uses[digest] or digest in freed)
        removed = removable and (clean or digest in freed)
        if removed:
            _remove(store, f"checkpoints/{digest}")
        what = f"checkpoint {digest[:12]}: {', '.join(uses[digest]) or 'unreferenced'}"
        yield DiskUsage(what=what, bytes=size, removable=removable, removed=removed)


def _free(registry: Registry, names: Sequence[str]) -> set[str]:
    """Record that these checkpoints are given up, and return their digests. Nothing is recorded if one is refused."""
    if names and not _is_own(registry.workspace):
        raise RefusedError("Nothing is freed from a shared store, since another machine may be promoting from it.")
    uses, numbers = _uses(registry), {}
    for name in names:
        weights = _weights_named(registry, name)
        number = registry.ledger().number_of(weights)
        if others := set(uses[weights]) - {f"{registry.name} v{number}", _UNLISTED}:
            held = "it was released" if _RELEASED in others else f"{min(others)} has the same weights"
            raise RefusedError(f"{name} cannot be freed: {held}.")
        numbers[weights] = number
    versions = [number for number in numbers.values() if number]
    if versions:
        registry.record(lambda ledger: [Freed(version=number) for number in versions if not ledger.is_freed(number)])
    return set(numbers)


def _weights_named(registry: Registry, name: str) -> str:
    """A version, or the start of a digest as `disk` shows it."""
    if len(name) < SHORTEST_DIGEST:
        return registry.find(name).weights
    matches = [digest for digest in _digests(registry.store, "checkpoints") if digest.startswith(name.lower())]
    if len(matches) != 1:
        raise InputError(f"{quoted(name)} is neither a version nor a checkpoint that `flexjudge disk` lists.")
    return matches[0]


def _uses(registry: Registry) -> dict[str, list[str]]:
    """What needs each checkpoint. The store alone says so, whichever MLflow is configured."""
    uses: dict[str, list[str]] = defaultdict(list)
    known = set()
    for model in registry.all_models():
        ledger = model.own_ledger()
        for number, version in ledger.versions.items():
            known.add(version.weights)
            if not ledger.is_freed(number):
                uses[version.weights].append(f"{model.name} v{number}")
        for weights in {released.weights for released in ReleaseLog.read(model.workspace, model.name).ever_released}:
            uses[weights].append(_RELEASED)
    # Format 1 left no other trace in the store of a version that was never released.
    for digest in _digests(registry.store, "lineage"):
        lineage = Bundle(registry.workspace, "lineage", digest)
        if MANIFEST_FILE in registry.store.sizes(lineage.key):
            weights = lineage.record(Lineage, LINEAGE_FILE).weights
            if weights not in known:
                uses[weights] = [_UNLISTED]
    return uses


def _is_own(workspace: Workspace) -> bool:
    """Another machine may be registering into a shared store at this moment."""
    return workspace.store.path("") == workspace.home / "store"


def _digests(store: Store, kind: str) -> list[str]:
    return sorted({name.partition("/")[0] for name in store.sizes(kind)})


def _size(store: Store, folder: str) -> int:
    return sum(store.sizes(folder).values())


def _remove(store: Store, folder: str) -> None:
    """The manifest goes first, so that what a kill leaves is never taken for whole."""
    for name in sorted(store.sizes(folder), key=lambda name: Path(name).name != MANIFEST_FILE):
        store.delete(f"{folder}/{name}")
