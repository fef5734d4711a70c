"""Releases on KServe, and DPO with the released judge."""

import json
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from flexjudge.release.followers.kserve.resources import STORE
from flexjudge.store.bundles import Bundle
from tests.cluster.site import named, until
from tests.cluster.workspace import SERVICE
from tests.support.commands import read_lines
from tests.support.here import here
from tests.support.tiny import QUESTION

pytestmark = pytest.mark.usefixtures("service")


@pytest.fixture(scope="module")
def promoted(workspace):
    """The run that releases v1."""
    return workspace.submit("--promote")


@pytest.fixture(scope="module")
def second_version(workspace, promoted):
    """Made on this machine, which is quicker, and registered with the cluster's MLflow."""
    workspace.flexjudge("run", "--set=train.seed=1")


def test_a_promotion_makes_a_service_that_answers(workspace, promoted, listener):
    reply = workspace.answer()
    assert (reply["verdict"], reply["weights"]) == ("b", workspace.audit("@champion")["version"]["weights"])
    assert listener.heard(promoted) == ("SUCCEEDED", "succeeded", "pass")


@contextmanager
def watching(workspace):
    """Yields the list of versions that answer meanwhile."""
    versions, stop = [], threading.Event()

    def watch():
        while not stop.wait(5):
            try:
                versions.append(workspace.answer()["version"])
            except AssertionError as error:
                versions.append(str(error))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield versions
    finally:
        stop.set()
        thread.join()


def test_a_broken_checkpoint_leaves_the_old_one_serving(site, workspace, second_version):
    """The cluster is sent to a copy of the store, in which the weights of v2 are cut short."""
    store, copy = here().store, f"tests/{workspace.name}"
    for version, kept in {"v1": slice(None), "v2": slice(1000)}.items():
        checkpoint = Bundle(here(), "checkpoints", workspace.audit(version)["version"]["weights"])
        for name in store.sizes(checkpoint.key):
            content = b"".join(store.chunks(f"{checkpoint.key}/{name}"))
            store.write(f"{copy}/{checkpoint.key}/{name}", content[kept] if "safetensors" in name else content)

    def moved_to(root):
        mark = f"{STORE}={root.rstrip('/')}"
        site.kubectl("annotate", "--overwrite", "inferenceservice", SERVICE, mark, namespace=site.serving_namespace)

    with watching(workspace) as versions:
        moved_to(store.uri(copy))
        result = workspace.flexjudge("promote", "v2", f"--set=serving.store_uri={store.uri(copy)}", code=1)
        # The retreat served v1 from the copy too. This returns it to the store.
        moved_to(store.uri(""))
        workspace.flexjudge("promote", "v1")
    assert "keeps failing" in result.err and "model.safetensors" in result.err and "Rolled back to v1" in result.err
    assert set(versions) == {"v1"} and workspace.answer()["version"] == "v1"


def test_a_second_promotion_and_a_rollback_each_change_the_weights_that_answer(site, workspace, second_version):
    weights = {version: workspace.audit(version)["version"]["weights"] for version in ("v1", "v2")}
    workspace.submit("--pipeline=promote", "--model=v2")
    assert workspace.answer()["weights"] == weights["v2"] != weights["v1"]
    workspace.flexjudge("rollback")
    assert workspace.answer()["weights"] == weights["v1"]
    assert workspace.flexjudge("audit", "--json").json["serving"] == f"{site.serving_namespace}/{SERVICE}"


def test_the_dpo_pipeline_finishes(workspace, promoted, listener):
    wanted = {
        "policy": {"model": f"{listener.url}/v1#policy"},
        "base": {"model": "base"},
        "prompts": {"source": "data/suites/asked.jsonl"},
        "train": {"learning_rate": 1e-4, "warmup": 0},
        "name": f"{workspace.name}-policy",
    }
    run = workspace.submit("--pipeline=dpo", f"--set=preferences={json.dumps(wanted)}")
    audit = workspace.audit("v1", f"--set=registry.name={wanted['name']}")
    assert (audit["lineage"]["kfp_run"], audit["judge"]["name"]) == (run, workspace.name)
    assert listener.heard(run) == ("SUCCEEDED", "succeeded", None)


def recorders_secret(site):
    """The tasks' own keys, with an address for the store that also holds in the serving namespace."""
    keys, settings = (site.get(kind, "flexjudge").get("data", {}) for kind in ("secret", "configmap"))
    keys, settings = ({name: given[name] for name in given if name.startswith("AWS_")} for given in (keys, settings))
    host = urlsplit(settings.get("AWS_ENDPOINT_URL", "")).hostname
    if host and "." not in host:
        settings["AWS_ENDPOINT_URL"] = settings["AWS_ENDPOINT_URL"].replace(host, f"{host}.{site.namespace}")
    return named("Secret", f"{SERVICE}-recorder", data=keys, stringData=settings)


def test_a_recording_server_keeps_a_request_that_traffic_then_writes(site, workspace, promoted):
    def recorded():
        out = workspace.folder / "traffic.jsonl"
        workspace.flexjudge("traffic", f"--out={out}", code=None)
        return out.exists() and [row for row in read_lines(out) if row["question"] == QUESTION]

    workspace.answer()
    assert not recorded()
    with site.having(recorders_secret(site), site.serving_namespace):
        recording = "--set=serving.record=1", f"--set=serving.record_secret={SERVICE}-recorder"
        workspace.flexjudge("promote", "@champion", *recording)
        workspace.answer()
        (row,) = until(recorded)
    (image,) = row["image"]
    assert (row["response_a"], row["response_b"]) == ("blue", "red") and (workspace.folder / image).exists()
