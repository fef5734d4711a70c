"""Carry into the ledger what format 1 kept only in MLflow: the numbers and the decisions of its versions.

It all goes into one entry, so a kill leaves either none of it or the whole. Nothing that exists is changed.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from flexjudge.errors import RefusedError
from flexjudge.records.decision import DECISION_FILE, Decision
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import Decided, Event, Registered
from flexjudge.registry.ledger import Ledger
from flexjudge.registry.releases import ReleaseLog
from flexjudge.store.bundles import Bundle
from flexjudge.store.workspace import Workspace


@dataclass(frozen=True)
class FirstVersion:
    """A version as format 1 left it in MLflow."""

    number: int
    weights: str
    lineage: str
    created: datetime
    decision: str


@dataclass
class _Found:
    number: int
    weights: str
    lineage: str
    created: datetime
    decisions: list[str]


def missing_events(log: ReleaseLog, ledger: Ledger, listed: Iterable[FirstVersion]) -> list[Event]:
    workspace = log.chain.workspace
    strays = [version for version in listed if _is_stray(workspace, ledger, version)]
    if ledger.events and not strays:
        return []
    found = _found(log, strays)
    lacking = [version for version in found if ledger.number_of(version.weights) is None]
    decisions = _stored_decisions(workspace) if lacking else {}
    events: list[Event] = []
    for number, version in sorted(_numbered(lacking, taken=set(ledger.versions)).items()):
        events.append(
            Registered(
                version=number,
                weights=version.weights,
                tensors=None,
                hosted=False,
                lineage=version.lineage,
                created=version.created,
            )
        )
        events += _decided(number, version, decisions)
    return events


def _is_stray(workspace: Workspace, ledger: Ledger, version: FirstVersion) -> bool:
    # Teams may share an MLflow server and not a store.
    return ledger.number_of(version.weights) is None and is_of_format_1(workspace, version.lineage)


def is_of_format_1(workspace: Workspace, lineage: str) -> bool:
    with suppress(RefusedError):
        bundle = Bundle(workspace, "lineage", lineage)
        return lineage.isalnum() and bundle.record(Lineage, LINEAGE_FILE).schema_version == 1
    return False


def _found(log: ReleaseLog, strays: list[FirstVersion]) -> list[_Found]:
    """Released versions come first, so they keep their numbers even where a new MLflow has used them again."""
    by_weights: dict[str, _Found] = {}
    for entry in log.entries:
        if released := entry.champion:
            first = _Found(released.version, released.weights, released.lineage, entry.time, [])
            by_weights.setdefault(released.weights, first).decisions.append(released.decision)
    for listed in strays:
        version = by_weights.setdefault(
            listed.weights, _Found(listed.number, listed.weights, listed.lineage, listed.created, [])
        )
        version.created = min(version.created, listed.created)
        version.decisions += [listed.decision] if listed.decision else []
    return list(by_weights.values())


def _numbered(versions: list[_Found], taken: set[int]) -> dict[int, _Found]:
    numbered: dict[int, _Found] = {}
    spare = max([*taken, *(version.number for version in versions)], default=0)
    for version in versions:
        if version.number in taken or version.number in numbered:
            spare += 1
            numbered[spare] = version
        else:
            numbered[version.number] = version
    return numbered


def _stored_decisions(workspace: Workspace) -> dict[str, Decision]:
    """By the digest of their bundle."""
    decisions = {}
    for digest in workspace.store.names("decisions"):
        # One that was never finished, or that is damaged. The audit names it if a version needs it.
        with suppress(RefusedError):
            bundle = Bundle(workspace, "decisions", digest)
            decisions[digest] = Decision.decode(bundle.read(DECISION_FILE), bundle.uri(DECISION_FILE))
    return decisions


def _decided(number: int, version: _Found, stored: dict[str, Decision]) -> Iterator[Decided]:
    """Format 1 left a replaced decision in the store with nothing naming it. Those go first, and the latest last."""
    replaced = [digest for digest, decision in stored.items() if decision.weights == version.weights]
    latest_first = dict.fromkeys([*reversed(version.decisions), *replaced])
    for digest in reversed(latest_first):
        decision = stored.get(digest)
        outcome, champion = (decision.decision, decision.champion) if decision else ("damaged", None)
        yield Decided(
            version=number,
            decision=digest,
            outcome=outcome,
            champion=champion,
            attempt=1,
            bar=digest,
            suites=None,
            time=None,
        )
