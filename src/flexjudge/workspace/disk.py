"""See what takes disk space, remove what nothing refers to, and free a version on request."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.base import Record, quoted
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import Freed
from flexjudge.registry.queries import SHORTEST_DIGEST
from flexjudge.registry.versions import Registry, registry_names
from flexjudge.store import Store
from flexjudge.store.bundles import MANIFEST_FILE, Bundle, is_settings_file
from flexjudge.store.folder import FolderStore
from flexjudge.store.sharing import stored_manifests
from flexjudge.store.workspace import HOME_MARK, Workspace

_REMADE = {
    "pipelines": "outputs of local runs, which an unchanged run reuses",
    "training": "saved states of interrupted training",
    "cache": "downloaded copies of stored files",
    "media": "generated and extracted media",
    "logs": "KFP's logs",
    "reports": "pages that `flexjudge report` wrote",
}
_KEPT = {
    "replies": "cached replies",
    "decisions": "evidence and decisions",
    "lineage": "training rows and lineage",
    "traffic": "recorded requests, until they expire",
}
_RELEASED, _UNLISTED = "released", "registered in another MLflow"


class DiskUsage(Record):
    what: str
    bytes: int
    removable: bool
    removed: bool = False


def disk(registry: Registry, clean: bool, free: Sequence[str] = ()) -> list[DiskUsage]:
    """`clean` never removes a checkpoint that was registered, and `free` never one that was released."""
    workspace = registry.workspace
    if (clean or free) and not (workspace.home / HOME_MARK).exists():
        raise RefusedError(
            f"{workspace.home} held other files before it became FLEXJUDGE_HOME, so nothing is removed from it."
        )
    with workspace.lock(alone=clean or bool(free)):
        if clean or free:
            _require_known_holders(workspace)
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
    store, holders = registry.store, _holders(registry.workspace)
    uses, digests = _with_sharers(_uses(registry.workspace), holders), _digests(store, "checkpoints")
    unused = {digest for digest in digests if _is_own(registry.workspace) and (not uses[digest] or digest in freed)}
    going = unused if clean else unused & {*freed, *(holders[digest] for digest in freed & holders.keys())}
    going |= {digest for digest in unused if holders.get(digest) in going}
    sizes = {digest: _size(store, f"checkpoints/{digest}") for digest in digests}
    # Those that share come first, so that a kill leaves none without its weights.
    for digest in sorted(going, key=lambda digest: digest not in holders):
        _remove(store, f"checkpoints/{digest}")
    for digest, size in sizes.items():
        what = f"checkpoint {digest[:12]}: {', '.join(uses[digest]) or 'unreferenced'}"
        yield DiskUsage(what=what, bytes=size, removable=digest in unused, removed=digest in going)


def _free(registry: Registry, names: Sequence[str]) -> set[str]:
    """Record that these checkpoints are given up, and return their digests. Nothing is recorded if one is refused."""
    if not names:
        return set()
    if not _is_own(registry.workspace):
        raise RefusedError("Nothing is freed from a shared store, since another machine may be promoting from it.")
    named = {_weights_named(registry, name): name for name in names}
    uses, numbers = _uses(registry.workspace), {weights: registry.ledger().number_of(weights) for weights in named}
    for weights, number in numbers.items():
        uses[weights] = [use for use in uses[weights] if use not in (f"{registry.name} v{number}", _UNLISTED)]
    uses = _with_sharers(uses, _holders(registry.workspace))
    for weights, name in named.items():
        if others := uses[weights]:
            held = "it was released" if _RELEASED in others else f"{others[0]} has the same weights"
            raise RefusedError(f"{name} cannot be freed: {held}.")
    # Their blocks follow their tensors, which cannot be read afterwards.
    registry.identified()
    versions = [number for number in numbers.values() if number]
    registry.record(lambda ledger: [Freed(version=number) for number in versions if not ledger.is_freed(number)])
    return set(named)


def _holders(workspace: Workspace) -> dict[str, str]:
    """For each checkpoint that shares its weights, the one that has them."""
    manifests = stored_manifests(workspace)
    return {digest: manifest.weights_in for digest, manifest in manifests.items() if manifest.weights_in}


def _with_sharers(uses: dict[str, list[str]], holders: dict[str, str]) -> dict[str, list[str]]:
    for digest, holder in holders.items():
        uses[holder] += [use for use in uses[digest] if use != _RELEASED]
    return uses


def _require_known_holders(workspace: Workspace) -> None:
    """Only its manifest says whose weights a version shares, so with that damaged any checkpoint may be needed."""
    readable = stored_manifests(workspace)
    for digest, uses in _uses(workspace).items():
        names = workspace.store.sizes(f"checkpoints/{digest}")
        if uses and names and digest not in readable and all(map(is_settings_file, names.keys() - {MANIFEST_FILE})):
            place = Bundle(workspace, "checkpoints", digest).uri(MANIFEST_FILE)
            raise RefusedError(f"{place} is damaged, and says which weights {uses[0]} needs. Restore it first.")


def _weights_named(registry: Registry, name: str) -> str:
    """A version, or the start of a digest as `disk` shows it."""
    if len(name) < SHORTEST_DIGEST:
        return registry.find(name).weights
    matches = [digest for digest in _digests(registry.store, "checkpoints") if digest.startswith(name.lower())]
    if len(matches) != 1:
        raise InputError(f"{quoted(name)} is neither a version nor a checkpoint that `flexjudge disk` lists.")
    return matches[0]


def _uses(workspace: Workspace) -> dict[str, list[str]]:
    """What needs each checkpoint. The store alone says so, whichever MLflow is configured."""
    uses: dict[str, list[str]] = defaultdict(list)
    known = set()
    for model in (Registry(workspace, name) for name in registry_names(workspace)):
        ledger = model.ledger()
        for number, version in ledger.versions.items():
            known.add(version.weights)
            if not ledger.is_freed(number):
                uses[version.weights].append(f"{model.name} v{number}")
        for number, weights in _fallbacks(model):
            uses[weights].append(f"the fallback of {model.name} v{number}")
        for weights in {released.weights for released in model.log().ever_released}:
            uses[weights].append(_RELEASED)
    # Format 1 left no other trace in the store of a version that was never released.
    for digest in _digests(workspace.store, "lineage"):
        lineage = Bundle(workspace, "lineage", digest)
        if MANIFEST_FILE in workspace.store.sizes(lineage.key):
            weights = lineage.record(Lineage, LINEAGE_FILE).weights
            if weights not in known:
                uses[weights] = [_UNLISTED]
    return uses


def _fallbacks(registry: Registry) -> Iterator[tuple[int, str]]:
    """Each cascade whose fallback has weights, with their digest."""
    for version in registry.versions():
        # A checkpoint that is freed or damaged cannot be served, so it needs no fallback.
        with suppress(RefusedError):
            cascade = None if version.freed else registry.settings(version).cascade
            if cascade and cascade.fallback.checkpoint:
                yield version.number, cascade.fallback.checkpoint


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
