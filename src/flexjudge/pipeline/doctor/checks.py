"""What a check is, and what it may look at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flexjudge.errors import InputError
from flexjudge.params.profile import Params
from flexjudge.pipeline.kfp.remote import Server
from flexjudge.release.followers.kserve.cluster import Cluster
from flexjudge.store.workspace import Workspace

APPLY = "Apply an overlay: `kubectl apply --server-side -k manifests/overlays/NAME`."


@dataclass
class Site:
    workspace: Workspace
    params: Params
    data_rev: str
    host: str | None
    timeout: float
    """The seconds that the pods which check themselves have, from their submission."""

    @cached_property
    def kfp(self) -> Server:
        return Server(self.workspace, self.host, self.params.cluster)

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.params.serving.context)

    def find(self, kind: str, name: str, namespace: str | None = None, api: str = "/api/v1") -> dict[str, Any] | None:
        """In the tasks' namespace, unless another is named."""
        return self.cluster.get(f"{api}/namespaces/{namespace or self.params.cluster.namespace}/{kind}/{name}")

    def require(self, kind: str, name: str, namespace: str | None = None, api: str = "/api/v1") -> dict[str, Any]:
        if (found := self.find(kind, name, namespace, api)) is None:
            place = namespace or self.params.cluster.namespace
            raise InputError(f"The namespace {place} has no {kind.removesuffix('s')} {name}.")
        return found

    def may(self, account: str, **action: str) -> bool:
        """Whether an account of the tasks' namespace may do this, by default in that namespace."""
        namespace = self.params.cluster.namespace
        spec = {
            "user": f"system:serviceaccount:{namespace}:{account}",
            "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"],
            "resourceAttributes": {"namespace": namespace, **action},
        }
        review = self.cluster.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return bool(review["status"]["allowed"])


@dataclass(frozen=True)
class Diagnostic:
    name: str
    run: Callable[[Site], str]
    """Says what it found, or raises."""
    mend: str
