"""Promote and roll back. The log entry decides; the alias and serving then follow by a step that is safe to repeat."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.params.profile import Params
from flexjudge.records.base import Record
from flexjudge.records.decision import Decision
from flexjudge.records.releases import Released, Version
from flexjudge.registry.models import registered
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import ALIAS, Registry
from flexjudge.serving.kserve import checkpoint_uri, inference_service
from flexjudge.serving.rollout import RolloutError, Service, SupersededError, Target
from flexjudge.sources.synthetic import known_pair
from flexjudge.stages.gate import follows_from


class ReleaseResult(Record):
    name: str
    champion: int | None
    previous: int | None
    changes: list[str]
    dry_run: bool
    manifest: dict[str, Any] | None
    """The InferenceService, where it was asked for instead of being applied."""


class Releaser:
    def __init__(self, params: Params, dry_run: bool = False, gitops: bool = False) -> None:
        self._serving, self._dry_run, self._gitops = params.serving, dry_run, gitops
        self._registry = Registry(params.registry.name)

    def promote(
        self, model: str, override: str | None = None, canary: int | None = None, automatic: bool = False
    ) -> ReleaseResult:
        """An `automatic` promotion releases a version once, so it never undoes a rollback or finishes a canary."""
        if override is not None and not override.strip():
            raise InputError("An override needs a reason.")
        if canary is not None and not (self._gitops or self._serving.namespace):
            raise InputError("A canary share needs a cluster. Set serving.namespace.")
        log, version = self._registry.log(), self._registry.find(model)
        decision = self._verified(version)
        if automatic and any(entry.champion and entry.champion.version == version.number for entry in log.entries):
            return self._release(log, None)
        if log.head and log.champion and log.champion.version == version.number:
            if log.champion.weights != version.weights:
                raise RefusedError(f"v{version.number} was released with other weights than MLflow now names for it.")
            same = log.head.canary == canary
            return self._release(
                log, None if same else {"action": "promote", "champion": log.champion, "canary": canary}
            )
        if log.head and log.head.canary is not None:
            share = f"v{log.standing[-1].version} is still a canary, with {log.head.canary}% of the traffic"
            raise RefusedError(f"{share}. Promote it fully or roll it back first.")
        refusal = _refusal(version, decision, log) or self._dropped_suite(version, decision, log)
        if refusal and override is None:
            raise RefusedError(refusal)
        fields = {"action": "promote", "champion": version.released, "canary": canary}
        return self._release(log, fields | ({"reason": override, "overrides": refusal} if refusal else {}))

    def rollback(self, reason: str | None = None) -> ReleaseResult:
        log = self._registry.log()
        if log.head and log.head.action == "rollback" and not log.is_settled():
            # The last rollback was interrupted. Finish it rather than go back a second time.
            return self._release(log, None)
        if len(log.standing) < 2:
            raise RefusedError(f"{self._registry.name} has no earlier release to return to.")
        self._registry.checkpoint(log.standing[-2]).verify()
        return self._release(log, {"action": "rollback", "champion": log.standing[-2], "reason": reason})

    @cached_property
    def _service(self) -> Service | None:
        return Service(self._serving) if self._serving.namespace and not self._gitops else None

    def _verified(self, version: Version) -> Decision:
        """No override gets past this."""
        registry = self._registry
        registry.checkpoint(version).verify()
        registry.training(version).verify()
        evidence, decision = registry.evidence(version).folder(), registry.decision(version)
        if not version.weights == decision.weights == registry.lineage(version).train.weights:
            raise RefusedError(f"The decision or the lineage of v{version.number} is about other weights.")
        if not version.source.endswith(registry.checkpoint(version).key):
            raise RefusedError(f"MLflow loads v{version.number} from {version.source}, which is not its checkpoint.")
        if not follows_from(decision, evidence):
            raise RefusedError(f"The decision on v{version.number} does not follow from its judgments. Gate it again.")
        return decision

    def _dropped_suite(self, version: Version, decision: Decision, log: ReleaseLog) -> str | None:
        """Leaving a suite out would otherwise be a way past the gate that no record shows."""
        required = self._registry.decision(log.champion).scores if log.champion else []
        if dropped := {line.suite for line in required} - {line.suite for line in decision.scores}:
            return (
                f"v{version.number} was not gated on {min(dropped)}, as the champion was. "
                "Gate it with that suite, or retire the suite with --override."
            )
        return None

    def _release(self, log: ReleaseLog, entry: dict[str, Any] | None) -> ReleaseResult:
        """Append `entry`, or with None only finish what the log already says."""
        before, service = log.champion, self._service
        champion: Released | None = entry["champion"] if entry else before
        canary = entry.get("canary") if entry else log.canary
        if log.head and log.head.service and not (service or self._gitops):
            raise InputError(
                f"The champion is served at {log.head.service}. Use the profile that sets serving.namespace."
            )
        changes = [f"release {len(log.entries) + 1}: {entry['action']} to {_name(champion)}"] if entry else []
        if entry and entry.get("overrides"):
            changes.append(f"overridden: {entry['overrides']}")
        if (alias := self._registry.pointers()[0]) != (champion and champion.version):
            changes.append(f"alias {ALIAS}: {f'v{alias}' if alias else 'none'} to {_name(champion)}")
        manifest = None
        if champion and service:
            service.rehearse(self._target(champion), canary)
            changes.append(f"InferenceService {service.name}: {_name(champion)} with {canary or 100}% of the traffic")
        elif champion and self._gitops:
            uri = checkpoint_uri(self._serving, self._registry.checkpoint(champion))
            manifest = inference_service(self._serving, champion.version, champion.weights, uri, canary)
        if not self._dry_run:
            self._settle(log.append(**entry, service=service and service.name) if entry else log)
        return ReleaseResult(
            name=self._registry.name,
            champion=champion and champion.version,
            previous=before and before.version,
            changes=changes,
            dry_run=self._dry_run,
            manifest=manifest,
        )

    def _settle(self, log: ReleaseLog) -> None:
        """Whoever writes last looks at the log again, so racing commands end on the newest entry."""
        while True:
            with suppress(SupersededError):
                try:
                    self._serve(log)
                except RolloutError as error:
                    self._retreat(log, error)
                self._registry.point_to(log)
            if log.is_current():
                log.mark_settled()
                return
            log = ReleaseLog.read(log.store, log.name)

    def _serve(self, log: ReleaseLog) -> None:
        if self._service and log.head:
            if log.champion:
                self._service.roll_out(self._target(log.champion), log.head.canary, log.is_current)
            else:
                self._service.remove()

    def _retreat(self, log: ReleaseLog, error: RolloutError) -> None:
        """Undo a fresh promotion that does not serve. A rollback, or a release that once served, stays in force."""
        if not log.head or log.head.action == "rollback" or log.is_settled():
            self._registry.point_to(log)
            raise error
        previous = log.standing[-2] if len(log.standing) > 1 else None
        self._settle(log.append(action="rollback", champion=previous, reason=str(error), service=log.head.service))
        raise ServiceError(
            f"{error} " + (f"Rolled back to {_name(previous)}." if previous else "The release was undone.")
        )

    def _target(self, champion: Released) -> Target:
        model = registered(self._registry, champion)
        assert model.settings and model.modalities
        uri = checkpoint_uri(self._serving, self._registry.checkpoint(champion))
        return Target(champion.version, champion.weights, uri, model.settings, known_pair("image" in model.modalities))


def _refusal(version: Version, decision: Decision, log: ReleaseLog) -> str | None:
    name, then, now = f"v{version.number}", decision.champion, log.champion
    if decision.decision != "pass":
        return f"{name} did not pass the gate. {decision.summary}"
    if (then and then.weights) != (now and now.weights):
        against = f"against v{then.version}" if then else "when there was no champion"
        return f"{name} was gated {against}, but the champion is now {_name(now)}. Run `flexjudge gate {name}` again."
    return None


def _name(champion: Released | None) -> str:
    return f"v{champion.version}" if champion else "none"
