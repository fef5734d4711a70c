"""The InferenceService for a release, and what its status means."""

import hashlib
import json
import math
from typing import Any

from flexjudge.errors import InputError
from flexjudge.params.judge import Cascade
from flexjudge.params.serving import ServingParams
from flexjudge.store import Store
from flexjudge.store.addresses import variables_for, with_account
from flexjudge.store.bundles import Bundle

Resource = dict[str, Any]

POD_LABEL = "serving.kserve.io/inferenceservice"
KNATIVE_API = "/apis/serving.knative.dev/v1"
_MODE = "serving.kserve.io/deploymentMode"
# Knative reads the first, and Standard mode the second.
_PRIVATE = {"networking.knative.dev/visibility": "cluster-local", "networking.kserve.io/visibility": "cluster-local"}

REGISTRY, STORE = "flexjudge/registry", "flexjudge/store"
"""The annotations that name a service's owner."""
REGISTRY_ARGUMENT = "--set=registry.name="
_REVISION = "flexjudge/revision"


def inference_service(
    params: ServingParams,
    version: int,
    weights: str,
    uri: str,
    share: int | None,
    registry_name: str | None = None,
    packed_settings: str | None = None,
    proof: str | None = None,
    cascade: Cascade | None = None,
) -> Resource:
    """`share` is the percentage of traffic for this revision, or None for all."""
    if uri.startswith("file:"):
        raise InputError(
            "A cluster cannot read this machine's disk. Set FLEXJUDGE_STORE to a bucket, or serving.store_uri."
        )
    if share is not None and params.mode != "knative":
        raise InputError("A canary share needs serving.mode: knative.")
    # The pod has only the checkpoint's folder, so it is told what the registry calls that.
    arguments = [f"--weights={weights}", f"--version={version}"]
    if registry_name:
        arguments.append(REGISTRY_ARGUMENT + json.dumps(registry_name))
    if packed_settings:
        arguments.append(f"--settings={packed_settings}")
    if proof:
        arguments.append(f"--proof={proof}")
    predictor: Resource = {
        "serviceAccountName": params.service_account,
        "minReplicas": params.replicas,
        # Without it, Knative starts as many pods as a burst of requests asks for.
        "maxReplicas": params.max_replicas or params.replicas,
        "model": {
            "modelFormat": {"name": "flexjudge"},
            "runtime": params.runtime,
            "storageUri": uri,
            "args": arguments,
            # PyTorch would otherwise start a thread for each of the node's cores, and be throttled.
            # The value is written out, since Knative by default refuses a reference to the pod's own limit.
            "env": [{"name": "OMP_NUM_THREADS", "value": str(whole_cpus(params.cpu))}],
            "resources": {"requests": requests(params), "limits": requests(params)},
        },
    }
    if params.record:
        _add_recording(predictor["model"], params, store_of(uri))
    if cascade:
        _add_fallback(predictor["model"], params, cascade)
    optional = {
        "storageContainerName": params.storage_container,
        "nodeSelector": params.node_selector,
        "tolerations": tolerations(params),
    }
    predictor |= {field: value for field, value in optional.items() if value}
    annotations = {_MODE: params.mode.capitalize(), "serving.kserve.io/enable-tag-routing": "true"}
    if registry_name:
        annotations |= {REGISTRY: registry_name, STORE: store_of(uri)}
    if params.mode == "knative":
        # Knative otherwise gives a revision up after 600 s of pulling, downloading and loading.
        annotations["serving.knative.dev/progress-deadline"] = f"{math.ceil(params.timeout)}s"
    labels = params.labels | {"app.kubernetes.io/managed-by": "flexjudge", "app.kubernetes.io/version": f"v{version}"}
    return {
        "apiVersion": "serving.kserve.io/v1beta1",
        "kind": "InferenceService",
        "metadata": {
            "name": params.name,
            **({"namespace": params.namespace} if params.namespace else {}),
            "labels": labels if params.public else labels | _PRIVATE,
            "annotations": annotations,
        },
        "spec": {"predictor": predictor | ({} if share is None else {"canaryTrafficPercent": share})},
    }


def _add_recording(model: Resource, params: ServingParams, store: str) -> None:
    """KServe gives the account's keys only to the container that fetches the weights, so the server needs its own."""
    if not (variables := variables_for(store)):
        raise InputError(
            f"serving.record needs a store in a bucket, since KServe gives the server only its checkpoint of {store}. "
            "Move the store, or set serving.record to 0."
        )
    keys = "record", "record_days", "record_requests", "record_megabytes"
    model["args"] += [f"--set=serving.{key}={getattr(params, key)}" for key in keys]
    model["env"] += [{"name": name, "value": value} for name, value in variables.items()]
    # Optional, since the account may have a role, and a missing secret must not keep a release from serving.
    model["envFrom"] = [{"secretRef": {"name": params.record_secret, "optional": True}}]


def _add_fallback(model: Resource, params: ServingParams, cascade: Cascade) -> None:
    if not cascade.fallback.url:
        raise InputError(
            f"KServe gives the server only its own checkpoint, and not that of the fallback {cascade.fallback.name}. "
            "Serve the fallback by itself, and make a cascade with its URL."
        )
    # Optional, since an endpoint may need no key.
    model.setdefault("envFrom", []).append({"secretRef": {"name": params.fallback_secret, "optional": True}})


def whole_cpus(quantity: str) -> int:
    from kubernetes.utils import parse_quantity

    return max(1, math.ceil(float(parse_quantity(quantity))))


def requests(params: ServingParams) -> dict[str, str]:
    gpus = {params.accelerator: str(params.gpus)} if params.gpus else {}
    return {"cpu": params.cpu, "memory": params.memory, **gpus}


def tolerations(params: ServingParams) -> list[Resource]:
    if params.tolerations is not None:
        return list(params.tolerations)
    if params.gpus and params.mode == "standard":
        return [{"key": params.accelerator, "operator": "Exists", "effect": "NoSchedule"}]
    return []


def checkpoint_uri(params: ServingParams, checkpoint: Bundle) -> str:
    """The folder that has its weights. Where that is another version's, the arguments bring its own settings."""
    return f"{store_root(params, checkpoint.store)}/{checkpoint.holder.key}"


def store_root(params: ServingParams, store: Store) -> str:
    """As the cluster reads it."""
    return with_account(params.store_uri or store.uri("").rstrip("/"))


def store_of(checkpoint_uri: str) -> str:
    return checkpoint_uri.rpartition("/checkpoints/")[0]


def is_private(service: Resource) -> bool:
    return any(service["metadata"].get("labels", {}).get(label) == value for label, value in _PRIVATE.items())


def storage_uri(service: Resource | None) -> str | None:
    return None if service is None else service["spec"]["predictor"].get("model", {}).get("storageUri")


def arguments(service: Resource) -> list[str]:
    return list(service["spec"]["predictor"].get("model", {}).get("args", ()))


def weights_of(service: Resource | None) -> str | None:
    """The digest that its server is told to insist on."""
    told = [word for word in arguments(service) if word.startswith("--weights=")] if service else []
    return told[-1].removeprefix("--weights=") if told else None


def marked(manifest: Resource) -> Resource:
    """With a digest of all that shapes its pods. KServe hands annotations down, so each pod shows whose it is."""
    metadata = manifest["metadata"]
    # Knative keeps the numbers of replicas in the revision. A Deployment changes them and keeps its pods.
    scale = ("minReplicas", "maxReplicas") if metadata["annotations"][_MODE] == "Standard" else ()
    predictor = manifest["spec"]["predictor"]
    shaping = {field: predictor[field] for field in predictor if field not in ("canaryTrafficPercent", *scale)}
    mark = hashlib.sha256(json.dumps([metadata, shaping], sort_keys=True).encode()).hexdigest()[:16]
    return manifest | {"metadata": metadata | {"annotations": metadata["annotations"] | {_REVISION: mark}}}


def is_of_newest_revision(pod: Resource, service: Resource) -> bool:
    """Knative makes a new revision even of a spec that it has had before, and names it on the pod."""
    revision = pod["metadata"].get("labels", {}).get("serving.knative.dev/revision")
    return _mark(pod) == _mark(service) and revision == _predictor(service).get("latestCreatedRevision")


def _mark(service_or_pod: Resource) -> str | None:
    mark: str | None = service_or_pod["metadata"].get("annotations", {}).get(_REVISION)
    return mark


def revision_of(service: Resource | None) -> object:
    """What tells one of our revisions from another. A change by hand leaves the mark, so the checkpoint counts too."""
    return service and (_mark(service), storage_uri(service), arguments(service))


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
    return _condition(service, "Ready").get("status") == "True" and newest and routed


def has_failed(service: Resource) -> bool:
    """A failed load stays in the status until a later pod gets far enough, so it counts only with Knative's word."""
    return _model(service).get("transitionStatus") == "BlockedByFailedLoad" and bool(_failed_revision(service))


def refusal(service: Resource) -> str | None:
    """Why the controller made no revision of the spec. The rest of the status is then that of the revision before."""
    if _model(service).get("transitionStatus") == "InvalidSpec":
        runtime = service["spec"]["predictor"].get("model", {}).get("runtime")
        cause = _model(service).get("lastFailureInfo", {}).get("message", "no reason given")
        return f"KServe cannot use it with the runtime {runtime} ({cause})"
    condition = _condition(service, "PredictorReady")
    return condition.get("message") if condition.get("reason") == "ReconcileFailed" else None


def has_no_revision(service: Resource) -> bool:
    return not _predictor(service)


def trouble(service: Resource) -> str:
    """KServe's last failure may be an earlier revision's, so Knative's account comes first."""
    accounts = _failed_revision(service), _model(service).get("lastFailureInfo", {}), _condition(service, "Ready")
    return next((str(found["message"]) for found in accounts if found.get("message")), "the controller gave no reason")


def public_address(service: Resource) -> str | None:
    """The newest revision's own URL where it has one."""
    return _latest(service).get("url") or service.get("status", {}).get("url") or None


def address_inside(service: Resource) -> str | None:
    """The same for a pod. Knative's status has only the public URL of a tag, but names its Service predictably."""
    url: str | None = service.get("status", {}).get("address", {}).get("url")
    if not (url and _latest(service).get("tag")):
        return url
    domain = url.partition(".")[2]
    return f"http://{_latest(service)['tag']}-{service['metadata']['name']}-predictor.{domain}"


def _predictor(service: Resource) -> Resource:
    return dict(service.get("status", {}).get("components", {}).get("predictor", {}))


def _model(service: Resource) -> Resource:
    return dict(service.get("status", {}).get("modelStatus", {}))


def _latest(service: Resource) -> Resource:
    return next((target for target in _predictor(service).get("traffic", []) if target.get("latestRevision")), {})


def _failed_revision(service: Resource) -> Resource:
    """Knative's condition of the newest revision, if that has failed. Each write makes it unknown again."""
    condition = _condition(service, "PredictorConfigurationReady")
    return condition if condition.get("status") == "False" else {}


def _condition(service: Resource, kind: str) -> Resource:
    return next((c for c in service.get("status", {}).get("conditions", []) if c["type"] == kind), {})
