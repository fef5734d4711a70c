"""Bring the InferenceService into line with a release. Safe to repeat."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from flexjudge import progress
from flexjudge.errors import ServiceError
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.serving import ServingParams
from flexjudge.records.items import Item
from flexjudge.release.followers.kserve import resources
from flexjudge.release.followers.kserve.cluster import Cluster, ConflictError
from flexjudge.release.followers.kserve.owner import Owner
from flexjudge.release.followers.kserve.pods import Pods
from flexjudge.release.followers.kserve.reach import client_of, require_a_way
from flexjudge.release.followers.kserve.smoke import smoke_failure

REFUSAL_SECONDS = 30.0
"""How long a refusal must stand. It may be of the write before ours, or come from a webhook that is restarting."""


class RolloutError(ServiceError):
    """The new revision did not become ready, or did not judge."""


class SupersededError(Exception):
    """A later release exists, and its promoter owns the service now."""


@dataclass(frozen=True)
class Target:
    version: int
    weights: str
    uri: str
    settings: JudgeSettings
    known_pair: Item
    registry_name: str | None = None
    """Another name for the served model to answer to."""
    packed_settings: str | None = None
    """Where the folder at `uri` has another version's."""
    proof: str | None = None
    """That it was released, for a server that has trusted keys."""


class Service:
    def __init__(self, params: ServingParams) -> None:
        self._params, self._cluster = params, Cluster(params.context)
        self.name = f"{params.namespace}/{params.name}"
        self._path = f"/apis/serving.kserve.io/v1beta1/namespaces/{params.namespace}/inferenceservices/{params.name}"

    def serves(self) -> tuple[str | None, str | None]:
        """The storage URI and the digest in the live spec. Versions that share weights differ only in the second."""
        live = self._cluster.get(self._path)
        return resources.storage_uri(live), resources.weights_of(live)

    def rehearse(self, owner: Owner, target: Target, share: int | None) -> None:
        """Check whose the service is, and have the API server check the manifest and our rights. Nothing changes."""
        manifest, live = self._manifest(target, share), self._own(owner)
        self._cluster.apply(self._path, manifest, dry_run=True)
        require_a_way(live, self._params, self._cluster)
        if live and not (self._params.public or resources.is_private(live)):
            # KServe stops making routes for a private service, but in Standard mode leaves those that it has made.
            left = " KServe leaves its Ingress or HTTPRoutes, so delete those." * (self._params.mode == "standard")
            progress.note(f"{self.name} becomes private to the cluster, since serving.public is not set.{left}")

    def remove(self, owner: Owner) -> None:
        if self._own(owner):
            self._cluster.delete(self._path)

    def roll_out(self, owner: Owner, target: Target, share: int | None, is_current: Callable[[], bool]) -> None:
        """A new revision gets no traffic until it has passed the smoke test.

        That holds for a rollback too: Knative would otherwise send everything to the last ready revision, the bad one.
        """
        steps = [0, share] if self._can_hold_back_untested(target) else [share]
        for step in steps:
            percent = 100 if step is None else step
            progress.note(f"serving v{target.version} at {self.name} with {percent}% of the traffic")
            stale = self._write(owner, self._manifest(target, step), is_current)
            self._await(target, stale, is_current)

    def _own(self, owner: Owner) -> resources.Resource | None:
        if live := self._cluster.get(self._path):
            owner.require_own(live)
        return live

    def _can_hold_back_untested(self, target: Target) -> bool:
        live = self._cluster.get(self._path)
        if live is None or self._params.mode != "knative":
            return False
        is_new = resources.revision_of(live) != resources.revision_of(self._manifest(target, None))
        was_interrupted = live["spec"]["predictor"].get("canaryTrafficPercent") == 0
        return bool(is_new or was_interrupted)

    def _manifest(self, target: Target, share: int | None) -> resources.Resource:
        version, weights, uri = target.version, target.weights, target.uri
        manifest = resources.inference_service(
            self._params,
            version,
            weights,
            uri,
            share,
            target.registry_name,
            target.packed_settings,
            target.proof,
            target.settings.cascade,
        )
        return resources.marked(manifest)

    def _write(self, owner: Owner, manifest: resources.Resource, is_current: Callable[[], bool]) -> int | None:
        """Returns the status's counter at the time of the write, where that write is sure to move it."""
        for _ in range(20):
            live = self._cluster.get(self._path)
            # Checked between the read and the conditional write, so an older release never overwrites a newer one.
            if not is_current():
                raise SupersededError
            if live:
                owner.require_own(live)
            lock = {"resourceVersion": live["metadata"]["resourceVersion"]} if live else {}
            with suppress(ConflictError):
                written = self._cluster.apply(self._path, manifest | {"metadata": manifest["metadata"] | lock})
                is_new = resources.revision_of(live) != resources.revision_of(manifest)
                # After a spec that was refused, this one may be the very one that still runs.
                return resources.observed(written) if is_new and not resources.refusal(written) else None
        raise ServiceError(f"The InferenceService {self.name} keeps changing. Run the command again.")

    def _await(self, target: Target, stale: int | None, is_current: Callable[[], bool]) -> None:
        last_unrefused = time.monotonic()
        deadline, pause = last_unrefused + self._params.timeout, 0.1
        while is_current():
            live = self._cluster.get(self._path)
            if live is None:
                raise RolloutError(f"The InferenceService {self.name} was deleted.")
            waiting = self._refusal(live)
            if waiting is None:
                waiting = self._awaited(target, live, fresh=resources.observed(live) != stale)
                last_unrefused = time.monotonic()
            if waiting is None:
                return
            if time.monotonic() > min(deadline, last_unrefused + REFUSAL_SECONDS):
                raise self._not_started(target, waiting)
            time.sleep(pause)
            pause = min(5, pause * 1.5)
        raise SupersededError

    def _refusal(self, live: resources.Resource) -> str | None:
        needs_knative = self._params.mode == "knative" and resources.has_no_revision(live)
        # KServe says so only in an event.
        if needs_knative and self._cluster.get(resources.KNATIVE_API) is None:
            return resources.refusal(live) or "the cluster has no Knative Serving, so set serving.mode: standard"
        return resources.refusal(live)

    def _awaited(self, target: Target, live: resources.Resource, fresh: bool) -> str | None:
        """What the revision still waits for, or None once it has passed. Raises where waiting would not help."""
        not_ready = f"it is not ready ({resources.trouble(live)})"
        if not fresh:
            return not_ready
        pods = Pods.of(self._cluster, self._params, live)
        if crash := pods.crash():
            raise self._not_started(target, crash)
        if not resources.is_ready(live):
            # Knative calls such a revision failed, though a node may be on its way.
            if unscheduled := pods.unscheduled():
                return unscheduled
            if resources.has_failed(live):
                raise self._not_started(target, not_ready)
            return not_ready
        # Knative keeps the old pods, and sends the smoke test past them.
        if pods.old_one_answers() if self._params.mode == "standard" else pods.only_old_ones_answer():
            return pods.unscheduled() or "the pod of the release before still answers"
        return self._smoke_test(target, live)

    def _smoke_test(self, target: Target, live: resources.Resource) -> str | None:
        try:
            client = client_of(live, self._params, self._cluster)
            if client is None:
                return "it has no address"
            failure = smoke_failure(client, target.weights, target.settings, target.known_pair)
        except ServiceError as error:
            # Routes lag behind readiness, so the revision before may still answer.
            return str(error)
        if failure:
            raise RolloutError(f"v{target.version} failed its smoke test: {failure}.")
        return None

    def _not_started(self, target: Target, cause: str) -> RolloutError:
        return RolloutError(f"v{target.version} did not start serving at {self.name}: {cause}.")
