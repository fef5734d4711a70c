"""What the tasks' pods need: images, settings, a volume, rights and nodes."""

from flexjudge.errors import InputError
from flexjudge.params.cluster import LIGHT_CPU, LIGHT_MEMORY, ROLES
from flexjudge.pipeline.doctor.checks import APPLY, Diagnostic, Site
from flexjudge.pipeline.doctor.nodes import Demand, room_for

_KEEPER = "flexjudge-cache"
"""The Deployment that makes the volume writable, and is ready only while it is."""


def images(site: Site) -> str:
    if site.params.cluster.images is None:
        raise InputError("None are named.")
    return "pinned by digest"


def settings(site: Site) -> str:
    found = site.require("configmaps", "flexjudge").get("data", {})
    if lacking := [key for key in ("MLFLOW_TRACKING_URI", "FLEXJUDGE_STORE") if not found.get(key)]:
        raise InputError(f"The ConfigMap flexjudge lacks {lacking[0]}.")
    return f"pods use {found['FLEXJUDGE_STORE']}"


def certificates(site: Site) -> str:
    is_enabled, bundle = site.find("configmaps", "flexjudge-tls"), site.find("configmaps", "flexjudge-ca")
    if not (is_enabled or bundle):
        return "pods trust the public authorities"
    if not is_enabled:
        raise InputError("There is a ConfigMap flexjudge-ca, but the overlay lacks the private-ca component.")
    count = (bundle or {}).get("data", {}).get("ca-bundle.crt", "").count("-----BEGIN CERTIFICATE-----")
    if not count:
        raise InputError("The ConfigMap flexjudge-ca has no certificate under ca-bundle.crt, so pods would trust none.")
    return f"pods trust the {count} in flexjudge-ca"


def secret(site: Site) -> str:
    keys = sorted(site.require("secrets", site.params.cluster.secret).get("data", {}))
    if ("AWS_ACCESS_KEY_ID" in keys) != ("AWS_SECRET_ACCESS_KEY" in keys):
        raise InputError("It has only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    return f"has {', '.join(keys) or 'no keys'}"


def volume(site: Site) -> str:
    name = site.params.cluster.cache_volume
    phase = site.require("persistentvolumeclaims", name).get("status", {}).get("phase", "Pending")
    if phase != "Bound":
        raise InputError(f"The claim {name} is {phase}.")
    keeper = site.require("deployments", _KEEPER, api="/apis/apps/v1")
    claims = [found.get("persistentVolumeClaim", {}) for found in keeper["spec"]["template"]["spec"]["volumes"]]
    if name not in (claim.get("claimName") for claim in claims):
        return f"{name} is bound. It is not the overlay's, so see that the tasks' user can write to it"
    if not keeper.get("status", {}).get("availableReplicas"):
        raise InputError(f"The pod of {_KEEPER} is not ready: it has not started, or its user cannot write to {name}.")
    return f"{name} is bound and writable"


def permissions(site: Site) -> str:
    cluster, serving = site.params.cluster, site.params.serving
    for account in (cluster.service_account, cluster.promoter_account):
        site.require("serviceaccounts", account)
        if not site.may(account, group="argoproj.io", resource="workflowtaskresults", verb="create"):
            raise InputError(f"{account} may not report its tasks' results to Argo.")
    change = {"group": "serving.kserve.io", "resource": "inferenceservices", "verb": "patch", "name": serving.name}
    change["namespace"] = serving.namespace or cluster.namespace
    if site.may(cluster.service_account, **change):
        raise InputError(f"{cluster.service_account} may change the InferenceService.")
    if serving.namespace and not site.may(cluster.promoter_account, **change):
        raise InputError(f"{cluster.promoter_account} may not change the InferenceService {serving.name}.")
    return "the trainer may not change serving"


def cpu_nodes(site: Site) -> str:
    demand = Demand("a task with no model", {"cpu": LIGHT_CPU, "memory": LIGHT_MEMORY}, {}, ())
    return f"room for {room_for(site.cluster, demand)} tasks with no model"


def gpu_nodes(site: Site) -> str:
    cluster = site.params.cluster
    rooms = []
    for role in ROLES:
        demand = Demand(f"a {role} task", cluster.requests(role), cluster.node_selector, cluster.tolerations)
        rooms.append(f"{room_for(site.cluster, demand)} {role}")
    return f"room for {' or '.join(rooms)} tasks"


CHECKS = (
    Diagnostic("images", images, "Run `make images`, and pass --images images.json."),
    Diagnostic("settings", settings, APPLY),
    Diagnostic(
        "certificates", certificates, "Create the ConfigMap and enable the component, as docs/cluster.md shows."
    ),
    Diagnostic(
        "secret", secret, "Create it as docs/cluster.md shows. It may be empty where the account has a cloud role."
    ),
    Diagnostic(
        "volume", volume, "Give the claim a ReadWriteMany class, and a volume whose root the tasks' user may write to."
    ),
    Diagnostic("permissions", permissions, f"{APPLY} Its role flexjudge-serving must list your serving.name."),
    Diagnostic("CPU nodes", cpu_nodes, "Add a node with no taint."),
    Diagnostic(
        "GPU nodes",
        gpu_nodes,
        "Add such a node, or change cluster.gpus, cpu, memory, accelerator, node_selector or tolerations.",
    ),
)
