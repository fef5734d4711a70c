"""Manifests on a real API server, and the compiled pipeline against real services and pushed data."""

import json
import re
import shutil
import uuid
from pathlib import Path

import boto3
import pytest
from ruamel.yaml import YAML

from flexjudge.params.load import load_params
from flexjudge.params.serving import ServingParams
from flexjudge.pipeline.arguments import Launch
from flexjudge.pipeline.kfp.local import run_pipeline
from flexjudge.release.followers.kserve.resources import inference_service
from tests.support import knative
from tests.support.commands import ROOT, cli, shell
from tests.support.endpoint import http_server
from tests.support.here import here
from tests.support.overlays import STRICT, applied, rendered
from tests.support.services import needs_services
from tests.support.task_pods import ids_named_in, package_for
from tests.support.tiny import install

IMAGES = json.dumps({name: f"registry.example/{name}@sha256:{'0' * 64}" for name in ("ops", "train", "infer")})


@needs_services
@pytest.mark.parametrize("overlay", sorted(path.name for path in (ROOT / "manifests/overlays").iterdir()))
def test_an_overlay_passes_strict_validation_and_only_the_promoter_may_touch_serving(kubectl, overlay):
    namespace, objects = applied(kubectl, overlay)
    serving = f"{namespace}-serving"
    kinds = {found["kind"] for found in objects}
    # Most installations of KFP have no kinds for pipelines.
    assert kinds >= {"NetworkPolicy", "ServingRuntime"} and not kinds & {"Secret", "Pipeline", "PipelineVersion"}
    served = {found["kind"] for found in objects if found["metadata"]["namespace"] == serving}
    assert served == {"ServingRuntime", "ServiceAccount", "Role", "RoleBinding"}

    # No controller makes pods here, so each is submitted as its controller would write it.
    (runtime,) = (found["spec"] for found in objects if found["kind"] == "ServingRuntime")
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "served", "namespace": serving}}
    spec = {name: runtime[name] for name in ("containers", "volumes")}
    kubectl(*STRICT, "--dry-run=server", "-f", "-", input=json.dumps(pod | {"spec": spec}))
    del spec["containers"][0]["securityContext"]
    assert "PodSecurity" in kubectl(*STRICT, "-f", "-", input=json.dumps(pod | {"spec": spec}), code=1).err

    def may(account, verb, what):
        who = f"--as=system:serviceaccount:{namespace}:flexjudge-{account}"
        answers = (kubectl("auth", "can-i", verb, what, "-n", at, who, code=None).out for at in (namespace, serving))
        return "yes\n" in answers

    service = "inferenceservices.serving.kserve.io/flex-vl-7b"
    assert may("promoter", "patch", service) and may("promoter", "create", service)
    assert not any(may("trainer", verb, service) for verb in ("create", "patch", "update", "delete"))
    assert not any(
        may("trainer", *act) for act in [("create", "pods"), ("get", "secrets/flexjudge"), ("patch", "servingruntimes")]
    )


@needs_services
def test_the_pipelines_can_be_applied_as_objects_where_kfp_has_those_kinds(kubectl):
    _, objects = applied(kubectl, "existing", components=["pipelines"])
    assert [found["kind"] for found in objects].count("PipelineVersion") == 5


@needs_services
def test_the_overlays_images_and_secret_reach_every_object_that_names_them(kubectl):
    changes = {"mlpipeline-minio-artifact": "team-artifacts", "registry.example": "registry.test"}
    text = rendered(kubectl, "existing", ["argo"], changes)
    assert "mlpipeline-minio-artifact" not in text and "- team-artifacts" in text
    assert set(re.findall(r"(\S*)flexjudge-(?:ops|train|infer)\b", text)) == {"registry.test/team/"}


@needs_services
def test_the_api_server_takes_each_tasks_pod(kubectl):
    namespace, _ = applied(kubectl, "existing")
    kubectl("create", "serviceaccount", "default", "-n", namespace)
    sets = "cluster.labels={kueue.x-k8s.io/queue-name: gpus}", "cluster.env.NO_PROXY=.svc", "cluster.user=1000770000"
    pods = {"apiVersion": "v1", "kind": "List", "items": list(package_for("retrain", *sets).pods().values())}
    kubectl(*STRICT, "--dry-run=server", "-n", namespace, "-f", "-", input=json.dumps(pods))


def objects_of(kubectl, overlay, *components):
    return list(YAML(typ="safe").load_all(rendered(kubectl, overlay, components, {})))


def templates_in(value):
    """Each pod's labels and spec."""
    if value.get("kind") == "WorkflowTemplate":
        tasks = [template["container"] for template in value["spec"]["templates"] if "container" in template]
        yield value["spec"]["podMetadata"]["labels"], value["spec"] | {"containers": tasks}
    elif template := value.get("template"):
        yield template["metadata"]["labels"], template["spec"]
    elif inner := value.get("jobTemplate") or value.get("spec"):
        yield from templates_in(inner)


@needs_services
def test_on_openshift_no_object_names_a_user_and_none_gets_istios_sidecar(kubectl):
    assert ids_named_in(objects_of(kubectl, "trial", "argo", "monitor"))
    objects = objects_of(kubectl, "trial", "argo", "monitor", "signing", "private-ca", "openshift")
    assert ids_named_in(objects) == []
    pods = [pod for found in objects for pod in templates_in(found)]
    assert len(pods) == 6 and all(spec["securityContext"]["runAsNonRoot"] for _, spec in pods)
    assert {labels["sidecar.istio.io/inject"] for labels, _ in pods} == {"false"}


@needs_services
def test_a_private_ca_reaches_every_pod_that_runs_flexjudge_and_knative_takes_it(kubectl):
    objects = objects_of(kubectl, "existing", "argo", "monitor", "private-ca", "signing")
    (runtime,) = (found for found in objects if found["kind"] == "ServingRuntime")
    (settings,) = (found["data"] for found in objects if found["metadata"]["name"] == "flexjudge-tls")
    server = knative.pod_of(runtime, inference_service(ServingParams(), 1, "ab", "s3://b/c", None))
    given = {variable["name"]: variable["value"] for variable in server["containers"][0]["env"]}
    assert knative.refused(server) == [] and "FLEXJUDGE_TRUSTED_KEYS" in given
    (bundle,) = {given["AWS_CA_BUNDLE"], *settings.values()}
    tasks = [spec for found in objects for _, spec in templates_in(found)]
    for spec in (server, *tasks):
        (volume,) = (v["name"] for v in spec["volumes"] if v.get("configMap", {}).get("name") == "flexjudge-ca")
        for container in spec["containers"]:
            assert {"name": volume, "mountPath": str(Path(bundle).parent), "readOnly": True} in container[
                "volumeMounts"
            ]
            assert (
                spec is server or {"configMapRef": {"name": "flexjudge-tls", "optional": True}} in container["envFrom"]
            )
    assert len(tasks) == 3


def test_the_dockerfiles_pass_hadolint():
    files = list((ROOT / "docker").glob("*.Dockerfile"))
    assert len(files) == 3 and shell("hadolint", *files).out == ""


@pytest.mark.parametrize("image", ["ops", "train", "infer"])
def test_an_image_suits_a_pod_that_names_no_user_and_one_that_is_assigned_any(image):
    text = (ROOT / f"docker/{image}.Dockerfile").read_text()
    # kubelet can hold only a number to runAsNonRoot.
    assert re.search(r"^USER [1-9]\d*:\d+$", text, re.MULTILINE)
    # Python's getpass raises for an id that /etc/passwd lacks, unless USER is set.
    assert "--group=0 --mode=775 /cache" in text and re.search(r"\sUSER=\w", text)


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
        assert pod["pvcMount"] and pod["secretAsVolume"]
        assert gpu == ("{{" in executor["container"]["resources"]["resourceCpuRequest"])


@pytest.mark.parametrize("name", ["retrain", "sweep", "promote", "dpo"])
def test_every_task_gets_the_public_keys_and_only_the_promoting_one_the_private_key(name):
    _, platform = YAML(typ="safe").load_all(ROOT / f"pipelines/compiled/{name}.yaml")
    settings = YAML(typ="safe").load(ROOT / "manifests/components/signing/settings.yaml")
    for task, pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].items():
        mounts = {
            m.get("configMapName") or m.get("secretName"): m for m in pod["configMapAsVolume"] + pod["secretAsVolume"]
        }
        sources = [
            source for source in pod["configMapAsEnv"] if source["configMapName"] == settings["metadata"]["name"]
        ]
        given = {pair["envVar"]: settings["data"][pair["configMapKey"]] for s in sources for pair in s["keyToEnv"]}
        assert all(found["optional"] for found in (*mounts.values(), *sources))
        assert given["FLEXJUDGE_TRUSTED_KEYS"] == mounts["flexjudge-trusted-keys"]["mountPath"]
        assert (
            (task == "exec-promote-version")
            == ("flexjudge-signing-key" in mounts)
            == ("FLEXJUDGE_SIGNING_KEY" in given)
        )
        if "flexjudge-signing-key" in mounts:
            assert given["FLEXJUDGE_SIGNING_KEY"] == f"{mounts['flexjudge-signing-key']['mountPath']}/signing.key"


@needs_services
def test_with_signing_the_server_and_argos_tasks_get_the_public_keys_alone(kubectl):
    _, objects = applied(kubectl, "existing", components=["signing"])
    (runtime,) = (found for found in objects if found["kind"] == "ServingRuntime")
    pod = knative.pod_of(runtime, inference_service(ServingParams(), 1, "ab", "s3://b/c", None))
    (server,) = pod["containers"]
    assert knative.refused(pod) == [] and {"name": "FLEXJUDGE_TRUSTED_KEYS", "value": "/keys/trusted"} in server["env"]

    text = rendered(kubectl, "existing", ["argo", "signing"], {})
    (workflow,) = (found["spec"] for found in YAML(typ="safe").load_all(text) if found["kind"] == "WorkflowTemplate")
    tasks = [template["container"] for template in workflow["templates"] if "container" in template]
    assert all({"configMapRef": {"name": "flexjudge-signing", "optional": True}} in task["envFrom"] for task in tasks)
    for spec, containers in ((pod, [server]), (workflow, tasks)):
        (volume,) = (
            v["name"] for v in spec["volumes"] if v.get("configMap", {}).get("name") == "flexjudge-trusted-keys"
        )
        mount = {"name": volume, "mountPath": "/keys/trusted", "readOnly": True}
        assert all(mount in container["volumeMounts"] for container in containers)
    assert "flexjudge-signing-key" not in text and "FLEXJUDGE_SIGNING_KEY" not in text


def test_a_retry_is_allowed_for_days_since_argo_counts_from_the_first_attempt():
    text = "".join(path.read_text() for path in (ROOT / "pipelines/compiled").iterdir())
    seconds = [int(found) for found in re.findall(r"backoffMaxDuration: (\d+)s", text)]
    assert seconds and min(seconds) >= 7 * 24 * 3600


def test_no_list_that_kfp_collects_can_hold_an_artifact_twice():
    """Two iterations with the same inputs share their cached outputs, and ML Metadata refuses such a list."""
    spec = next(YAML(typ="safe").load_all(ROOT / "pipelines/compiled/sweep.yaml"))
    loops = [part["dag"] for name, part in spec["components"].items() if "for-loop" in name]
    producers = [
        loop["tasks"][selector["producerSubtask"]]
        for loop in loops
        for output in loop["outputs"]["artifacts"].values()
        for selector in output["artifactSelectors"]
    ]
    assert producers and all('["setting"]' in json.dumps(task["inputs"]).replace("\\", "") for task in producers)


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
    arguments = Launch(here(), on_cluster=True, data_rev="HEAD").retrain(params, promote=True)

    def started(log):
        return [event.stage for event in run_pipeline(here(), "retrain", arguments, Path(log)) if event.kind == "start"]

    with http_server(lambda _, body: posted.append(json.loads(body)) or (200, {})) as webhook:
        monkeypatch.setenv("FLEXJUDGE_WEBHOOK", webhook)
        stages = "lookup distill curate train attempt suite suite evaluate gate register promote finish"
        assert started("first.log") == stages.split()
    assert [(post["run"], post["state"], post["decision"]) for post in posted] == [("first", "SUCCEEDED", "pass")]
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
def test_checkout_gives_a_workspace_with_its_data_and_may_be_repeated(pushed):
    for _ in range(2):
        made = cli("checkout", Path().absolute(), "work", "--json").json
    assert made["commit"] == shell("git", "rev-parse", "HEAD").out.strip()
    assert Path("work/data/train/prompts.jsonl").exists() and Path("work/base/model.safetensors").exists()
    assert "holds other files" in cli("checkout", Path().absolute(), "data", code=2).err
    refusal = cli("checkout", "https://me:hidden@127.0.0.1:9/judge.git", "other", code=2).err
    assert "FLEXJUDGE_GIT_TOKEN" in refusal and "hidden" not in refusal
