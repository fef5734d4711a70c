"""Bring MLflow's alias and the InferenceService into line with the release log."""

from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Any

from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.params.serving import ServingParams
from flexjudge.records.releases import Change, Released
from flexjudge.registry.models import registered
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.kserve.owner import Owner
from flexjudge.release.followers.kserve.resources import checkpoint_uri, inference_service, store_root
from flexjudge.release.followers.kserve.rollout import RolloutError, Service, SupersededError, Target
from flexjudge.release.followers.mlflow.mirror import CATCHES_UP, Mirror, unless_down
from flexjudge.sources.synthetic import known_pair
from flexjudge.store.sharing import packed_settings


class Followers:
    def __init__(self, registry: Registry, serving: ServingParams, gitops: bool) -> None:
        """With `gitops`, the InferenceService is printed and not applied."""
        self._workspace = registry.workspace
        self._registry, self._serving, self._gitops = registry, serving, gitops

    @property
    def serves(self) -> bool:
        return self._gitops or self._serving.namespace is not None

    @property
    def service_name(self) -> str | None:
        return self._service.name if self._service else None

    def rehearse(self, log: ReleaseLog, champion: Released | None, canary: int | None) -> None:
        """Refuse, before anything is recorded, a release that serving could not follow."""
        if log.head and log.head.service and not self.serves:
            raise InputError(
                f"The champion is served at {log.head.service}. Use the profile that sets serving.namespace."
            )
        if champion and self.serves and self._registry.hosted(champion):
            raise RefusedError(
                f"v{champion.version} is a hosted model, which flexjudge cannot serve. "
                "It can be the champion only while nothing is served: unset serving.namespace."
            )
        if champion and self._service:
            self._service.rehearse(self._owner(log), self._target(champion), canary)

    def manifest(
        self, champion: Released | None, canary: int | None, proof: str | None = None
    ) -> dict[str, Any] | None:
        if not (champion and self._gitops):
            return None
        return inference_service(
            self._serving,
            champion.version,
            champion.weights,
            self._uri(champion),
            canary,
            proof=proof,
            cascade=self._registry.settings(champion).cascade,
            registry_name=self._registry.name,
            packed_settings=packed_settings(self._registry.checkpoint(champion)),
        )

    def settle(self, log: ReleaseLog, mirror: Mirror | None) -> None:
        """Whoever writes last looks at the log again, so racing commands end on the newest entry."""
        while True:
            log.require_signed()
            with suppress(SupersededError):
                try:
                    self._serve(log)
                except RolloutError as error:
                    self._retreat(log, mirror, error)
                _point(mirror, log)
            if log.is_current():
                log.mark_settled()
                return
            log = log.reread()

    @cached_property
    def _service(self) -> Service | None:
        return Service(self._serving) if self._serving.namespace and not self._gitops else None

    def _serve(self, log: ReleaseLog) -> None:
        if not (self._service and log.head):
            return
        if log.champion and not self._registry.hosted(log.champion):
            self._service.roll_out(self._owner(log), self._target(log.champion, log.proof), log.canary, log.is_current)
        else:
            self._service.remove(self._owner(log))

    def _retreat(self, log: ReleaseLog, mirror: Mirror | None, error: RolloutError) -> None:
        """Undo a fresh promotion that does not serve. Any other entry, or a release that once served, stands."""
        if not log.head or log.head.action != "promote" or log.is_settled():
            _point(mirror, log)
            raise error
        previous = log.predecessor
        undoing = Change(action="rollback", champion=previous, reason=str(error), service=log.head.service)
        outcome = f"Rolled back to {name_of(previous)}." if previous else "The release was undone."
        try:
            self.settle(log.append(undoing), mirror)
        except RolloutError as again:
            outcome += f" But {again} Mend that, and run `flexjudge promote {name_of(previous)}`."
        raise ServiceError(f"{error} {outcome}")

    def _owner(self, log: ReleaseLog) -> Owner:
        return Owner(
            self._registry.name,
            store_root(self._serving, self._registry.store),
            frozenset(release.weights for release in log.ever_released),
            frozenset(entry.service for entry in log.entries if entry.service),
        )

    def _target(self, champion: Released, proof: str | None = None) -> Target:
        model = registered(self._registry, champion)
        assert model.settings and model.modalities
        pair = known_pair(self._workspace, "image" in model.modalities)
        return Target(
            champion.version,
            champion.weights,
            self._uri(champion),
            model.settings,
            pair,
            proof=proof,
            registry_name=self._registry.name,
            packed_settings=packed_settings(self._registry.checkpoint(champion)),
        )

    def _uri(self, champion: Released) -> str:
        return checkpoint_uri(self._serving, self._registry.checkpoint(champion))


def _point(mirror: Mirror | None, log: ReleaseLog) -> None:
    """A rollback is complete without MLflow, which follows it later. A promotion is not."""
    if mirror is None:
        return
    is_rollback = log.head is not None and log.head.action == "rollback"
    with unless_down(CATCHES_UP) if is_rollback else nullcontext():
        if log.champion and mirror.listed(log.champion.version) is None:
            # It is new. Where the ledger cannot fill it, `point_to` says what it lacks.
            with suppress(RefusedError):
                mirror.follow()
        mirror.point_to(log)


def name_of(champion: Released | None) -> str:
    return f"v{champion.version}" if champion else "none"
