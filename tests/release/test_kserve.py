"""What a pod is told, between the ServingRuntime and the InferenceService."""

from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from flexjudge.errors import InputError
from flexjudge.params.load import load_params
from flexjudge.params.serving import ServingParams
from flexjudge.pipeline.doctor import serving
from flexjudge.release.followers.kserve import rollout
from flexjudge.release.followers.kserve.reach import client_of
from flexjudge.release.followers.kserve.resources import inference_service, is_private, marked, revision_of
from flexjudge.server import address, run, served
from tests.support import knative
from tests.support.commands import ROOT, cli
from tests.support.endpoint import http_server
from tests.support.tiny import SETTINGS

RUNTIME = YAML(typ="safe").load(ROOT / "manifests/base/runtime.yaml")
PROFILES = sorted(path.stem for path in (ROOT / "params").glob("*.yaml"))


def service(registry_name):
    return inference_service(ServingParams(), 7, "ab" * 32, "s3://judges/checkpoint", None, registry_name)


def test_the_pods_command_serves_the_version_under_its_registry_name_with_no_token(monkeypatch):
    (container,) = RUNTIME["spec"]["containers"]
    calls = []
    on_loopback = address.bound(address.Access("127.0.0.1"), 0)
    monkeypatch.setattr(address, "bound", lambda *where: calls.append(where) or on_loopback)
    monkeypatch.setattr(served, "find_served", lambda _, *what: calls.append(what))
    monkeypatch.setattr(run, "serve", lambda find, *_: find())
    # YAML would read this name as a number.
    cli(*container["command"][1:], *service("1e3")["spec"]["predictor"]["model"]["args"])
    assert calls == [
        (address.Access("0.0.0.0", behind_gateway=True), 8080),
        ("/mnt/models", "1e3", "ab" * 32, 7, None, None),
    ]


def test_other_arguments_are_another_revision():
    assert revision_of(service("one")) == revision_of(service("one")) != revision_of(service("two"))


@pytest.mark.parametrize(
    ("mode", "change", "is_new"),
    [
        *(
            ("standard", change, True)
            for change in ({"cpu": "3500m"}, {"memory": "1Gi"}, {"gpus": 2}, {"runtime": "own"})
        ),
        ("standard", {"labels": {"team": "a"}}, True),
        ("standard", {"node_selector": {"pool": "a"}}, True),
        ("standard", {"replicas": 2}, False),
        ("knative", {"replicas": 2}, True),
    ],
)
def test_whatever_changes_the_pods_is_another_revision(mode, change, is_new):
    before, after = manifest(ServingParams(mode=mode)), manifest(ServingParams(mode=mode, **change))
    assert (revision_of(before) != revision_of(after)) == is_new


def test_a_canary_that_is_finished_stays_the_same_revision():
    assert revision_of(manifest(ServingParams(), share=10)) == revision_of(manifest(ServingParams()))


def test_a_gpu_server_tolerates_gpu_nodes_except_under_knative_which_would_refuse_it():
    def tolerated(**settings):
        predictor = inference_service(ServingParams(**settings), 1, "ab", "s3://b/c", None)["spec"]["predictor"]
        return [toleration["key"] for toleration in predictor.get("tolerations", ())]

    assert tolerated(mode="standard") == ["nvidia.com/gpu"]
    assert tolerated(mode="standard", gpus=0) == tolerated(mode="knative") == []


def pod(params, share=None):
    return knative.pod_of(RUNTIME, inference_service(params, 1, "ab", "s3://b/c", share, "judge"))


@pytest.mark.parametrize("share", [None, 10])
@pytest.mark.parametrize("profile", PROFILES)
def test_knative_as_it_is_installed_takes_each_profiles_server(profile, share):
    params = load_params(profile).serving.model_copy(update={"mode": "knative", "storage_container": "large"})
    assert knative.refused(pod(params, share)) == []


def test_knative_refuses_what_needs_one_of_its_flags():
    placed = pod(ServingParams(node_selector={"pool": "gpu"}, tolerations=[{"operator": "Exists"}]))
    placed["containers"][0]["env"] = [{"name": "N", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}]
    assert sorted(knative.refused(placed)) == [
        "containers[0].env[0].valueFrom.resourceFieldRef",
        "nodeSelector",
        "tolerations",
    ]


@pytest.mark.parametrize(("cpu", "threads"), [("4", "4"), ("2500m", "3"), ("0.5", "1"), ("0", "1")])
def test_the_server_has_a_thread_for_each_of_its_cpus(cpu, threads):
    (container,) = pod(ServingParams(cpu=cpu))["containers"]
    assert {"name": "OMP_NUM_THREADS", "value": threads} in container["env"]


@pytest.mark.parametrize(
    ("settings", "scale"), [({}, (1, 1)), ({"replicas": 3}, (3, 3)), ({"replicas": 2, "max_replicas": 5}, (2, 5))]
)
def test_a_burst_cannot_start_more_pods_than_the_profile_allows(settings, scale):
    assert knative.scale_of(inference_service(ServingParams(**settings), 1, "ab", "s3://b/c", None)) == scale


def test_the_most_replicas_cannot_be_fewer_than_the_fewest():
    with pytest.raises(InputError, match="fewer than replicas"):
        load_params("laptop", ["serving={replicas: 3, max_replicas: 2}"])


def test_a_service_takes_further_labels_and_stays_private():
    made = inference_service(ServingParams(labels={"cost-centre": 4100}), 1, "ab", "s3://b/c", None)
    assert made["metadata"]["labels"]["cost-centre"] == "4100" and is_private(made)
    with pytest.raises(InputError, match="is set by flexjudge"):
        load_params("laptop", ["serving.labels={networking.knative.dev/visibility: open}"])


def test_the_smoke_test_sends_the_servers_token(monkeypatch):
    sent = []
    monkeypatch.setenv("FLEXJUDGE_SERVE_TOKEN", "own")
    monkeypatch.setenv("FLEXJUDGE_API_KEY", "the-teachers")
    with http_server(lambda handler, _: sent.append(handler.headers["Authorization"]) or (200, {})) as url:
        client_of({}, ServingParams(url=url), None).is_verdict_server()
    assert sent == ["Bearer own"]


TARGET = rollout.Target(1, "ab", "s3://b/checkpoints/ab", SETTINGS, None)
EARLIER_FAILURE = {"transitionStatus": "BlockedByFailedLoad", "lastFailureInfo": {"message": "v2 was cut short"}}


def manifest(params, share=None):
    return marked(inference_service(params, 1, "ab", TARGET.uri, share))


def awaited(monkeypatch, params, status, pods=()):
    """What a rollout of v1 makes of a status that the controller wrote after it."""
    monkeypatch.setattr(rollout, "Cluster", lambda _: SimpleNamespace(items=lambda *_, **__: pods))
    return rollout.Service(params)._awaited(TARGET, manifest(params) | {"status": status}, fresh=True)


def pod_with(params, **condition):
    return {"metadata": manifest(params)["metadata"], "status": {"conditions": [condition]}}


def failing(revision):
    newest = [{"type": "PredictorConfigurationReady", "status": revision, "message": "exit 5"}] if revision else []
    return {"conditions": [{"type": "Ready", "status": "False"}, *newest], "modelStatus": EARLIER_FAILURE}


@pytest.mark.parametrize(("mode", "revision"), [("knative", "Unknown"), ("standard", None)])
def test_the_failure_of_the_revision_before_does_not_end_a_rollback(mode, revision, monkeypatch):
    assert "not ready" in awaited(monkeypatch, ServingParams(mode=mode), failing(revision))


def test_a_revision_that_knative_has_given_up_fails_at_once_unless_it_only_waits_for_a_node(monkeypatch):
    params = ServingParams()
    with pytest.raises(rollout.RolloutError, match="exit 5"):
        awaited(monkeypatch, params, failing("False"))
    waiting = pod_with(params, type="PodScheduled", status="False", reason="Unschedulable")
    assert "no node has room" in awaited(monkeypatch, params, failing("False"), [waiting])


@pytest.mark.parametrize("mode", ["standard", "knative"])
@pytest.mark.parametrize("before", [{"record": 1}, {"memory": "1Gi"}])
def test_a_release_of_the_same_weights_is_not_tested_on_the_pod_before(mode, before, monkeypatch):
    ready = {"type": "Ready", "status": "True"}
    old = pod_with(ServingParams(mode=mode, **before), **ready)
    assert "still answers" in awaited(monkeypatch, ServingParams(mode=mode), {"conditions": [ready]}, [old])


def test_a_cluster_with_no_knative_is_named_long_before_the_timeout(monkeypatch):
    params = ServingParams(namespace="serving")
    monkeypatch.setattr(rollout, "REFUSAL_SECONDS", 0)
    only_kserve = SimpleNamespace(get=lambda path: manifest(params) if "kserve" in path else None)
    monkeypatch.setattr(rollout, "Cluster", lambda _: only_kserve)
    with pytest.raises(rollout.RolloutError, match="has no Knative Serving"):
        rollout.Service(params)._await(TARGET, 0, lambda: True)


@pytest.mark.parametrize(("mode", "replicas", "needed"), [("standard", 2, 3), ("knative", 1, 3), ("knative", 2, 6)])
def test_doctor_wants_room_for_the_revision_that_undoes_a_canary(mode, replicas, needed, monkeypatch):
    site = SimpleNamespace(params=SimpleNamespace(serving=ServingParams(mode=mode, replicas=replicas)), cluster=None)
    monkeypatch.setattr(serving, "room_for", lambda *_, **__: needed - 1)
    with pytest.raises(InputError, match=f"a promotion needs {needed} "):
        serving.nodes(site)
