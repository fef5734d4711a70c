"""What a promotion needs of KServe and of the serving namespace."""

from flexjudge.errors import InputError
from flexjudge.pipeline.doctor.checks import APPLY, Diagnostic, Site
from flexjudge.pipeline.doctor.nodes import Demand, room_for
from flexjudge.release.followers.kserve import resources

_KSERVE = "/apis/serving.kserve.io"


def controller(site: Site) -> str:
    serving = site.params.serving
    if site.cluster.get(f"{_KSERVE}/v1beta1") is None:
        raise InputError("The cluster has no KServe.")
    if serving.mode == "standard":
        return "installed, and Standard mode needs no Knative"
    if site.cluster.get(resources.KNATIVE_API) is None:
        raise InputError("serving.mode is knative, and the cluster has no Knative Serving.")
    needed = {"tolerations": resources.tolerations(serving), "nodeselector": serving.node_selector}
    for flag in (f"kubernetes.podspec-{field}" for field, value in needed.items() if value):
        if site.require("configmaps", "config-features", "knative-serving").get("data", {}).get(flag) != "enabled":
            raise InputError(f"Knative would refuse the service, since {flag} is not enabled in its config-features.")
    return "installed, with Knative"


def namespace(site: Site) -> str:
    name = site.params.serving.namespace
    found = site.cluster.get(f"/api/v1/namespaces/{name}")
    if found is None:
        raise InputError(f"There is no namespace {name}.")
    if "control-plane" in found["metadata"].get("labels", {}):
        raise InputError(f"{name} has the label control-plane, so KServe would not fetch the weights for its pods.")
    return str(name)


def runtime(site: Site) -> str:
    serving = site.params.serving
    if site.cluster.get(f"{_KSERVE}/v1alpha1/clusterservingruntimes/{serving.runtime}") is None:
        site.require("servingruntimes", serving.runtime, serving.namespace, f"{_KSERVE}/v1alpha1")
    container = serving.storage_container
    if container and site.cluster.get(f"{_KSERVE}/v1alpha1/clusterstoragecontainers/{container}") is None:
        raise InputError(f"There is no ClusterStorageContainer {container}.")
    return serving.runtime


def account(site: Site) -> str:
    serving = site.params.serving
    found = site.require("serviceaccounts", serving.service_account, serving.namespace)
    names = [secret["name"] for secret in found.get("secrets", ())]
    for name in names:
        site.require("secrets", name, serving.namespace)
    return f"{serving.service_account} fetches weights with {', '.join(names) or 'no secret'}"


def nodes(site: Site) -> str:
    """The old pods keep their share until the new ones are ready."""
    serving = site.params.serving
    demand = Demand("the server", resources.requests(serving), serving.node_selector, resources.tolerations(serving))
    room = room_for(site.cluster, demand, leaving_out=(resources.POD_LABEL, serving.name))
    # Knative undoes a canary or a failed smoke test with a third revision, and keeps the other two until it is ready.
    needed = 3 * serving.replicas if serving.mode == "knative" else serving.replicas + 1
    if room < needed:
        raise InputError(f"There is room for {room} of the server, and a promotion needs {needed} for a while.")
    return f"room for {room} of the server, of the {needed} that a promotion needs"


CHECKS = (
    Diagnostic("KServe", controller, "Install or enable it. Without Knative, set serving.mode: standard."),
    Diagnostic(
        "serving namespace", namespace, "Create one for serving alone, and name it in the overlay and the profile."
    ),
    Diagnostic("runtime", runtime, APPLY),
    Diagnostic("server's account", account, "Apply an overlay, and create the secret as docs/cluster.md shows."),
    Diagnostic(
        "serving nodes", nodes, "Add a node, or change serving.gpus, cpu, memory, node_selector or tolerations."
    ),
)
WHERE_NOTHING_IS_SERVED = (Diagnostic("serving", lambda _: "not checked, since serving.namespace is not set", ""),)
