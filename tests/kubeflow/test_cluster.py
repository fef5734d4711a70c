"""Manifests on a real API server, and the compiled pipeline against real services and pushed data."""

import json
import os
import re
import shutil
import uuid
from pathlib import Path

import boto3
import pytest
from ruamel.yaml import YAML

from flexjudge.kubeflow.arguments import Launch
from flexjudge.kubeflow.local import run_pipeline
from flexjudge.params.load import load_params
from tests.support.commands import ROOT, cli, shell
from tests.support.endpoint import http_server
from tests.support.kfp import kubeflow_running
from tests.support.services import needs_services
from tests.support.tiny import install

IMAGES = json.dumps({name: f"registry.example/{name}@sha256:{'0' * 64}" for name in ("ops", "train", "infer")})
STRICT = "apply", "--server-side", "--validate=strict", "--warnings-as-errors"


def applied(kubectl, overlay):
    """Apply an overlay to a new namespace under Pod Security `restricted`. Returns the namespace and the objects."""
    namespace = f"team-{uuid.uuid4().hex[:8]}"
    kubectl("create", "namespace", namespace)
    kubectl(
        "label", "namespace", namespace, *(f"pod-security.kubernetes.io/{m}=restricted" for m in ("enforce", "warn"))
    )
    text = kubectl("kustomize", ROOT / "manifests/overlays" / overlay).out
    text = text.replace("namespace: kubeflow", f"namespace: {namespace}")
    kubectl(*STRICT, "-f", "-", input=text)
    return namespace, list(YAML(typ="safe").load_all(text))


@needs_services
@pytest.mark.parametrize("overlay", sorted(path.name for path in (ROOT / "manifests/overlays").iterdir()))
def test_an_overlay_passes_strict_validation_and_only_the_promoter_may_touch_serving(kubectl, overlay):
    namespace, objects = applied(kubectl, overlay)
    kinds = {found["kind"] for found in objects}
    assert kinds >= {"Pipeline", "PipelineVersion", "NetworkPolicy", "ServingRuntime"} and "Secret" not in kinds

    # No controller makes pods here, so each is submitted as its controller would write it.
    (runtime,) = (found["spec"] for found in objects if found["kind"] == "ServingRuntime")
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "served", "namespace": namespace}}
    spec = {name: runtime[name] for name in ("containers", "volumes")}
    kubectl(*STRICT, "--dry-run=server", "-f", "-", input=json.dumps(pod | {"spec": spec}))
    del spec["containers"][0]["securityContext"]
    assert "PodSecurity" in kubectl(*STRICT, "-f", "-", input=json.dumps(pod | {"spec": spec}), code=1).err

    def may(account, verb, what):
        who = f"--as=system:serviceaccount:{namespace}:flexjudge-{account}"
        return kubectl("auth", "can-i", verb, what, "-n", namespace, who, code=None).out.strip() == "yes"

    service = "inferenceservices.serving.kserve.io/flex-vl-7b"
    assert may("promoter", "patch", service) and may("promoter", "create", service)
    assert not any(may("trainer", verb, service) for verb in ("create", "patch", "update", "delete"))
    assert not any(
        may("trainer", *act) for act in [("create", "pods"), ("get", "secrets/flexjudge"), ("patch", "servingruntimes")]
    )


def test_the_dockerfiles_pass_hadolint():
    files = list((ROOT / "docker").glob("*.Dockerfile"))
    assert len(files) == 3 and shell("hadolint", *files).out == ""


def test_the_ops_image_has_no_torch_and_every_requirement_is_pinned():
    for path in (ROOT / "requirements").glob("*.txt"):
        lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
        assert path.stem == "constraints" or all(re.match(r"[\w.-]+==", line) for line in lines)
    assert "torch" not in (ROOT / "requirements/ops.txt").read_text()


def test_only_gpu_tasks_get_a_gpu_shared_memory_tolerations_and_retries():
    spec, platform = YAML(typ="safe").load_all(ROOT / "pipelines/compiled/retrain.yaml")
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    tasks = {
        name: t for part in spec["components"].values() for name, t in part.get("dag", {}).get("tasks", {}).items()
    }
    for name, executor in spec["deploymentSpec"]["executors"].items():
        accelerator, pod = executor["container"]["resources"].get("accelerator", {}), pods[name]
        gpu = name in ("exec-distill-shard", "exec-train", "exec-evaluate-suite")
        assert gpu == ({"resourceType", "resourceCount"} <= set(accelerator)) == bool(accelerator)
        assert gpu == ("tolerations" in pod) == ("retryPolicy" in tasks.get(name.removeprefix("exec-"), {}))
        assert gpu == any(m["mountPath"] == "/dev/shm" and m["sizeLimit"] for m in pod.get("emptyDirMounts", ()))
        assert pod["pvcMount"] and pod["secretAsEnv"]


@pytest.fixture
def pushed(tiny, servers, monkeypatch):
    """A workspace whose data and base model are only in the DVC remote. Gives that remote's prefix."""
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(Path("site").absolute()))
    shell("git", "init", "--quiet")
    cli("init", ".")
    install(tiny)
    prefix = uuid.uuid4().hex
    profile = json.loads(Path("params/laptop.yaml").read_text()) | {"registry": {"name": f"judge-{prefix}"}}
    Path("params/laptop.yaml").write_text(json.dumps(profile))
    with Path(".dvc/config").open("a") as config:
        config.write(f"""    remote = data\n['remote "data"']\n    url = s3://judges/{prefix}\n    verify = true\n""")
    shell("dvc", "add", "data/train", "data/suites", "base")
    shell("dvc", "push")
    shell("git", "add", ".dvc", "base.dvc", "data")
    shell("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Data")
    for folder in ("data/train", "data/suites", "base", ".dvc/cache"):
        shutil.rmtree(folder)
    return prefix


@needs_services
def test_the_pipeline_runs_as_on_a_cluster_from_pushed_data(pushed, monkeypatch):
    """With a cluster's arguments, so that suites fan out and each task fetches its data into an empty folder."""
    posted = []
    params = load_params("laptop", [f"cluster.images={IMAGES}"])
    arguments = Launch(on_cluster=True, data_rev="HEAD").retrain(params, promote=True)

    def started(log):
        return [event.stage for event in run_pipeline("retrain", arguments, Path(log)) if event.kind == "start"]

    with http_server(lambda _, body: posted.append(json.loads(body)) or (200, {})) as webhook:
        monkeypatch.setenv("FLEXJUDGE_WEBHOOK", webhook)
        stages = "lookup distill curate train attempt suite suite evaluate gate register promote finish"
        assert started("first.log") == stages.split()
    assert [(post["run"], post["decision"]) for post in posted] == [("first", "pass")]
    audit = cli("audit", "@champion", "--json").json
    lineage = audit["lineage"]
    assert lineage["data_commit"] == shell("git", "rev-parse", "HEAD").out.strip()
    assert lineage["train"]["environment"]["image"] == json.loads(IMAGES)["train"]
    assert audit["version"]["source"].startswith("s3://judges/") and not Path("data/train").exists()


@needs_services
def test_a_corrupted_remote_object_is_refused(pushed):
    s3 = boto3.client("s3")
    for entry in s3.list_objects_v2(Bucket="judges", Prefix=pushed)["Contents"]:
        if b"It is red" in (data := s3.get_object(Bucket="judges", Key=entry["Key"])["Body"].read()):
            s3.put_object(Bucket="judges", Key=entry["Key"], Body=data.replace(b"It is red", b"It is rad"))
    assert "does not match its hash" in cli("run", "--data-rev=HEAD", code=5).err


@needs_services
def test_doctor_says_how_to_mend_each_failure(pushed, kubectl, monkeypatch):
    namespace, _ = applied(kubectl, "trial")
    words = "doctor", f"--namespace={namespace}", "--json", "--set=cluster.gpus.train=4"
    words += (f"--set=cluster.node_selector={{pool: {namespace}}}",)
    with kubeflow_running(monkeypatch):
        failed = [check for check in cli(*words, code=1).json["checks"] if not check["ok"]]
        assert [check["check"] for check in failed if check["mend"]] == ["images", "secret", "GPU nodes"]
        kubectl("create", "secret", "generic", "flexjudge", "-n", namespace, "--from-literal=HF_TOKEN=hidden")
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": namespace, "labels": {"pool": namespace}}}
        kubectl("create", "-f", "-", input=json.dumps(node | {"status": {"allocatable": {"nvidia.com/gpu": "4"}}}))
        healthy = cli(*words, f"--set=cluster.images={IMAGES}").out
        assert "hidden" not in healthy and os.environ["AWS_SECRET_ACCESS_KEY"] not in healthy
        account = f"--serviceaccount={namespace}:flexjudge-trainer"
        kubectl("create", "rolebinding", "loose", "-n", namespace, "--role=flexjudge-serving", account)
        assert "flexjudge-trainer may change the InferenceService" in cli(*words, code=1).out
