"""The way from wherever a release is made to the newest revision of its InferenceService."""

import json
import os
from typing import Any
from urllib.parse import urlsplit

from flexjudge.errors import InputError
from flexjudge.judge.limits import PROXIED_AUTHORIZATION
from flexjudge.judge.remote import VerdictClient
from flexjudge.models.api_keys import own_key
from flexjudge.params.serving import ServingParams
from flexjudge.release.followers.kserve import resources
from flexjudge.release.followers.kserve.cluster import Cluster
from flexjudge.release.followers.kserve.pods import Pods

TIMEOUT = 120

# KServe gives each service a URL under example.com until the cluster has a domain of its own.
_NOT_PUBLIC = (".example.com", ".svc.cluster.local")


def client_of(service: resources.Resource, params: ServingParams, cluster: Cluster) -> VerdictClient | None:
    """None while the service has no address."""
    if params.url:
        return _direct(params.url)
    if _is_in_a_pod(params):
        inside = resources.address_inside(service)
        return _direct(inside) if inside else None
    public = resources.public_address(service)
    if public is None:
        return None
    if _leads_there(public, params):
        return _direct(public)
    if params.mode == "standard":
        return _Proxied(cluster, params, f"services/{params.name}-predictor:80")
    # Knative's Services route by the Host header, which the proxy does not pass on.
    pod = Pods.of(cluster, params, service).ready_address()
    return _Proxied(cluster, params, f"pods/{pod}") if pod else None


def require_a_way(service: resources.Resource | None, params: ServingParams, cluster: Cluster) -> None:
    """Refuse, before a release is recorded, where its smoke test would need a right that we lack."""
    if params.url or _is_in_a_pod(params):
        return
    public = service and resources.public_address(service)
    if params.public and (not public or _leads_there(public, params)):
        return
    needed = (
        [("create", "services/proxy")] if params.mode == "standard" else [("list", "pods"), ("create", "pods/proxy")]
    )
    for verb, what in needed:
        resource, _, part = what.partition("/")
        action = {"namespace": params.namespace, "verb": verb, "resource": resource, "subresource": part}
        review = cluster.create(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": {"resourceAttributes": action}}
        )
        if not review["status"]["allowed"]:
            raise InputError(
                f"{params.namespace}/{params.name} has no address outside the cluster, so its smoke test needs the "
                f"right to {verb} {what} there. Get that right, set serving.url, or run the command in a pod."
            )


def _is_in_a_pod(params: ServingParams) -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and not params.context


def _leads_there(public: str, params: ServingParams) -> bool:
    """Knative shows a private service's inner URL. Standard mode shows a public one, and makes no route for it."""
    is_routed = params.public or params.mode == "knative"
    return is_routed and not (urlsplit(public).hostname or "").endswith(_NOT_PUBLIC)


def _token() -> str:
    return os.environ.get("FLEXJUDGE_SERVE_TOKEN", "").strip()


def _direct(url: str) -> VerdictClient:
    return VerdictClient(url, TIMEOUT, retries=0, key=own_key(url) or _token())


class _Proxied(VerdictClient):
    """Through the Kubernetes API server."""

    def __init__(self, cluster: Cluster, params: ServingParams, target: str) -> None:
        super().__init__(f"/api/v1/namespaces/{params.namespace}/{target}/proxy", TIMEOUT, retries=0)
        self._cluster = cluster

    def _once(self, url: str, data: bytes | None) -> Any:
        headers = {PROXIED_AUTHORIZATION: f"Bearer {_token()}"} if _token() else {}
        return self._cluster.create(url, json.loads(data or "{}"), seconds=TIMEOUT, headers=headers)
