"""What a release's signature and an approval say, and whose they are."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from flexjudge.errors import RefusedError
from flexjudge.records.base import digest_of
from flexjudge.records.releases import Head, Release, Released
from flexjudge.records.signatures import Envelope
from flexjudge.signing.keys import SigningKey, TrustedKeys
from flexjudge.signing.statements import Predicate, sign, verify


class SignedRelease(Predicate):
    """An entry of the release log. `entry` covers all of it, and the other fields repeat it for whoever reads this."""

    predicate_type = "urn:flexjudge:release:v1"

    registry: str
    number: int
    entry: str
    """The digest of the entry without its signature. The entry holds the digest of the one before."""
    vouches: bool
    """Whether the signer answers for the entries before it too. One who had no trusted keys could not check them."""
    champion: Released | None
    reason: str | None
    overrides: str | None
    policy: dict[str, Any] | None
    """That of the decision, where the entry brings a new one."""
    ledger: Head | None
    """None for a rollback, which must not need the ledger."""

    def subject(self) -> tuple[str, str]:
        return f"{self.registry}/releases/{self.number}", self.entry


class Approval(Predicate):
    """This decision may replace that bar. It lapses when the version is gated again, or the champion changes."""

    predicate_type = "urn:flexjudge:approval:v1"

    registry: str
    approved: Released
    replaces: str | None
    """The decision on which the champion stands. None where there is no champion."""
    rollbacks: int = 0
    """How many the log has. Otherwise going back to a champion would revive the approvals of what was withdrawn."""

    @classmethod
    def of(cls, registry: str, approved: Released, entries: Sequence[Release]) -> "Approval":
        """For the release that follows these entries."""
        champion = entries[-1].champion if entries else None
        return cls(
            registry=registry,
            approved=approved,
            replaces=champion.decision if champion else None,
            rollbacks=sum(entry.action == "rollback" for entry in entries),
        )

    def subject(self) -> tuple[str, str]:
        return f"{self.registry}/v{self.approved.version}", self.approved.weights


def signed(
    entry: Release, registry: str, key: SigningKey, vouches: bool, policy: dict[str, Any] | None, ledger: Head | None
) -> Release:
    predicate = SignedRelease(
        registry=registry,
        number=entry.number,
        entry=_digest(entry.model_dump_json()),
        vouches=vouches,
        champion=entry.champion,
        reason=entry.reason,
        overrides=entry.overrides,
        policy=policy,
        ledger=ledger,
    )
    return entry.model_copy(update={"signature": sign(predicate, key)})


def signer_of(entry: Release, line: bytes, registry: str, trusted: TrustedKeys) -> tuple[str, SignedRelease]:
    """`line` is the entry as it is stored, so that a later format's new defaults never change what was signed."""
    what = f"Release {entry.number} of {registry}"
    if entry.signature is None:
        raise RefusedError(f"{what} is not signed.")
    signer, predicate = verify(entry.signature, SignedRelease, trusted, what)
    if (predicate.registry, predicate.number) != (registry, entry.number):
        raise RefusedError(f"{what} has the signature of release {predicate.number} of {predicate.registry}.")
    if predicate.entry != _digest(line):
        raise RefusedError(f"{what} was changed after {signer} signed it.")
    return signer, predicate


def approver_of(envelope: Envelope, wanted: Approval, trusted: TrustedKeys) -> str | None:
    """None where it is no trusted key's, or approves something else."""
    with suppress(RefusedError):
        signer, approval = verify(envelope, Approval, trusted, "An approval")
        if approval == wanted:
            return signer
    return None


def _digest(line: str | bytes) -> str:
    return digest_of({name: value for name, value in json.loads(line).items() if name != "signature"})
