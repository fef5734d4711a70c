"""InferenceService changes, on a real API server."""

import json
from pathlib import Path

import pytest

from flexjudge.judge.limits import PROXIED_AUTHORIZATION
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.kserve import resources, rollout
from flexjudge.release.followers.kserve.resources import REGISTRY, STORE, store_of
from flexjudge.signing.proofs import Servable, check_proof
from tests.release.test_promotion import state
from tests.support.commands import cli
from tests.support.here import here
from tests.support.keys import Keyring
from tests.support.services import free_port, needs_services

pytestmark = [needs_services, pytest.mark.usefixtures("servers")]


def test_a_release_is_served_from_its_immutable_uri(factory, cluster):
    factory.champion()
    version = factory.version()
    assert "InferenceService default/" in cli("promote", version, "--dry-run").out and cluster.traffic == {"v1": 100}
    cli("promote", version)
    audit = cli("audit", "--json").json
    assert cluster.traffic == {"v2": 100} and audit["serving"] == f"default/{factory.name}"
    uri = cluster.live()["spec"]["predictor"]["model"]["storageUri"]
    assert uri.startswith("s3://judges/") and uri.endswith(audit["version"]["weights"])
    cli("rollback")
    assert cluster.traffic == {"v1": 100}


def test_a_canary_takes_its_share_until_it_is_promoted_fully(factory, cluster):
    factory.champion()
    cli("promote", factory.version(), "--canary", 10)
    assert cluster.traffic == {"v1": 90, "v2": 10}
    assert "still a canary" in cli("promote", factory.version(), code=5).err
    cli("promote", "v2")
    assert cluster.traffic == {"v2": 100}
    cli("rollback")
    assert state(factory) == "v1"


@pytest.mark.parametrize(
    ("fault", "message"), [("never_ready", "the pod is pending"), ("misjudging", "failed its smoke test")]
)
def test_a_revision_that_fails_gets_no_traffic_and_is_rolled_back(factory, cluster, fault, message):
    factory.champion()
    getattr(cluster, fault).add(factory.version())
    result = cli("promote", "v2", "--set", "serving.timeout=4", code=1)
    assert message in result.err and "Rolled back to v1" in result.err
    assert state(factory) == "v1" and all(traffic == {"v1": 100} for traffic in cluster.history)
    cli("audit")


@pytest.mark.parametrize(
    ("setting", "message"),
    [("runtime=absent", "with the runtime absent"), ("node_selector={pool: a}", "set the field(s): nodeSelector")],
)
def test_a_service_that_is_refused_after_admission_fails_soon_and_can_be_put_back(
    factory, cluster, monkeypatch, setting, message
):
    factory.champion()
    with monkeypatch.context() as impatient:
        impatient.setattr(rollout, "REFUSAL_SECONDS", 1)
        refused = cli("promote", factory.version(), f"--set=serving.{setting}", "--set=serving.timeout=3600", code=1)
    assert message in refused.err and "Rolled back to v1" in refused.err and state(factory) == "v1"
    cli("promote", "v1")
    assert cluster.traffic == {"v1": 100}


@pytest.mark.parametrize("mode", ["knative", "standard"])
def test_a_service_with_no_mark_of_its_revision_gets_new_pods_once(factory, cluster, monkeypatch, mode):
    """As one that an earlier flexjudge made, or that came from `promote --manifest`."""
    factory.configure(serving=factory.profile["serving"] | {"mode": mode})
    with monkeypatch.context() as unmarked:
        unmarked.setattr(resources, "marked", lambda manifest: manifest)
        factory.champion()
    pods = [cluster.pod]
    for _ in range(2):
        cli("promote", "v1")
        pods.append(cluster.pod)
    assert pods[0] != pods[1] == pods[2] and all(traffic == {"v1": 100} for traffic in cluster.history)


def test_a_first_release_that_fails_leaves_no_champion(factory, cluster):
    cluster.misjudging.add(factory.version())
    assert "The release was undone" in cli("promote", "v1", code=1).err
    assert state(factory) is None and cluster.live() is None
    cluster.misjudging.clear()
    cli("promote", "v1")


def test_a_service_changed_by_hand_fails_the_audit_until_it_is_restored(factory, cluster, kubectl):
    factory.champion()
    patch = {"spec": {"predictor": {"model": {"storageUri": "s3://judges/other"}}}}
    kubectl("patch", "inferenceservice", factory.name, "--type=merge", f"--patch={json.dumps(patch)}")
    assert "from s3://judges/other" in cli("audit", code=5).out
    cli("promote", "v1")
    cli("audit")


def test_nothing_is_released_where_serving_could_not_follow(factory, cluster, api_server, monkeypatch):
    factory.champion()
    version = factory.version()
    assert "is served at default/" in cli("promote", version, "--set", "serving.namespace=null", code=2).err
    assert "refused PATCH" in cli("promote", version, "--set", "serving.namespace=absent", code=1).err
    config = json.loads(api_server.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    Path("kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    assert "Kubernetes at https://127.0.0.1" in cli("promote", version, code=1).err
    assert state(factory) == "v1"


@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize("mode", ["knative", "standard"])
def test_the_smoke_test_needs_no_way_in_from_outside_the_cluster(factory, cluster, monkeypatch, mode, public):
    cluster.have_no_ingress()
    monkeypatch.setenv("FLEXJUDGE_SERVE_TOKEN", "sesame")
    settings = f"--set=serving.mode={mode}", f"--set=serving.public={public}"
    with monkeypatch.context() as in_a_pod:
        in_a_pod.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        cli("promote", factory.version(), *settings)
    assert not cluster.proxied
    cli("promote", factory.version(), *settings)
    assert cluster.traffic == {"v2": 100} and cluster.proxied[-1][1] == {PROXIED_AUTHORIZATION: "Bearer sesame"}


def test_a_service_is_private_until_the_profile_says_otherwise(factory, cluster):
    def visibility():
        return [value for label, value in cluster.live()["metadata"]["labels"].items() if "visibility" in label]

    factory.configure(serving={key: value for key, value in factory.profile["serving"].items() if key != "public"})
    factory.champion()
    assert visibility() == ["cluster-local"] * 2
    cli("promote", "v1", "--set=serving.public=true")
    assert visibility() == []
    assert "becomes private to the cluster" in cli("promote", "v1").err and visibility()


@pytest.mark.parametrize(("mode", "right"), [("knative", "list pods"), ("standard", "create services/proxy")])
def test_a_release_that_could_not_be_smoke_tested_is_refused_before_it_is_recorded(
    factory, cluster, kubectl, api_server, monkeypatch, mode, right
):
    version = factory.version()
    kubectl("create", "role", factory.name, "--verb=*", "--resource=inferenceservices.serving.kserve.io")
    kubectl("create", "serviceaccount", factory.name)
    account = f"--serviceaccount=default:{factory.name}"
    kubectl("create", "rolebinding", factory.name, f"--role={factory.name}", account)
    config = json.loads(api_server.read_text())
    config["users"][0]["user"] = {"token": kubectl("create", "token", factory.name).out.strip()}
    Path("kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    refused = cli("promote", version, f"--set=serving.mode={mode}", "--set=serving.public=false", code=2)
    assert f"the right to {right}" in refused.err and state(factory) is None


def as_earlier_versions_made_it(kubectl, name, arguments):
    patch = {
        "metadata": {"annotations": {REGISTRY: None, STORE: None}},
        "spec": {"predictor": {"model": {"args": arguments}}},
    }
    kubectl("patch", "inferenceservice", name, "--type=merge", f"--patch={json.dumps(patch)}")


@pytest.mark.parametrize("made_by", ["now", "0.2.0", "0.1.0"])
def test_only_its_own_registry_and_store_may_change_a_service(factory, cluster, kubectl, monkeypatch, made_by):
    factory.champion()
    if made_by != "now":
        arguments = cluster.live()["spec"]["predictor"]["model"]["args"]
        as_earlier_versions_made_it(kubectl, factory.name, arguments[: 3 if made_by == "0.2.0" else 1])
    before, own = cluster.live()["spec"], factory.profile["registry"]

    factory.configure(registry={"name": f"other-{factory.name}"})
    for words in (("promote", factory.version()), ("promote", "v1", "--dry-run")):
        assert "Set another serving.name" in cli(*words, code=5).err
    assert "has no champion yet" in cli("audit", code=2).err

    factory.configure(registry=own)
    moved = "--set=serving.store_uri=s3://judges/elsewhere"
    assert f"{STORE}=s3://judges/elsewhere" in cli("promote", "v1", moved, code=5).err
    same_address = f"--set=serving.store_uri={store_of(before['predictor']['model']['storageUri'])}"
    with monkeypatch.context() as elsewhere:
        elsewhere.delenv("MLFLOW_TRACKING_URI")
        elsewhere.delenv("FLEXJUDGE_STORE")
        elsewhere.setenv("FLEXJUDGE_HOME", "another")
        assert "Set another serving.name" in cli("promote", factory.version(), same_address, code=5).err
    assert cluster.live()["spec"] == before

    factory.champion()
    assert cluster.traffic == {"v2": 100} and cluster.live()["metadata"]["annotations"][REGISTRY] == factory.name
    kubectl("annotate", "--overwrite", "inferenceservice", factory.name, f"{STORE}=s3://judges/elsewhere")
    cli("promote", "v2", moved)


def test_in_standard_mode_a_pod_that_keeps_failing_is_named_although_the_service_is_ready(factory, cluster):
    standard = "--set=serving.mode=standard"
    cli("promote", factory.version(), standard)
    cluster.never_ready.add(factory.version())
    message = cli("promote", "v2", standard, code=1).err
    assert "kserve-container keeps failing (Bad weights)" in message and "Rolled back to v1" in message
    assert cluster.traffic == {"v1": 100}


def test_where_and_how_the_pod_starts_are_settings_that_kserve_accepts(factory, cluster):
    placed = {"node_selector": {"pool": "judges"}, "tolerations": [{"key": "judges", "operator": "Exists"}]}
    cluster.flags = {"nodeSelector", "tolerations"}
    factory.configure(serving=factory.profile["serving"] | placed | {"storage_container": "roomy", "timeout": 1500})
    factory.champion()
    live = cluster.live()
    assert live["metadata"]["annotations"]["serving.knative.dev/progress-deadline"] == "1500s"
    fields = [live["spec"]["predictor"][name] for name in ("nodeSelector", "tolerations", "storageContainerName")]
    assert fields == [*placed.values(), "roomy"]


def test_each_signed_release_gives_the_service_its_proof(factory, cluster, monkeypatch):
    def proof():
        return cluster.live()["spec"]["predictor"]["model"]["args"][-1].removeprefix("--proof=")

    def prover(version):
        weights = Registry(here(), factory.name).find(f"v{version}").weights
        return check_proof(proof(), Servable(registry=factory.name, version=version, weights=weights), ring.trusted)

    ring = Keyring("ops", "risk")
    factory.champion()
    ring.use(monkeypatch, "ops")
    cli("sign")
    assert prover(1) == "ops"
    cluster.misjudging.add(factory.version())
    ring.use(monkeypatch, "risk")
    cli("promote", "v2", code=1)
    assert prover(1) == "risk"
    cli("promote", factory.version(), "--canary", 10)
    ring.use(monkeypatch, "ops")
    cli("promote", "v3")
    assert prover(3) == "risk" and cluster.traffic == {"v3": 100}
    cli("audit")
