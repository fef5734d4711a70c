"""What a service's pods show that its status hides.

In Standard mode the status stays ready while an old pod is, whatever becomes of the new one.
"""

from dataclasses import dataclass

from flexjudge.errors import ServiceError
from flexjudge.params.serving import ServingParams
from flexjudge.release.followers.kserve.cluster import Cluster
from flexjudge.release.followers.kserve.resources import POD_LABEL, Resource, is_of_newest_revision

RESTARTS = 2
"""A container that has been started again this often is taken to be broken."""


@dataclass(frozen=True)
class Pods:
    new: list[Resource]
    old: list[Resource]

    @classmethod
    def of(cls, cluster: Cluster, params: ServingParams, service: Resource) -> "Pods":
        """New ones are those of the service's spec. With no right to list pods, the timeout finds the same faults."""
        try:
            listed = cluster.items(
                f"/api/v1/namespaces/{params.namespace}/pods", labelSelector=f"{POD_LABEL}={params.name}"
            )
        except ServiceError:
            listed = []
        staying = [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]
        new = [pod for pod in staying if is_of_newest_revision(pod, service)]
        return cls(new, [pod for pod in staying if pod not in new])

    def crash(self) -> str | None:
        """The last words of a new container that keeps failing."""
        for pod in self.new:
            status = pod.get("status", {})
            for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
                ended = container.get("lastState", {}).get("terminated")
                if ended and container["restartCount"] >= RESTARTS and not container["ready"]:
                    words = " ".join(ended.get("message", "").split())[-300:].rstrip(".")
                    return f"{container['name']} keeps failing ({words or ended.get('reason')})"
        return None

    def unscheduled(self) -> str | None:
        conditions = (condition for pod in self.new for condition in pod.get("status", {}).get("conditions", ()))
        reasons = (found.get("message", "") for found in conditions if found.get("reason") == "Unschedulable")
        return next((f"no node has room for its pod ({reason})" for reason in reasons), None)

    def old_one_answers(self) -> bool:
        return any(map(_is_ready, self.old))

    def only_old_ones_answer(self) -> bool:
        return self.old_one_answers() and not any(map(_is_ready, self.new))

    def ready_address(self) -> str | None:
        """A new pod that answers, as NAME:PORT."""
        for pod in filter(_is_ready, self.new):
            for port in pod["spec"]["containers"][0].get("ports", ()):
                return f"{pod['metadata']['name']}:{port['containerPort']}"
        return None


def _is_ready(pod: Resource) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    return any((found["type"], found["status"]) == ("Ready", "True") for found in conditions)
