"""The InferenceService for a release, and what its status means."""

import json
from typing import Any

from flexjudge.errors import InputError
from flexjudge.params.serving import ServingParams
from flexjudge.store.bundles import Bundle

Resource = dict[str, Any]


def inference_service(
    params: ServingParams, version: int, weights: str, uri: str, share: int | None, registry_name: str | None = None
) -> Resource:
    """`share` is the percentage of traffic for this revision, or None for all."""
    if uri.startswith("file:"):
        raise InputError(
            "A cluster cannot read this machine's disk. Set FLEXJUDGE_STORE=s3://... or serving.store_uri."
        )
    if share is not None and params.mode != "knative":
        raise InputError("A canary share needs serving.mode: knative.")
    resources = {"cpu": params.cpu, "memory": params.memory}
    if params.gpus:
        resources["nvidia.com/gpu"] = str(params.gpus)
    # The pod has only the checkpoint's folder, so it is told what the registry calls that.
    arguments = [f"--weights={weights}", f"--version={version}"]
    if registry_name:
        arguments.append(f"--set=registry.name={json.dumps(registry_name)}")
    predictor = {
        "serviceAccountName": params.service_account,
        "minReplicas": params.replicas,
        "model": {
            "modelFormat": {"name": "flexjudge"},
            "runtime": params.runtime,
            "storageUri": uri,
            "args": arguments,
            "resources": {"requests": resources, "limits": dict(resources)},
        },
    }
    return {
        "apiVersion": "serving.kserve.io/v1beta1",
        "kind": "InferenceService",
        "metadata": {
            "name": params.name,
            **({"namespace": params.namespace} if params.namespace else {}),
            "labels": {"app.kubernetes.io/managed-by": "flexjudge", "app.kubernetes.io/version": f"v{version}"},
            "annotations": {
                "serving.kserve.io/deploymentMode": params.mode.capitalize(),
                "serving.kserve.io/enable-tag-routing": "true",
            },
        },
        "spec": {"predictor": predictor | ({} if share is None else {"canaryTrafficPercent": share})},
    }


def checkpoint_uri(params: ServingParams, checkpoint: Bundle) -> str:
    return f"{params.store_uri}/{checkpoint.key}" if params.store_uri else checkpoint.uri()


def storage_uri(service: Resource | None) -> str | None:
    return None if service is None else service["spec"]["predictor"].get("model", {}).get("storageUri")


def revision_of(service: Resource | None) -> object:
    """What tells one of our revisions from another: its checkpoint, and the arguments that it is served with."""
    return service and (storage_uri(service), service["spec"]["predictor"].get("model", {}).get("args"))


def observed(service: Resource) -> int:
    """KServe copies this counter from the Knative Service or Deployment, so it need not equal `metadata.generation`.

    It moves when the controller acts on a write, so it is compared with its own value at the time of that write.
    """
    return int(service.get("status", {}).get("observedGeneration", 0))


def is_ready(service: Resource) -> bool:
    """Whether the newest revision is ready and has the share of traffic that the spec asks for."""
    predictor = _predictor(service)
    share = service["spec"]["predictor"].get("canaryTrafficPercent", 100)
    # The first revision takes all traffic, whatever its share, since there is no other.
    routed = len(predictor.get("traffic", [])) < 2 or _latest(service).get("percent", 0) == share
    newest = predictor.get("latestReadyRevision") == predictor.get("latestCreatedRevision")
    return _ready_condition(service).get("status") == "True" and newest and routed


def has_failed(service: Resource) -> bool:
    return service.get("status", {}).get("modelStatus", {}).get("transitionStatus") in (
        "BlockedByFailedLoad",
        "InvalidSpec",
    )


def trouble(service: Resource) -> str:
    failure = service.get("status", {}).get("modelStatus", {}).get("lastFailureInfo", {})
    return str(failure.get("message") or _ready_condition(service).get("message") or "the controller gave no reason")


def address(service: Resource) -> str | None:
    """The newest revision's own URL where it has one."""
    url = _latest(service).get("url") or service.get("status", {}).get("url")
    return f"{url}/v1" if url else None


def _predictor(service: Resource) -> Resource:
    return dict(service.get("status", {}).get("components", {}).get("predictor", {}))


def _latest(service: Resource) -> Resource:
    return next((target for target in _predictor(service).get("traffic", []) if target.get("latestRevision")), {})


def _ready_condition(service: Resource) -> Resource:
    return next((c for c in service.get("status", {}).get("conditions", []) if c["type"] == "Ready"), {})
