"""The WorkflowTemplate, which needs Argo alone."""

import json
from base64 import b64encode

import pytest

from flexjudge.params.cluster import ROLES
from tests.cluster.site import main_container
from tests.support.tiny import PROFILE

TEMPLATE = "flexjudge-retrain"
STAGES = ["checkout", "distill", "curate", "train", "evaluate", "gate", "register", "remove-checkout"]


@pytest.fixture(scope="module")
def repository(site, workspace):
    """The workspace as a git bundle on the cache volume, with a second profile that damages the model."""
    if site.kubectl("get", "workflowtemplate", TEMPLATE, code=None).code:
        pytest.skip("the overlay does not have the argo component")
    profile = json.loads((workspace.folder / "params/laptop.yaml").read_text())
    profile["train"] = PROFILE["train"] | {"learning_rate": 0.1, "embeddings": True}
    (workspace.folder / "params/damaging.yaml").write_text(json.dumps(profile))
    workspace.push()
    workspace.shell("git", "bundle", "create", ".git/all.bundle", "main")
    path, content = f"/cache/{workspace.name}.bundle", (workspace.folder / ".git/all.bundle").read_bytes()
    site.on_the_volume("sh", "-c", 'base64 --decode > "$0"', path, input=b64encode(content).decode())
    yield path
    site.on_the_volume("rm", path)


def arguments(repository, profile, gpus, images):
    amounts = {"gpus": str(gpus), "cpu": "500m", "memory": "4Gi"}
    given = {f"{role}-{name}": amount for role in ROLES for name, amount in amounts.items()}
    given |= {f"{name}-image": image for name, image in images.items()}
    return given | {"repository": repository, "profile": profile}


def run(site, repository, profile):
    """The ended workflow's pods by step, in order."""
    given = arguments(repository, profile, min(len(site.gpu_nodes()), 1), site.images)
    parameters = [{"name": name, "value": value} for name, value in given.items()]
    spec = {"workflowTemplateRef": {"name": TEMPLATE}, "arguments": {"parameters": parameters}}
    workflow = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "spec": spec}
    name = site.create(workflow | {"metadata": {"generateName": "flexjudge-test-"}})["metadata"]["name"]
    status = site.ended(name)["status"]
    nodes = sorted((node for node in status["nodes"].values() if node["type"] == "Pod"), key=lambda n: n["startedAt"])
    pods = site.get("pods", f"--selector=workflows.argoproj.io/workflow={name}")["items"]
    site.kubectl("delete", "workflows.argoproj.io", name)
    assert {main_container(pod)["image"] for pod in pods} == set(site.images.values())
    return status["phase"], [(node["templateName"], node["outputs"]["exitCode"]) for node in nodes]


def test_the_template_registers_a_version(site, workspace, repository):
    assert run(site, repository, "laptop") == ("Succeeded", [(stage, "0") for stage in STAGES])
    lineage = workspace.audit("v1")["lineage"]
    assert lineage["kfp_run"] is None
    assert lineage["environment"]["git_commit"] == workspace.shell("git", "rev-parse", "HEAD").out.strip()


def test_a_blocked_gate_is_a_failed_step(site, repository):
    ended = [(stage, "3" if stage == "register" else "0") for stage in STAGES]
    assert run(site, repository, "damaging") == ("Failed", ended)
