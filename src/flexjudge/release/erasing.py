"""Erase one item from everything that flexjudge wrote. Every step is safe to repeat, so a second run ends a first.

The entry in the erasure log comes before any file that it names is changed. Until that file is, it is refused.
"""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError
from flexjudge.models.cache import forget_replies
from flexjudge.monitoring import traffic as recorded
from flexjudge.monitoring.traffic import Names, Traffic, TrafficEntry
from flexjudge.records.base import Record, quoted
from flexjudge.records.erasures import Erasure, Footprint, with_tricked
from flexjudge.records.files import PARTIAL
from flexjudge.records.releases import Erased
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.queries import Use, trained_on
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow import runs
from flexjudge.release.followers.mlflow.mirror import following
from flexjudge.release.followers.mlflow.relocation import ARTIFACTS
from flexjudge.release.followers.mlflow.tracking import MlflowError, Tracking, is_server
from flexjudge.release.opening import all_registries
from flexjudge.release.scrubbing import Search, holds_id, scrubbed
from flexjudge.store import read
from flexjudge.store.bundles import Bundle, BundleKind, can_hold_items
from flexjudge.store.workspace import HOME_MARK, SIGNING_KEY, Workspace

_KINDS: tuple[BundleKind, ...] = ("decisions", "lineage")
# Each is made again when it is needed. An `import` that was killed leaves a `tmp` folder.
_IN_THE_HOME = ("pipelines", "logs", "reports", "media", "cache/decisions", "cache/lineage", "tmp*")


class ErasureResult(Record):
    item: str
    dry_run: bool
    suites: list[str]
    was_prompt: bool
    files: int
    """Of evidence and lineage, that were rewritten by this run."""
    replies: int
    """Its cached replies."""
    unattributed_replies: int
    """Cached replies that name no item, and so might have been its own."""
    requests: int
    """That a server had recorded."""
    recorded_as: list[str]
    trained_on: list[Use]
    same_media: list[str]
    same_content: list[str]
    not_reached: list[str]


def erase(workspace: Workspace, item: str, reason: str, dry_run: bool = False) -> ErasureResult:
    """A request is recorded, and later trained on, under the id of its content. So that id is erased too."""
    made = _erase_id(workspace, item, reason, dry_run)
    for content_id in sorted(set(made.recorded_as) - {item}):
        made = _together(made, _erase_id(workspace, content_id, reason, dry_run))
    return made


def _together(first: ErasureResult, second: ErasureResult) -> ErasureResult:
    joined: dict[str, object] = {
        "was_prompt": first.was_prompt or second.was_prompt,
        "files": first.files + second.files,
        "replies": first.replies + second.replies,
    }
    for field in ("suites", "trained_on", "same_media", "same_content", "not_reached"):
        known = getattr(first, field)
        joined[field] = known + [entry for entry in getattr(second, field) if entry not in known]
    return first.model_copy(update=joined)


def _erase_id(workspace: Workspace, item: str, reason: str, dry_run: bool) -> ErasureResult:
    if not reason.strip():
        raise InputError("An erasure needs a reason. It is kept for good, so leave the person's name out of it.")
    with workspace.lock(alone=not dry_run):
        log, registries = ErasureLog.read(workspace), all_registries(workspace)
        _require_a_sound_log(log, registries)
        bundles = [Bundle(workspace, kind, name) for kind in _KINDS for name in workspace.store.names(kind)]
        search = _searched(bundles, item)
        requests = _requests(workspace, item)
        recorded_as = {entry.id for entries in requests.values() for entry in entries}
        recorded_as |= {item for known in log.footprints if item in known.recorded_as}
        footprint = _joined(search.footprint().model_copy(update={"recorded_as": sorted(recorded_as)}), log)
        own, unattributed = _forget_replies(workspace, item, search, dry_run=True)
        is_on_record = any(known.item == item for known in log.footprints)
        is_known = footprint.suites or footprint.was_prompt or footprint.recorded_as
        if not (is_known or own or is_on_record or _is_in_a_run(workspace, item)):
            raise InputError(
                f"Nothing in {workspace.store.uri('')} has the id {quoted(item)}, so nothing was changed. "
                "An item that has no id in its file has the one that reports and judgments show."
            )
        digests, changed = _planned(bundles, footprint, log)
        if not dry_run:
            _forget_replies(workspace, item, search)
            if digests or not is_on_record or any(requests.values()):
                log = log.appended(Erasure(footprint=footprint, reason=reason, files=digests))
            _rewrite(workspace, changed, footprint, log)
            for traffic, entries in requests.items():
                traffic.remove(entries)
            _clear_leftovers(workspace)
            _tell_mlflow(workspace, bundles, footprint, log)
        return ErasureResult(
            **footprint.model_dump(exclude={"fingerprints", "recorded_as"}),
            recorded_as=footprint.recorded_as,
            requests=sum(map(len, requests.values())),
            dry_run=dry_run,
            files=len(changed),
            replies=own,
            unattributed_replies=unattributed,
            trained_on=_trained_on(registries, item),
            not_reached=list(_not_reached(workspace, item)),
        )


def _require_a_sound_log(log: ErasureLog, registries: list[Registry]) -> None:
    """A file that a lost or untrusted entry rewrote looks edited, so it would get no new digest and fail for good."""
    key = log.keys.signer()
    if problems := [*log.damage(registry.ledger() for registry in registries), *log.untrusted]:
        raise RefusedError(f"Nothing was erased. {problems[0]}")
    if not key and any(entry.signature for registry in registries for entry in registry.log().entries):
        progress.note(f"{SIGNING_KEY} is not set, so readers with trusted keys refuse this until `flexjudge sign`.")


def _requests(workspace: Workspace, item: str) -> dict[Traffic, list[TrafficEntry]]:
    """Those that have the id, and all others with the same content."""
    listed, names = {traffic: traffic.entries() for traffic in Traffic.all_in(workspace.store)}, Names({item})
    contents = {entry.id for entries in listed.values() for entry in entries if entry in names}
    return {traffic: [entry for entry in entries if entry.id in contents] for traffic, entries in listed.items()}


def _keys_in(workspace: Workspace, folder: str) -> list[str]:
    """Whatever is there, so also what a registration left that never ended."""
    return [f"{folder}/{name}" for name in sorted(workspace.store.sizes(folder)) if can_hold_items(name)]


def _searched(bundles: list[Bundle], item: str) -> Search:
    search = Search(item)
    for done, bundle in enumerate(bundles, 1):
        keys = _keys_in(bundle.workspace, bundle.key)
        search.add({Path(key).name: read(bundle.store, key) for key in keys if key.endswith(".jsonl")})
        progress.tick("searched", done, len(bundles))
    return search


def _joined(found: Footprint, log: ErasureLog) -> Footprint:
    """With what an earlier run knew, some of which it has erased."""
    known = [found, *(earlier for earlier in log.footprints if earlier.item == found.item)]
    lists = defaultdict[str, set[str]](set)
    for footprint in known:
        for field, values in footprint.model_dump(exclude={"item", "was_prompt"}).items():
            lists[field].update(values)
    joined = {field: sorted(values) for field, values in lists.items()}
    return Footprint(item=found.item, was_prompt=any(footprint.was_prompt for footprint in known), **joined)


def _forget_replies(workspace: Workspace, item: str, search: Search, dry_run: bool = False) -> tuple[int, int]:
    """A reply that names no item is kept only where a stored judgment shows it to be another's."""
    ids, own, unattributed = with_tricked(item), 0, 0

    def is_unwanted(text: str, about: str | None) -> bool:
        nonlocal own, unattributed
        # Best-of-N adds a part of its own to the id.
        is_own = about is not None and (about in ids or about.startswith(f"{item}/"))
        is_unattributed = about is None and not search.is_reply_to_another(text)
        own += is_own
        unattributed += is_unattributed
        return (is_own or is_unattributed) and not dry_run

    forget_replies(workspace.store, is_unwanted, drop_damaged=not dry_run)
    return own, unattributed


def _is_in_a_run(workspace: Workspace, item: str) -> bool:
    """A local run that never registered has the item only among its outputs."""
    return bool(_folders_with(item, workspace.home / "pipelines"))


def _folders_with(item: str, root: Path) -> list[str]:
    return sorted({str(path.parent) for path in root.rglob("*.jsonl") if holds_id(path.read_bytes(), item)})


def _planned(bundles: list[Bundle], footprint: Footprint, log: ErasureLog) -> tuple[dict[str, str], list[str]]:
    """What the log must gain, and the keys of the files to rewrite.

    A file that someone has edited is rewritten too, but gets no new digest. So its audit fails as it did before.
    """
    digests, changed = {}, []
    for bundle in bundles:
        listed: dict[str, str] = {}
        with suppress(RefusedError):
            listed = bundle.manifest().files
        for key in _keys_in(bundle.workspace, bundle.key):
            name, data = Path(key).name, read(bundle.store, key)
            before, after = _digest(data), _digest(_without(name, data, footprint, log))
            history = log.history(listed[name]) if name in listed else []
            if before in history and after != history[-1]:
                digests[history[-1]] = after
            if before != after:
                changed.append(key)
    return digests, changed


def _without(name: str, data: bytes, footprint: Footprint, log: ErasureLog) -> bytes:
    """An interrupted erasure of another item is finished on the way."""
    for _, erasure in log.rewrites(_digest(data)):
        data = scrubbed(name, data, erasure.footprint) if erasure.footprint else data
    return scrubbed(name, data, footprint)


def _rewrite(workspace: Workspace, keys: list[str], footprint: Footprint, log: ErasureLog) -> None:
    for key in keys:
        data = read(workspace.store, key)
        if (new := _without(Path(key).name, data, footprint, log)) != data:
            workspace.store.write(key, new)


def _clear_leftovers(workspace: Workspace) -> None:
    store = workspace.store
    # A task's error message can quote an item.
    store.delete_all([f"runs/{name}" for name in store.sizes("runs") if name.endswith("/failure.json")])
    for folder in filter(None, map(store.path, (*_KINDS, "replies", recorded.FOLDER, ARTIFACTS))):
        for draft in folder.rglob(f".*{PARTIAL}"):
            draft.unlink(missing_ok=True)
    if _is_ours(workspace):
        for folder in [found for pattern in _IN_THE_HOME for found in workspace.home.glob(pattern) if found.is_dir()]:
            shutil.rmtree(folder)


def _is_ours(workspace: Workspace) -> bool:
    return (workspace.home / HOME_MARK).exists()


def _tell_mlflow(workspace: Workspace, bundles: list[Bundle], footprint: Footprint, log: ErasureLog) -> None:
    """Replace its copies, and have it witness the log through each ledger that names a rewritten bundle."""
    # The artifacts of the embedded MLflow, and of any that was lost since.
    _rewrite(workspace, _keys_in(workspace, ARTIFACTS), footprint, log)
    rewritten = {}
    for bundle in bundles:
        with suppress(RefusedError):
            if names := [name for name, digest in bundle.manifest().files.items() if len(log.history(digest)) > 1]:
                rewritten[bundle] = names
    digests, erased = {bundle.digest for bundle in rewritten}, Erased(head=log.chain.head)
    for registry in all_registries(workspace):
        if digests & _bundles_of(registry):
            with following(registry):
                registry.record(lambda ledger: [] if erased in ledger.of_kind(Erased) else [erased])
    if is_server(workspace.mlflow_uri):
        try:
            runs.replace_copies(Tracking(workspace), rewritten)
        except MlflowError as error:
            raise MlflowError(f"{error} The store is done, but MLflow keeps its copies. Run this again.") from None


def _bundles_of(registry: Registry) -> set[str]:
    versions = registry.versions()
    decisions = {decided.decision for version in versions for decided in version.decisions}
    return decisions | {version.lineage for version in versions}


def _trained_on(registries: list[Registry], item: str) -> list[Use]:
    """The registries are opened again, since they know the log as it was before."""
    return trained_on([Registry(registry.workspace, registry.name) for registry in registries], item)


def _not_reached(workspace: Workspace, item: str) -> Iterator[str]:
    yield "your own files, what commands wrote to build/ or --out, and DVC's cache and remote"
    if folders := _folders_with(item, Path("build")):
        yield f"among those {', '.join(folders)}, which hold it. Remove build/, with its reports"
    yield "weights that were trained on it"
    if workspace.store.path("") is None:
        yield "backups, and the earlier versions of objects in a bucket that keeps them"
    else:
        yield "backups of the store"
    if workspace.store_location:
        yield "a cluster's KFP artifacts and logs, and other machines' homes, which this command clears when run there"
    if not _is_ours(workspace):
        yield f"{', '.join(_IN_THE_HOME)} in {workspace.home}, which held other files before it became FLEXJUDGE_HOME"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
