"""`doctor` on a real API server. It has no controllers, so the tests write what those would."""

import json
import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.commands import ROOT, cli
from tests.support.kfp import kubeflow_running
from tests.support.overlays import applied
from tests.support.services import needs_services

pytestmark = needs_services

IMAGES = {name: f"registry.example/{name}@sha256:{'0' * 64}" for name in ("ops", "train", "infer")}
GPU_TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
# As KFP installs it.
ON_ERROR = "spec: {templateDefaults: {retryStrategy: {limit: '2', retryPolicy: OnError}}}"


class Installation:
    """An overlay as it is applied, and nothing else until `complete`."""

    def __init__(self, kubectl, factory):
        self._kubectl = kubectl
        self.name, _ = applied(kubectl, "trial")
        pool = {"node_selector": {"pool": self.name}}
        cluster = {"namespace": self.name, "gpus": {"train": 2}, **pool}
        factory.configure(cluster=cluster, serving={"namespace": f"{self.name}-serving", "mode": "standard", **pool})
        factory.configure(student={"model": str(Path("base").absolute())})

    def write(self, kind, name, namespace=None, api="v1", labels=None, **fields):
        metadata = {"name": name, "namespace": namespace or self.name, "labels": labels or {}}
        resource = json.dumps({"apiVersion": api, "kind": kind, "metadata": metadata} | fields)
        where = ["--subresource=status"] if set(fields) == {"status"} else []
        self._kubectl(
            "apply", "--server-side", "--force-conflicts", "--field-manager=test", *where, "-f", "-", input=resource
        )

    def node(self, name, taints, **allocatable):
        pool = {"pool": self.name} if taints else {}
        self.write("Node", f"{self.name}-{name}", labels=pool, spec={"taints": taints})
        self.write("Node", f"{self.name}-{name}", labels=pool, status={"allocatable": allocatable})
        self._kubectl("taint", "node", f"{self.name}-{name}", "node.kubernetes.io/not-ready-")

    def complete(self):
        self.write("Service", "ml-pipeline", spec={"clusterIP": "None"})
        retries = YAML(typ="safe").load(ROOT / "manifests/argo-retries.yaml")
        self.write("ConfigMap", "workflow-controller-configmap", **retries)
        self.write("Secret", "mlpipeline-minio-artifact")
        self.write("Secret", "flexjudge", stringData={"HF_TOKEN": "hidden"})
        self.write("Secret", "flexjudge-server", f"{self.name}-serving")
        self.write("PersistentVolumeClaim", "flexjudge-cache", status={"phase": "Bound"})
        self.keeper(1)
        self.node("cpu", [], cpu="2", memory="8Gi")
        self.node("gpu", [GPU_TAINT], cpu="8", memory="64Gi", **{"nvidia.com/gpu": "2"})
        return self

    def keeper(self, ready):
        status = {"replicas": 1, "readyReplicas": ready, "availableReplicas": ready}
        self.write("Deployment", "flexjudge-cache", api="apps/v1", status=status)

    def failures(self, *words, images=IMAGES):
        result = cli("doctor", "--json", f"--set=cluster.images={json.dumps(images)}", *words, code=None)
        failed = [check for check in result.json["checks"] if not check["ok"]]
        assert result.code == int(bool(failed)) and all(check["mend"] for check in failed)
        assert "hidden" not in result.out and os.environ["AWS_SECRET_ACCESS_KEY"] not in result.out
        return {check["check"]: check["detail"] for check in failed}


@pytest.fixture
def site(servers, kubectl, factory, monkeypatch):
    with kubeflow_running(monkeypatch, multi_user=False):
        installation = Installation(kubectl, factory)
        yield installation
    kubectl("delete", "node", f"{installation.name}-cpu", f"{installation.name}-gpu", "--ignore-not-found")


def test_doctor_names_all_that_a_new_installation_lacks_and_then_passes(site):
    lacking = "KFP,retries,KFP's store,images,secret,volume,CPU nodes,GPU nodes,server's account,serving nodes"
    found = site.failures(images=None)
    assert list(found) == lacking.split(",") and "starts runs in its own namespace" in found["KFP"]
    assert site.complete().failures() == {}


def test_doctor_finds_what_no_node_could_take(site):
    site.complete()
    for setting, check, cause in [
        ("cluster.cpu=9", "GPU nodes", "has too little cpu"),
        ("cluster.memory=65Gi", "GPU nodes", "has too little memory"),
        ("cluster.memory.judge=65Gi", "GPU nodes", "No node can take a judge task"),
        ("cluster.gpus.train=3", "GPU nodes", "has too little nvidia.com/gpu"),
        ("cluster.tolerations=[]", "GPU nodes", "has the taint nvidia.com/gpu"),
        ("serving.gpus=2", "serving nodes", "room for 1 of the server, and a promotion needs 2"),
    ]:
        found = site.failures(f"--set={setting}")
        assert list(found) == [check] and cause in found[check]


def test_doctor_finds_what_would_keep_a_release_from_serving(site, kubectl):
    site.complete()
    assert "has no Knative" in site.failures("--set=serving.mode=knative")["KServe"]
    assert "no servingruntime other" in site.failures("--set=serving.runtime=other")["runtime"]
    assert "may not change the InferenceService other" in site.failures("--set=serving.name=other")["permissions"]
    serving = f"{site.name}-serving"
    kubectl("label", "namespace", serving, "control-plane=kubeflow")
    account = f"--serviceaccount={site.name}:flexjudge-trainer"
    kubectl("create", "rolebinding", "loose", "-n", serving, "--role=flexjudge-serving", account)
    found = site.failures()
    assert "control-plane" in found["serving namespace"] and "flexjudge-trainer may change" in found["permissions"]


def test_doctor_finds_what_would_end_a_run_late(site):
    site.complete().keeper(0)
    site.write("ConfigMap", "workflow-controller-configmap", data={"workflowDefaults": ON_ERROR})
    providers = "s3: {default: {credentials: {fromEnv: false, secretRef: {secretName: theirs}}}}"
    site.write("ConfigMap", "kfp-launcher", data={"defaultPipelineRoot": "s3://kfp/root", "providers": providers})
    site.write("Secret", "theirs")
    site.write("ConfigMap", "flexjudge-tls")
    found = site.failures()
    assert "no certificate under ca-bundle.crt" in found["certificates"]
    assert "does not retry an evicted pod" in found["retries"] and "may not read theirs" in found["KFP's store"]
    assert "cannot write" in found["volume"]
    always = ON_ERROR.replace("OnError", "Always")
    site.write("ConfigMap", "workflow-controller-configmap", data={"workflowDefaults": always})
    assert "would repeat a blocked run" in site.failures()["retries"]
