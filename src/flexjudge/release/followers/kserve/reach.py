"""The way from wherever a release is made to the newest revision of its InferenceService."""

import json
import os
from typing import Any
from urllib.parse import urlsplit

from flexjudge.errors import ServiceError
from flexjudge.judge.remote import VerdictClient
from flexjudge.models.api_keys import own_key
from flexjudge.params.serving import ServingParams
from flexjudge.release.followers.kserve import resources
from flexjudge.release.followers.kserve.cluster import Cluster

TIMEOUT = 120

# KServe gives each service a URL under example.com until the cluster has a domain of its own.
_NOT_PUBLIC = (".example.com", ".svc.cluster.local")


class UnreachableError(ServiceError):
    """No amount of waiting would give a way there."""


def client_of(service: resources.Resource, params: ServingParams, cluster: Cluster) -> VerdictClient | None:
    """None while the service has no address."""
    if params.url:
        return _direct(params.url)
    if "KUBERNETES_SERVICE_HOST" in os.environ and not params.context:
        inside = resources.address_inside(service)
        return _direct(inside) if inside else None
    public = resources.public_address(service)
    if public is None:
        return None
    if not (urlsplit(public).hostname or "").endswith(_NOT_PUBLIC):
        return _direct(public)
    if params.mode == "standard":
        return _Proxied(cluster, params)
    raise UnreachableError(
        f"its address, {public}, does not lead there from outside the cluster. "
        "Set serving.url, or run the command in a pod"
    )


def _direct(url: str) -> VerdictClient:
    token = own_key(url) or os.environ.get("FLEXJUDGE_SERVE_TOKEN", "").strip()
    return VerdictClient(url, TIMEOUT, retries=0, key=token)


class _Proxied(VerdictClient):
    """Through the Kubernetes API server, which passes no token on."""

    def __init__(self, cluster: Cluster, params: ServingParams) -> None:
        path = f"/api/v1/namespaces/{params.namespace}/services/{params.name}-predictor:80/proxy"
        super().__init__(path, TIMEOUT, retries=0, key="")
        self._cluster = cluster

    def _once(self, url: str, data: bytes | None) -> Any:
        return self._cluster.create(url, json.loads(data or "{}"), seconds=TIMEOUT)
