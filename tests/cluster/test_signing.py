"""A signed promotion, onto a runtime that serves only what was released. It brings its own keys and runtime."""

import pytest

from flexjudge.params.load import load_params
from flexjudge.release.followers.kserve import resources
from flexjudge.store.bundles import Bundle
from tests.cluster.site import named, until
from tests.cluster.workspace import SERVICE
from tests.support.here import here
from tests.support.keys import Keyring

RUNTIME = f"serving.runtime={SERVICE}"


def checking_runtime(site):
    """The installed one, trusting the ConfigMap of the same name in place of any keys that it has."""
    found = site.get("servingruntime", "flexjudge-vllm", namespace=site.serving_namespace)
    spec = found["spec"]
    (container,) = spec["containers"]
    for holder, field, entry in [
        (container, "env", {"name": "FLEXJUDGE_TRUSTED_KEYS", "value": "/keys/trusted"}),
        (container, "volumeMounts", {"name": "trusted-keys", "mountPath": "/keys/trusted"}),
        (spec, "volumes", {"name": "trusted-keys", "configMap": {"name": SERVICE}}),
    ]:
        holder[field] = [other for other in holder.get(field, ()) if other["name"] != entry["name"]] + [entry]
    return named("ServingRuntime", SERVICE, apiVersion=found["apiVersion"], spec=spec)


@pytest.fixture(scope="module")
def released(site, workspace, service, tmp_path_factory):
    keys = Keyring("ops", root=tmp_path_factory.mktemp("keys"))
    workspace.variables |= keys.variables("ops")
    trusted = named("ConfigMap", SERVICE, data={"ops.pem": (keys.folder / "ops.pem").read_text()})
    with site.having(trusted, site.serving_namespace), site.having(checking_runtime(site), site.serving_namespace):
        workspace.flexjudge("run", "--promote", f"--set={RUNTIME}")
        yield


def test_a_signed_release_serves(workspace, released):
    audit = workspace.audit("@champion")
    assert audit["ok"] and workspace.answer()["weights"] == audit["version"]["weights"]


def test_a_pod_refuses_a_checkpoint_that_passed_and_was_never_released(site, workspace, released):
    """Someone who may make services points one at v2, with the proof of v1."""
    workspace.flexjudge("run", "--set=train.seed=1")
    weights, name = workspace.audit("v2")["version"]["weights"], f"{SERVICE}-unreleased"
    (proof,) = (word.partition("=")[2] for word in resources.arguments(workspace.served()) if "--proof=" in word)
    params = load_params(str(workspace.folder / "params/laptop.yaml"), [RUNTIME, f"serving.name={name}"]).serving
    uri = resources.checkpoint_uri(params, Bundle(here(), "checkpoints", weights))
    unreleased = resources.inference_service(params, 2, weights, uri, None, workspace.name, proof=proof)

    def server_that_ended_or_is_ready():
        pods = site.get("pods", f"--selector={resources.POD_LABEL}={name}", namespace=site.serving_namespace)["items"]
        statuses = (status for pod in pods for status in pod["status"].get("containerStatuses", ()))
        servers = (status for status in statuses if status["name"] == "kserve-container")
        return next((server for server in servers if server["ready"] or server.get("lastState")), None)

    with site.having(unreleased, site.serving_namespace):
        server = until(server_that_ended_or_is_ready)
    assert not server["ready"] and server["lastState"]["terminated"]["exitCode"] == 5
    assert workspace.answer()["version"] == "v1"
