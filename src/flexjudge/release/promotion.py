"""Promote and roll back. The log entry decides; the alias and serving then follow by a step that is safe to repeat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flexjudge.errors import InputError, RefusedError
from flexjudge.params.stages import ReleaseStage
from flexjudge.records.base import Record
from flexjudge.records.releases import CHAMPION, Change, Released, Version
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.release.eligibility import objection, verify
from flexjudge.release.followers.mlflow.mirror import CATCHES_UP, Mirror, unless_down
from flexjudge.release.followers.mlflow.tracking import MlflowError
from flexjudge.release.followers.sync import Followers, name_of
from flexjudge.release.standard import anchors_on_release, current_anchors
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


class Releaser:
    def __init__(self, workspace: Workspace, params: ReleaseStage, dry_run: bool = False, gitops: bool = False) -> None:
        self._dry_run = dry_run
        self._registry = Registry(replace(workspace, read_only=True) if dry_run else workspace, params.registry.name)
        self._followers = Followers(self._registry, params.serving, gitops)
        self._mirror: Mirror | None = None
        """MLflow, once it has vouched for the log."""
        self._alias: int | None = None

    def promote(self, asked: Promotion) -> ReleaseResult:
        if asked.override is not None and not asked.override.strip():
            raise InputError("An override needs a reason.")
        if asked.canary is not None and not self._followers.serves:
            raise InputError("A canary share needs a cluster. Set serving.namespace.")
        self._require_witness()
        log, version = self._registry.log(), self._registry.find(asked.model)
        verify(self._registry, version)
        if asked.automatic and any(release.weights == version.weights for release in log.ever_released):
            return self._release(log, None)
        if log.champion and log.champion.weights == version.weights:
            new_share = Change(action="promote", champion=log.champion, canary=asked.canary, reason=asked.reason)
            return self._release(log, None if log.canary == asked.canary else new_share)
        if log.canary is not None:
            share = f"v{log.version} is still a canary, with {log.canary}% of the traffic"
            raise RefusedError(f"{share}. Promote it fully or roll it back first.")
        return self._release(log, self._new_champion(log, version, asked))

    def rollback(self, reason: str | None = None) -> ReleaseResult:
        with unless_down(f"Its alias {CHAMPION} stays where it is. {CATCHES_UP}"):
            mirror = Mirror(self._registry)
            self._mirror, self._alias = mirror, mirror.check_releases().alias
        log = self._registry.log()
        if log.head and log.head.action == "rollback" and not log.is_settled():
            # The last rollback was interrupted. Finish it rather than go back a second time.
            return self._release(log, None, is_rollback=True)
        if log.predecessor is None:
            raise RefusedError(f"{self._registry.name} has no earlier release to return to.")
        self._registry.checkpoint(log.predecessor).verify()
        return self._release(log, Change(action="rollback", champion=log.predecessor, reason=reason), is_rollback=True)

    def _require_witness(self) -> None:
        try:
            self._mirror = Mirror(self._registry)
            self._mirror.prepare()
            self._alias = self._mirror.pointers().alias
        except MlflowError as error:
            raise MlflowError(f"{error} Promotion is refused, since MLflow must vouch for the release log.") from None

    def _new_champion(self, log: ReleaseLog, version: Version, asked: Promotion) -> Change:
        refusal = objection(self._registry, log, version)
        if refusal and asked.override is None:
            raise RefusedError(refusal)
        before = current_anchors(self._registry, log)
        return Change(
            action="promote",
            champion=version.released,
            canary=asked.canary,
            reason=". ".join(reason for reason in (asked.override, asked.reason) if reason) or None,
            overrides=refusal,
            anchors=anchors_on_release(self._registry, before, version.released, overridden=refusal is not None),
        )

    def _release(self, log: ReleaseLog, change: Change | None, is_rollback: bool = False) -> ReleaseResult:
        """Append `change`, or with None only finish what the log already says."""
        champion = change.champion if change else log.champion
        canary = change.canary if change else log.canary
        self._followers.rehearse(log, champion, canary)
        result = ReleaseResult(
            name=self._registry.name,
            champion=champion and champion.version,
            previous=log.version,
            changes=list(self._changes(log, change, champion, canary)),
            dry_run=self._dry_run,
            manifest=self._followers.manifest(champion, canary),
        )
        if not self._dry_run:
            if not is_rollback:
                self._require_listed(champion)
            if change:
                log = log.append(change.model_copy(update={"service": self._followers.service_name}))
            self._followers.settle(log, self._mirror)
        return result

    def _require_listed(self, champion: Released | None) -> None:
        assert self._mirror
        self._mirror.follow()
        if champion and (problem := self._mirror.objection_to(champion)):
            raise RefusedError(problem)

    def _changes(
        self, log: ReleaseLog, change: Change | None, champion: Released | None, canary: int | None
    ) -> Iterator[str]:
        if change:
            yield f"release {len(log.entries) + 1}: {change.action} to {name_of(champion)}"
        if change and change.overrides:
            yield f"overridden: {change.overrides}"
        alias = self._alias
        if self._mirror and alias != (champion and champion.version):
            yield f"alias {CHAMPION}: {f'v{alias}' if alias else 'none'} to {name_of(champion)}"
        if champion and (service := self._followers.service_name):
            yield f"InferenceService {service}: {name_of(champion)} with {canary or 100}% of the traffic"
