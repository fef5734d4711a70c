"""Append to the release log. The entry decides; the alias and serving then follow by a step that is safe to repeat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flexjudge.errors import InputError, RefusedError
from flexjudge.params.stages import ReleaseStage
from flexjudge.records.base import Record
from flexjudge.records.releases import CHAMPION, Change, Released, ShownRelease, Version
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.models import verify_checkpoints
from flexjudge.registry.provenance import action_of, release_line
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.release.approvals import UnapprovedError, quorum_of, required_approvals
from flexjudge.release.eligibility import objection, verify
from flexjudge.release.followers.mlflow.mirror import CATCHES_UP, Mirror, unless_down
from flexjudge.release.followers.mlflow.tracking import MlflowError
from flexjudge.release.followers.sync import Followers, name_of
from flexjudge.release.standard import anchors_on_release, current_anchors
from flexjudge.signing.checkpoints import sign_checkpoint
from flexjudge.signing.keys import TrustedKeys
from flexjudge.store.workspace import Workspace


class Promotion(Record):
    """What is asked for."""

    model: str
    reason: str | None = None
    override: str | None = None
    """The reason to promote despite the gate."""
    canary: int | None = None
    automatic: bool = False
    """A pipeline releases a version once, so it never undoes a rollback or finishes a canary."""


class ReleaseResult(Record):
    name: str
    champion: int | None
    previous: int | None
    changes: list[str]
    dry_run: bool
    manifest: dict[str, Any] | None
    """The InferenceService, where it was asked for instead of being applied."""
    awaits: str | None = None
    """Whose approval a pipeline's version needs. It was not promoted."""


class Releaser:
    def __init__(self, workspace: Workspace, params: ReleaseStage, dry_run: bool = False, gitops: bool = False) -> None:
        self._dry_run = dry_run
        self.registry = Registry(replace(workspace, read_only=True) if dry_run else workspace, params.registry.name)
        self._followers = Followers(self.registry, params.serving, gitops)
        self._mirror: Mirror | None = None
        """MLflow, once it has vouched for the log."""
        self._alias: int | None = None

    def promote(self, asked: Promotion) -> ReleaseResult:
        if asked.override is not None and not asked.override.strip():
            raise InputError("An override needs a reason.")
        if asked.canary is not None and not self._followers.serves:
            raise InputError("A canary share needs a cluster. Set serving.namespace.")
        log, version = self.signed_log(), self.registry.find(asked.model)
        verify(self.registry, version)
        if asked.automatic and any(release.weights == version.weights for release in log.ever_released):
            return self._release(log, None)
        if log.champion and log.champion.weights == version.weights:
            if asked.override is not None and log.canary == asked.canary:
                _refuse_to_override_the_champion(log, asked, version)
            new_share = Change(action="promote", champion=log.champion, canary=asked.canary, reason=_reason_of(asked))
            return self._release(log, None if log.canary == asked.canary else new_share)
        if log.canary is not None:
            share = f"v{log.version} is still a canary, with {log.canary}% of the traffic"
            raise RefusedError(f"{share}. Promote it fully or roll it back first.")
        try:
            change = self._new_champion(log, version, asked)
        except UnapprovedError as error:
            if not asked.automatic:
                raise
            return self._result(log, log.champion, []).model_copy(update={"awaits": str(error)})
        return self._release(log, change)

    def rollback(self, reason: str | None = None) -> ReleaseResult:
        with unless_down(f"Its alias {CHAMPION} stays where it is. {CATCHES_UP}"):
            mirror = Mirror(self.registry)
            self._mirror, self._alias = mirror, mirror.check_releases().alias
        log = self.registry.log()
        log.require_signed()
        if log.head and log.head.action == "rollback" and not log.is_settled():
            # The last rollback was interrupted. Finish it rather than go back a second time.
            return self._release(log, None, is_rollback=True)
        if log.predecessor is None:
            raise RefusedError(f"{self.registry.name} has no earlier release to return to.")
        verify_checkpoints(self.registry, log.predecessor)
        return self._release(log, Change(action="rollback", champion=log.predecessor, reason=reason), is_rollback=True)

    def sign(self, reason: str | None = None) -> ReleaseResult:
        """Answer for the log as it stands, with a key that may be new to it."""
        key = self.registry.log().keys.required_key()
        self._require_witness()
        log = self.registry.log()
        if damage := log.chain.problems():
            raise RefusedError(damage[0])
        trusted = log.keys.trusted
        change = self._endorsement(log, trusted) if trusted else Change(action="sign", champion=log.champion)
        ErasureLog.read(self.registry.workspace).countersign(self.registry.ledger(), self._dry_run)
        if not log.head:
            return self._result(log, None, [])
        if not self._dry_run:
            for release in log.standing:
                sign_checkpoint(self.registry.checkpoint(release), key)
        signature = log.head.signature
        if log.head.action == "sign" and signature and signature.key_id == key.id and not log.objection():
            return self._release(log, None)
        result = self._release(log, change.model_copy(update={"canary": log.canary, "reason": reason}))
        taken_on = [f"takes on {release_line(entry)}" for entry in _unvouched(log, trusted)]
        return result.model_copy(update={"changes": [*taken_on, *result.changes]})

    def amend(self, log: ReleaseLog, change: Change | None) -> ReleaseResult:
        """With None, only finish what the log already says."""
        return self._release(log, change and self._approved(log, change))

    def signed_log(self) -> ReleaseLog:
        """Once MLflow and any trusted keys have vouched for it."""
        self._require_witness()
        log = self.registry.log()
        log.require_signed()
        return log

    def _endorsement(self, log: ReleaseLog, trusted: TrustedKeys) -> Change:
        """One key must not make good a release that needed two."""
        if forgery := next(log.forgeries(trusted), None):
            raise RefusedError(forgery)
        needed, _ = log.quorums()
        if not (needed and log.champion):
            return Change(action="sign", champion=log.champion)
        # A forger may have added one entry to lower the number, and another to use that.
        unvouched = [min(needed.get(entry.number, 0), len(trusted.names)) for entry in log.unvouched(trusted)]
        most, counted = max([needed[max(needed)], *unvouched]), log.keys_since(max(needed), trusted)
        approvals = required_approvals(self.registry, log, log.champion, most, counted)
        return Change(action="sign", champion=log.champion, approvals=approvals)

    def _approved(self, log: ReleaseLog, change: Change) -> Change:
        assert change.champion
        log.keys.signer()
        quorum, (_, in_force) = quorum_of(self.registry, change.champion), log.quorums()
        approvals = required_approvals(self.registry, log, change.champion, max(quorum, in_force))
        return change.model_copy(update={"quorum": quorum, "approvals": approvals})

    def _require_witness(self) -> None:
        try:
            self._mirror = Mirror(self.registry)
            self._mirror.prepare()
            self._alias = self._mirror.pointers().alias
        except MlflowError as error:
            raise MlflowError(f"{error} Promotion is refused, since MLflow must vouch for the release log.") from None

    def _new_champion(self, log: ReleaseLog, version: Version, asked: Promotion) -> Change:
        refusal = objection(self.registry, log, version)
        if refusal and asked.override is None:
            raise RefusedError(refusal)
        before = current_anchors(self.registry, log)
        change = Change(
            action="promote",
            champion=version.released,
            canary=asked.canary,
            reason=_reason_of(asked),
            overrides=refusal,
            anchors=anchors_on_release(self.registry, before, version.released, overridden=refusal is not None),
        )
        return self._approved(log, change)

    def _release(self, log: ReleaseLog, change: Change | None, is_rollback: bool = False) -> ReleaseResult:
        """Append `change`, or with None only finish what the log already says."""
        champion = change.champion if change else log.champion
        canary = change.canary if change else log.canary
        if change:
            log.keys.signer()
        self._followers.rehearse(log, champion, canary)
        result = self._result(log, champion, list(self._changes(log, change, champion, canary)))
        # Only an entry that is in the log has a proof, so a dry run's manifest has none.
        manifest = self._followers.manifest(champion, canary)
        if not self._dry_run:
            if not is_rollback:
                self._require_listed(champion)
            if change:
                log = self._append(log, change.model_copy(update={"service": self._followers.service_name}))
            self._followers.settle(log, self._mirror)
            manifest = self._followers.manifest(champion, canary, log.proof)
        return result.model_copy(update={"manifest": manifest})

    def _append(self, log: ReleaseLog, change: Change) -> ReleaseLog:
        if change.action == "rollback" or not log.keys.signing:
            return log.append(change)
        policy = None
        if change.champion and change.champion != log.champion:
            policy = self.registry.evidence_index(change.champion.decision).policy
        return log.append(change, policy, self.registry.ledger().chain.head)

    def _result(self, log: ReleaseLog, champion: Released | None, changes: list[str]) -> ReleaseResult:
        return ReleaseResult(
            name=self.registry.name,
            champion=champion and champion.version,
            previous=log.version,
            changes=changes,
            dry_run=self._dry_run,
            manifest=None,
        )

    def _require_listed(self, champion: Released | None) -> None:
        assert self._mirror
        self._mirror.follow()
        if champion and (problem := self._mirror.objection_to(champion)):
            raise RefusedError(problem)

    def _changes(
        self, log: ReleaseLog, change: Change | None, champion: Released | None, canary: int | None
    ) -> Iterator[str]:
        if change:
            yield f"release {len(log.entries) + 1}: {action_of(change)}"
        if change and (signer := log.keys.own_name()):
            yield f"signed by {signer}"
        if change and change.overrides:
            yield f"overridden: {change.overrides}"
        alias = self._alias
        if self._mirror and alias != (champion and champion.version):
            yield f"alias {CHAMPION}: {f'v{alias}' if alias else 'none'} to {name_of(champion)}"
        if champion and (service := self._followers.service_name):
            yield f"InferenceService {service}: {name_of(champion)} with {canary or 100}% of the traffic"


def _refuse_to_override_the_champion(log: ReleaseLog, asked: Promotion, version: Version) -> None:
    """It would record nothing. Only the very command that made the last entry may run again, as after a kill."""
    head = log.head
    assert head
    if (head.action, head.champion, head.reason) == ("promote", version.released, _reason_of(asked)):
        return
    raise RefusedError(
        f"v{version.number} is the champion already, so there is nothing to override, and the bar stays. "
        "To mend labels or remove items, run `flexjudge amend --reason TEXT`."
    )


def _reason_of(asked: Promotion) -> str | None:
    return ". ".join(reason for reason in (asked.override, asked.reason) if reason) or None


def _unvouched(log: ReleaseLog, trusted: TrustedKeys | None) -> list[ShownRelease]:
    count = len(log.unvouched(trusted)) if trusted else 0
    return log.shown()[-count:] if count else []
