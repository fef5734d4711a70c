"""Calls to the Kubernetes API server.

The client's `DynamicClient` is not used. Its discovery requests take no timeout, so a silent server would hang a
release, and it keeps what it discovers under a fixed name in the temporary folder that all users share.
"""

import json
import os
import re
from typing import Any
from urllib.parse import urlsplit

from kubernetes import client, config
from requests.utils import get_auth_from_url, get_environ_proxies, select_proxy, urldefragauth
from urllib3 import make_headers
from urllib3.exceptions import HTTPError

from flexjudge.errors import InputError, ServiceError

CONNECT_SECONDS, READ_SECONDS = 4, 8
_THIS_MACHINE = r"localhost|127(\.\d+){3}|::1"


class ConflictError(ServiceError):
    """The object changed after it was read."""


def use_proxy(settings: Any) -> None:
    """Have a generated client, Kubernetes' or KFP's, follow HTTPS_PROXY and NO_PROXY as kubectl does."""
    host = urlsplit(settings.host).hostname
    if not host or re.fullmatch(_THIS_MACHINE, host):
        return
    if proxy := select_proxy(settings.host, get_environ_proxies(settings.host)):
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        user, password = get_auth_from_url(proxy)
        settings.proxy = urldefragauth(proxy)
        settings.proxy_headers = make_headers(proxy_basic_auth=f"{user}:{password}") if user else None


class Cluster:
    def __init__(self, context: str | None) -> None:
        settings = client.Configuration()
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
                config.load_incluster_config(client_configuration=settings)
            else:
                config.load_kube_config(os.environ.get("KUBECONFIG"), context, settings, persist_config=False)
                use_proxy(settings)
        except config.ConfigException as error:
            raise InputError(f"No Kubernetes cluster is configured: {error}") from None
        settings.retries = 1
        self._api = client.ApiClient(settings)

    def get(self, path: str) -> dict[str, Any] | None:
        return self._call("GET", path, missing_ok=True)

    def items(self, path: str, **selectors: str) -> list[dict[str, Any]]:
        return list((self._call("GET", path, query=selectors) or {})["items"])

    def apply(self, path: str, resource: dict[str, Any], dry_run: bool = False) -> dict[str, Any]:
        """Server-side apply. Without strict validation, a misspelt field would be dropped silently."""
        query = {"fieldManager": "flexjudge", "force": "true", "fieldValidation": "Strict"}
        query |= {"dryRun": "All"} if dry_run else {}
        return self._call("PATCH", path, resource, query, "application/apply-patch+yaml") or {}

    def create(
        self, path: str, resource: dict[str, Any], seconds: int = READ_SECONDS, headers: dict[str, str] | None = None
    ) -> dict[str, Any]:
        return self._call("POST", path, resource, seconds=seconds, headers=headers) or {}

    def delete(self, path: str) -> None:
        self._call("DELETE", path, missing_ok=True)

    def _call(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None = None,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
        missing_ok: bool = False,
        seconds: int = READ_SECONDS,
        headers: dict[str, str] | None = None,
    ) -> dict[str, Any] | None:
        place = f"Kubernetes at {self._api.configuration.host}"
        try:
            answer: dict[str, Any] = self._api.call_api(
                path,
                method,
                query_params=list((query or {}).items()),
                header_params={"Content-Type": content_type, "Accept": "application/json", **(headers or {})},
                body=body,
                response_type="object",
                auth_settings=["BearerToken"],
                _return_http_data_only=True,
                _request_timeout=(CONNECT_SECONDS, seconds),
            )
        except client.ApiException as error:
            if error.status == 404 and missing_ok:
                return None
            is_json = "json" in (error.headers or {}).get("Content-Type", "")
            cause = (is_json and json.loads(error.body).get("message")) or error.reason
            raise (ConflictError if error.status == 409 else ServiceError)(
                f"{place} refused {method} {path}: {cause}"
            ) from None
        except HTTPError as error:
            raise ServiceError(f"{place} could not be reached: {error}") from None
        return answer
