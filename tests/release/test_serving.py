"""InferenceService changes, on a real API server."""

import json
from pathlib import Path

import pytest

from tests.release.test_promotion import state
from tests.support.commands import cli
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
    assert "serves s3://judges/other" in cli("audit", code=5).out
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


@pytest.mark.parametrize("mode", ["knative", "standard"])
def test_a_pod_reaches_the_newest_revision_where_the_cluster_has_no_domain(factory, cluster, monkeypatch, mode):
    cluster.have_no_ingress(monkeypatch)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    for _ in range(2):
        cli("promote", factory.version(), f"--set=serving.mode={mode}")
    assert cluster.traffic == {"v2": 100}


def test_outside_the_cluster_a_made_up_domain_is_never_called(factory, cluster, monkeypatch):
    cluster.have_no_ingress(monkeypatch)
    version = factory.version()
    assert "Set serving.url" in cli("promote", version, code=1).err
    # This API server has no nodes, so its proxy has nothing to pass the request to.
    message = cli("promote", version, "--set=serving.mode=standard", "--set=serving.timeout=1", code=1).err
    assert f"/services/{factory.name}-predictor:80/proxy/v1/batch" in message


def test_a_rollback_that_could_not_be_smoke_tested_is_refused_before_it_is_recorded(factory, cluster, monkeypatch):
    cluster.have_no_ingress(monkeypatch)
    with monkeypatch.context() as in_a_pod:
        in_a_pod.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        for _ in range(2):
            cli("promote", factory.version())
    assert "Set serving.url" in cli("rollback", code=2).err
    assert state(factory) == "v2" and cluster.traffic == {"v2": 100}


def test_in_standard_mode_a_pod_that_keeps_failing_is_named_although_the_service_is_ready(factory, cluster):
    standard = "--set=serving.mode=standard"
    cli("promote", factory.version(), standard)
    cluster.never_ready.add(factory.version())
    message = cli("promote", "v2", standard, code=1).err
    assert "kserve-container keeps failing (Bad weights)" in message and "Rolled back to v1" in message
    assert cluster.traffic == {"v1": 100}


def test_where_and_how_the_pod_starts_are_settings_that_kserve_accepts(factory, cluster):
    placed = {"node_selector": {"pool": "judges"}, "tolerations": [{"key": "judges", "operator": "Exists"}]}
    factory.configure(serving=factory.profile["serving"] | placed | {"storage_container": "roomy", "timeout": 1500})
    factory.champion()
    live = cluster.live()
    assert live["metadata"]["annotations"]["serving.knative.dev/progress-deadline"] == "1500s"
    fields = [live["spec"]["predictor"][name] for name in ("nodeSelector", "tolerations", "storageContainerName")]
    assert fields == [*placed.values(), "roomy"]
