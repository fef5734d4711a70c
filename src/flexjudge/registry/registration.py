"""Make a version, or give an existing one a further decision. Every step is safe to repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flexjudge.errors import RefusedError
from flexjudge.records.base import digest_of
from flexjudge.records.evidence import EXAM_FILE
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import HOSTED_FILE, Decided, Event, Freed, Registered, Version
from flexjudge.registry.chain import now
from flexjudge.registry.ledger import Ledger
from flexjudge.registry.versions import Registry
from flexjudge.store.bundles import MANIFEST_FILE, Bundle, Manifest
from flexjudge.store.sharing import put_checkpoint
from flexjudge.store.tensors import tensors_in

NamedFiles = dict[str, Path]


@dataclass(frozen=True)
class Gated:
    """A decision that is to be put on record."""

    files: NamedFiles
    below_the_bar: bool = False


def register(
    registry: Registry,
    checkpoint: Path,
    training: NamedFiles,
    gated_as: Callable[[int, str], Gated] | None,
    after: int = 0,
) -> tuple[Version, bool]:
    """Returns the version, and whether it is new: the same weights and settings never make a second.

    `gated_as` gives the decision for the version's number, which the report names, and its tensors. A tuned policy has
    none. A new version's number is above `after`, and above all that the ledger has.
    """
    manifest, lineage = Manifest.load(checkpoint / MANIFEST_FILE), Lineage.load(training[LINEAGE_FILE])
    if lineage.weights != manifest.digest:
        raise RefusedError(f"The training summary is about other weights than those in {checkpoint}.")
    weights, tensors = put_checkpoint(registry.workspace, checkpoint).digest, tensors_in(checkpoint)
    is_new = False

    def events_for(ledger: Ledger) -> list[Event]:
        nonlocal is_new
        known = ledger.number_of(weights)
        number, is_new = known or max([after, *ledger.versions]) + 1, known is None
        events: list[Event] = [Freed(version=number, restored=True)] if ledger.is_freed(number) else []
        if is_new:
            stored, hosted = Bundle.put(registry.workspace, "lineage", training), HOSTED_FILE in manifest.files
            events.append(
                Registered(
                    version=number,
                    weights=weights,
                    tensors=tensors,
                    hosted=hosted,
                    lineage=stored.digest,
                    created=now(),
                )
            )
        return events + (
            _unless_latest(ledger, _stored(registry, number, gated_as(number, tensors))) if gated_as else []
        )

    # Here, so that `gated_as` has nothing to append to the ledger.
    registry.identified()
    number = registry.record(events_for).number_of(weights)
    return registry.find(f"v{number}"), is_new


def record_decision(registry: Registry, version: Version, gated: Gated) -> Version:
    """It is appended. Earlier decisions stay on record."""
    decided = _stored(registry, version.number, gated)
    registry.record(lambda ledger: _unless_latest(ledger, decided))
    return registry.find(f"v{version.number}")


def _stored(registry: Registry, number: int, gated: Gated) -> Decided:
    bundle = Bundle.put(registry.workspace, "decisions", gated.files)
    decision, evidence = registry.decision(bundle.digest), registry.evidence_index(bundle.digest)
    tasks = [facts.model_dump(exclude={"look", "tricked"}) for facts in evidence.suites]
    return Decided(
        version=number,
        decision=bundle.digest,
        outcome=decision.decision,
        champion=decision.champion,
        attempt=decision.attempt,
        below_the_bar=gated.below_the_bar,
        waits=decision.waits,
        bar=digest_of([evidence.policy, bundle.manifest().files.get(EXAM_FILE), tasks, evidence.base_weights]),
        suites=[facts.name for facts in evidence.suites],
        pools=[facts.name for facts in evidence.pools],
        time=now(),
    )


def _unless_latest(ledger: Ledger, decided: Decided) -> list[Event]:
    latest = [earlier.decision for earlier in ledger.decisions_on(decided.version)][-1:]
    return [] if latest == [decided.decision] else [decided]
