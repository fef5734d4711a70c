"""Make a version, or give an existing one a further decision. Every step is safe to repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import Decided, Event, Freed, Registered, Version
from flexjudge.registry import mirror
from flexjudge.registry.chain import now
from flexjudge.registry.ledger import Ledger
from flexjudge.registry.versions import Registry
from flexjudge.store.bundles import MANIFEST_FILE, Bundle, Manifest, files_in

NamedFiles = dict[str, Path]


@dataclass(frozen=True)
class Gated:
    """A decision that is to be put on record."""

    files: NamedFiles
    below_the_bar: bool = False


def check_reachable(registry: Registry) -> None:
    """A server cannot point to a folder on this machine."""
    if registry.tracking.is_server and registry.store.path("checkpoints"):
        raise InputError(
            "MLFLOW_TRACKING_URI names a server, so checkpoints must be shared: set FLEXJUDGE_STORE=s3://..."
        )


def register(
    registry: Registry, checkpoint: Path, training: NamedFiles, gated_as: Callable[[int], Gated] | None
) -> tuple[Version, bool]:
    """Returns the version, and whether it is new: the same weights never make a second.

    `gated_as` gives the decision for the version's number, which the report names. A tuned policy has none.
    """
    check_reachable(registry)
    manifest, lineage = Manifest.load(checkpoint / MANIFEST_FILE), Lineage.load(training[LINEAGE_FILE])
    if lineage.weights != manifest.digest:
        raise RefusedError(f"The training summary is about other weights than those in {checkpoint}.")
    # MLflow marks a missing or half-uploaded source READY, so the files are verified before it hears of them.
    weights = Bundle.put(registry.workspace, "checkpoints", files_in(checkpoint), manifest)
    mirror.catch_up(registry)
    number = registry.ledger().number_of(weights.digest)
    first = None if number else _reserve(registry, weights, Bundle.put(registry.workspace, "lineage", training))
    number = first.version if first else number
    assert number
    decided = _stored(registry, number, gated_as(number)) if gated_as else None

    def events_for(ledger: Ledger) -> list[Event]:
        events: list[Event] = [Freed(version=number, restored=True)] if ledger.is_freed(number) else []
        if first and ledger.number_of(weights.digest) is None:
            if number in ledger.versions:
                raise RefusedError(f"MLflow gave out the number of {registry.name} v{number} again. {mirror.REBUILD}")
            events.append(first)
        return events + _unless_latest(ledger, decided)

    registry.record(events_for)
    return _shown(registry, number), first is not None


def record_decision(registry: Registry, version: Version, gated: Gated) -> Version:
    """It is appended. Earlier decisions stay on record."""
    mirror.catch_up(registry)
    decided = _stored(registry, version.number, gated)
    registry.record(lambda ledger: _unless_latest(ledger, decided))
    return _shown(registry, version.number)


def _reserve(registry: Registry, weights: Bundle, training: Bundle) -> Registered:
    """MLflow gives out the number, since it cannot be told which to use."""

    def numbers() -> list[int]:
        return [number for number, listed in registry.listed().items() if listed.weights == weights.digest]

    if not numbers():
        mirror.list_version(registry, weights, training)
    number, *doubles = numbers()
    for double in doubles:
        # Another process registered the same weights at the same moment.
        mirror.unlist(registry, double)
    listed = registry.listed()[number]
    return Registered(version=number, weights=weights.digest, lineage=listed.lineage, created=listed.created)


def _stored(registry: Registry, number: int, gated: Gated) -> Decided:
    digest = Bundle.put(registry.workspace, "decisions", gated.files).digest
    decision = registry.decision(digest)
    return Decided(
        version=number,
        decision=digest,
        outcome=decision.decision,
        champion=decision.champion,
        attempt=decision.attempt,
        below_the_bar=gated.below_the_bar,
        time=now(),
    )


def _unless_latest(ledger: Ledger, decided: Decided | None) -> list[Event]:
    if decided is None:
        return []
    latest = [earlier.decision for earlier in ledger.decisions_on(decided.version)][-1:]
    return [] if latest == [decided.decision] else [decided]


def _shown(registry: Registry, number: int) -> Version:
    version = registry.find(f"v{number}")
    mirror.show_version(registry, version)
    return version
