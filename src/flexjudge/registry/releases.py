"""The release log: the only truth about which version is the champion.

MLflow aliases have no compare-and-set, so racing promoters would all win there.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from flexjudge import progress
from flexjudge.errors import RefusedError
from flexjudge.records.releases import Change, Correction, Head, Release, Released, ShownRelease
from flexjudge.registry.chain import Chain, highest_number
from flexjudge.registry.signatures import Approval, SignedRelease, approver_of, signed, signer_of
from flexjudge.signing.checkpoints import sign_checkpoint
from flexjudge.signing.keys import Keys, SigningKey, TrustedKeys
from flexjudge.signing.proofs import Servable, prove
from flexjudge.store.bundles import Bundle
from flexjudge.store.workspace import SIGNING_KEY, Workspace

FOLDER = "releases"


@dataclass(frozen=True)
class ReleaseLog:
    """The log as it stood when read. Appending fails if it has grown since."""

    name: str
    chain: Chain[Release]

    @classmethod
    def unread(cls, workspace: Workspace, name: str) -> "ReleaseLog":
        return cls(name, Chain(workspace, f"{FOLDER}/{name}/log", Release, "release log"))

    @property
    def entries(self) -> tuple[Release, ...]:
        return self.chain.entries

    @property
    def head(self) -> Release | None:
        return self.entries[-1] if self.entries else None

    @property
    def champion(self) -> Released | None:
        return self.head.champion if self.head else None

    @property
    def version(self) -> int | None:
        """The champion's number."""
        return self.champion.version if self.champion else None

    @property
    def canary(self) -> int | None:
        return self.head.canary if self.head else None

    @property
    def promotions(self) -> list[Release]:
        """The entries that brought a new champion and were not rolled back, oldest first."""
        stack: list[Release] = []
        for entry in self.entries:
            _apply(entry, stack)
        return stack

    @property
    def false_rollbacks(self) -> list[Release]:
        """Those that name another version than the release before. No command writes one."""
        stack, found = list[Release](), []
        for entry in self.entries:
            _apply(entry, stack)
            if entry.action == "rollback" and entry.champion != (stack[-1].champion if stack else None):
                found.append(entry)
        return found

    @property
    def standing(self) -> list[Released]:
        """The versions of those entries. The last is the champion."""
        return [entry.champion for entry in self.promotions if entry.champion]

    @property
    def predecessor(self) -> Released | None:
        """The release that a rollback returns to."""
        return self.standing[-2] if len(self.standing) > 1 else None

    @property
    def ever_released(self) -> list[Released]:
        return list(dict.fromkeys(entry.champion for entry in self.entries if entry.champion))

    @property
    def proof(self) -> str | None:
        """That the champion was released."""
        return self.head.proof if self.head else None

    def corrections_since(self, release: Released) -> list[Correction]:
        """Of the amendments that came after a standing release got its decision, in order."""
        since = max((entry.number for entry in self.promotions if entry.champion == release), default=0)
        return [correction for entry in self.entries[since:] for correction in entry.corrections]

    def amended(self, contents: Iterable[str | None]) -> set[str | None]:
        """These digests of suites, with those that amendments made of them."""
        found = set(contents)
        for entry in self.entries:
            found |= {after for before, after in entry.suites.items() if before in found}
        return found

    def quorums(self) -> tuple[dict[int, int], int]:
        """How many keys each entry that brought a new decision needed, and how many the next needs at least.

        A rollback takes one key, so it never lowers that.
        """
        stack, needed, in_force = list[Release](), {}, 0
        for entry in self.entries:
            _apply(entry, stack)
            if entry.action == "rollback":
                in_force = max([in_force, *(standing.quorum for standing in stack[-1:])])
            elif stack and stack[-1] is entry:
                needed[entry.number], in_force = max(in_force, entry.quorum), entry.quorum
        return needed, in_force

    @property
    def keys(self) -> Keys:
        return Keys.of(self.chain.workspace)

    def require_signed(self) -> None:
        if objection := self.objection():
            raise RefusedError(objection)

    def objection(self) -> str | None:
        """Why the trusted keys do not answer for this log. None where there are none."""
        trusted = self.keys.trusted
        if not (trusted and self.entries):
            return None
        try:
            self._require_vouched(len(self.entries), trusted)
        except RefusedError as error:
            return f"{error} If the log is as it should be, run `flexjudge sign`. If not, restore it from a backup."
        needed, _ = self.quorums()
        latest = max(needed, default=0)
        if latest and needed[latest] > 1 and len(names := self.keys_since(latest, trusted)) < needed[latest]:
            return (
                f"Release {latest} of {self.name} needs {needed[latest]} trusted keys, and has only "
                f"{' and '.join(sorted(names))}. If a key was retired, another's holder can run `flexjudge sign`."
            )
        return None

    def unvouched(self, trusted: TrustedKeys) -> tuple[Release, ...]:
        """The newest entries, for which no trusted key answers."""
        for number in range(len(self.entries), 0, -1):
            try:
                self._require_vouched(number, trusted)
            except RefusedError:
                continue
            return self.entries[number:]
        return self.entries

    def forgeries(self, trusted: TrustedKeys) -> Iterator[str]:
        """The entries that name a trusted key, and are not what it signed."""
        for entry in self.entries:
            if entry.signature and trusted.name_of(entry.signature.key_id):
                try:
                    self.signature_of(entry, trusted)
                except RefusedError as error:
                    yield f"{error} Restore the log from a backup."

    def keys_since(self, number: int, trusted: TrustedKeys) -> set[str]:
        """Who signed or approved that entry or a later one."""
        shown = [self._shown(entry, trusted) for entry in self.entries[number - 1 :]]
        return {name for entry in shown for name in (entry.signed_by, *entry.approved_by) if name}

    def signature_of(self, entry: Release, trusted: TrustedKeys) -> tuple[str, SignedRelease]:
        return signer_of(entry, self.chain.lines[entry.number - 1], self.name, trusted)

    def shown(self) -> list[ShownRelease]:
        trusted = self.keys.trusted
        return [self._shown(entry, trusted) if trusted else ShownRelease(**dict(entry)) for entry in self.entries]

    def append(self, change: Change, policy: dict[str, Any] | None = None, ledger: Head | None = None) -> "ReleaseLog":
        """With a key it is signed, with the policy and the ledger's head that it rests on."""
        keys = self.keys
        key = keys.signer()
        if change.action != "sign":
            self.require_signed()
        if key and change.champion:
            sign_checkpoint(Bundle(self.chain.workspace, "checkpoints", change.champion.weights), key)
        if not key and self.head and self.head.signature:
            progress.note(f"{SIGNING_KEY} is not set, so readers with trusted keys will refuse the log from here on.")

        def finished(entry: Release) -> Release:
            if key is None:
                return entry
            entry = entry.model_copy(
                update={"actor": keys.own_name() or entry.actor, "proof": self._proof(change, key)}
            )
            return signed(entry, self.name, key, self._can_vouch(change), policy, ledger)

        if (longer := self.chain.appended(change, finished)) is None:
            raise RefusedError("Another release was made at the same moment, and won. See `flexjudge models`.")
        return ReleaseLog(self.name, longer)

    def reread(self) -> "ReleaseLog":
        chain = self.chain.caught_up()
        # A mark is written after its entry, so one with no entry shows that the log has lost its end.
        if (settled := self._last_mark(len(chain.entries))) > len(chain.entries):
            chain = chain.caught_up(settled)
        return ReleaseLog(self.name, chain)

    def is_current(self) -> bool:
        return self.chain.is_current()

    def is_settled(self) -> bool:
        """Whether the command that made the last entry came to its end."""
        return self._last_mark(len(self.entries)) == len(self.entries)

    def mark_settled(self) -> None:
        self.chain.store.write(f"{self._marks}/{len(self.entries):06}", b'{"schema_version": 1}\n')

    def _proof(self, change: Change, key: SigningKey) -> str | None:
        champion = change.champion
        if champion is None:
            return None
        stays = self.head is not None and _weights(self.head) == champion.weights
        if stays and self.proof and change.action != "sign":
            # A new one would restart the pods.
            return self.proof
        if (stays or change.action == "rollback") and not self._can_vouch(change):
            # The release may be forged, so it gets no better proof than it had.
            return next((old.proof for old in reversed(self.entries) if _weights(old) == champion.weights), None)
        return prove(Servable(registry=self.name, version=champion.version, weights=champion.weights), key)

    def _can_vouch(self, change: Change) -> bool:
        """With no trusted keys, a signature on top of a forged entry must not make that one good."""
        starts_signing = change.action == "promote" and not any(entry.signature for entry in self.entries)
        return bool(self.keys.trusted_folder) or change.action == "sign" or starts_signing

    def _require_vouched(self, number: int, trusted: TrustedKeys) -> None:
        for entry in reversed(self.entries[:number]):
            if self.signature_of(entry, trusted)[1].vouches:
                return

    def _shown(self, entry: Release, trusted: TrustedKeys) -> ShownRelease:
        try:
            signer, _ = self.signature_of(entry, trusted)
        except RefusedError:
            signer = None
        before = self.entries[entry.number - 2].champion if entry.number > 1 else None
        approvers: set[str | None] = set()
        if entry.champion:
            wanted = Approval.of(self.name, entry.champion, self.entries[: entry.number - 1])
            approvers = {approver_of(envelope, wanted, trusted) for envelope in entry.approvals}
            if entry.action != "rollback" and entry.champion != before:
                approvers.add(signer)
        names = {"actor": signer or entry.actor, "signed_by": signer, "approved_by": sorted(filter(None, approvers))}
        return ShownRelease(**dict(entry) | names, unverified=signer is None)

    def _last_mark(self, start: int) -> int:
        return highest_number(self.chain.store, self._marks, start)

    @property
    def _marks(self) -> str:
        return f"{FOLDER}/{self.name}/settled"


def _apply(entry: Release, promotions: list[Release]) -> None:
    if entry.action == "rollback":
        del promotions[-1:]
    elif entry.champion is None and not promotions:
        # The log was signed after its first release was undone.
        return
    elif not promotions or _weights(promotions[-1]) != _weights(entry):
        promotions.append(entry)
    elif promotions[-1].champion != entry.champion:
        # The same version, on another decision.
        promotions[-1] = entry


def _weights(entry: Release) -> str | None:
    return entry.champion.weights if entry.champion else None
