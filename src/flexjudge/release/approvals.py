"""Approvals wait in the store until a release takes them into the log. Only their signatures give them any weight."""

from collections.abc import Iterator, Set
from contextlib import suppress

from flexjudge.errors import RefusedError
from flexjudge.gate.reading import policy_of
from flexjudge.records.base import Record
from flexjudge.records.decision import Decision
from flexjudge.records.releases import Correction, Released
from flexjudge.records.signatures import Envelope
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.signatures import Approval, approver_of
from flexjudge.registry.versions import Registry
from flexjudge.release.bar import Bar, corrections_between
from flexjudge.release.eligibility import objection, verify
from flexjudge.release.standard import bar_of
from flexjudge.signing.keys import Keys
from flexjudge.signing.statements import sign
from flexjudge.store import read
from flexjudge.store.workspace import TRUSTED_KEYS


class UnapprovedError(RefusedError):
    """All is in order, but for the approvals."""


class ApprovalResult(Record):
    name: str
    version: int
    champion: int | None
    digest: str
    """Of the decision that was signed."""
    decision: Decision
    objection: str | None
    """Why its promotion takes an override, which this approval then covers."""
    corrections: list[Correction]
    """For the champion, those of the amendment that this decision was made for."""
    approved_by: list[str]
    """The trusted keys whose approval it has now."""
    needed: int


def quorum_of(registry: Registry, release: Released) -> int:
    """What the policy of its decision asks for."""
    return policy_of(registry.evidence_index(release.decision)).approvals


def approve(registry: Registry, model: str) -> ApprovalResult:
    """Sign a version's latest decision, once its files and that decision have been verified."""
    log = registry.log()
    key, version = log.keys.required_key(), registry.find(model)
    verify(registry, version)
    is_champion = log.version == version.number
    if not is_champion:
        # The champion is approved again so that `sign` can go on, and so while the log is not yet signed.
        log.require_signed()
    refusal = None if is_champion else objection(registry, log, version)
    for release in {version.released, log.champion} if is_champion else {version.released}:
        assert release
        envelope = sign(Approval.of(registry.name, release, log.entries), key)
        registry.store.write(_key(registry, release, key.id), envelope.model_dump_json().encode())
    return ApprovalResult(
        name=registry.name,
        version=version.number,
        champion=log.version,
        digest=version.decision,
        decision=registry.decision(version.decision),
        objection=refusal,
        corrections=_corrections(registry, log, version.released),
        approved_by=sorted(dict(_stored(registry, log, version.released))),
        needed=max(quorum_of(registry, version.released), log.quorums()[1]),
    )


def required_approvals(
    registry: Registry, log: ReleaseLog, release: Released, needed: int, counted: Set[str] = frozenset()
) -> list[Envelope]:
    """The signer's own key counts as one, and so do those that are `counted` already."""
    require_enough_keys(log.keys, needed)
    if (trusted := log.keys.trusted) is None:
        return []
    approvals = dict(_stored(registry, log, release))
    given = {*approvals, *counted, *filter(None, [log.keys.own_name()])}
    if len(given) < needed:
        name, others = f"v{release.version}", [other for other in trusted.names if other not in given]
        raise UnapprovedError(
            f"{name} needs the approval of {needed} trusted keys, and has that of {' and '.join(sorted(given))}. "
            f"Ask {_any_of(needed - len(given), others)} to run `flexjudge approve {name}`."
        )
    return list(approvals.values())


def require_enough_keys(keys: Keys, needed: int) -> None:
    trusted = keys.trusted
    if needed > len(trusted.names if trusted else ()):
        found = f"holds only {len(trusted.names)}" if trusted else "is not set"
        raise RefusedError(
            f"The policy sets approvals to {needed}, which no override skips, but {TRUSTED_KEYS} {found}. "
            "Set it to a folder with each approver's public key."
        )


def _corrections(registry: Registry, log: ReleaseLog, release: Released) -> list[Correction]:
    if not log.champion or log.champion.weights != release.weights or log.champion == release:
        return []
    ours = Bar.of(registry.evidence(release.decision).folder())
    return corrections_between(ours, bar_of(registry, log, log.champion))


def _stored(registry: Registry, log: ReleaseLog, release: Released) -> Iterator[tuple[str, Envelope]]:
    """Those that hold now, each with the name of its key."""
    if (trusted := log.keys.trusted) is None:
        return
    wanted = Approval.of(registry.name, release, log.entries)
    for key_id in trusted.by_id:
        with suppress(FileNotFoundError, ValueError):
            envelope = Envelope.model_validate_json(read(registry.store, _key(registry, release, key_id)))
            if approver := approver_of(envelope, wanted, trusted):
                yield approver, envelope


def _any_of(count: int, names: list[str]) -> str:
    return " and ".join(names) if count == len(names) else f"{count} of {', '.join(names)}"


def _key(registry: Registry, release: Released, key_id: str) -> str:
    return f"approvals/{registry.name}/{release.decision}/{key_id}.json"
