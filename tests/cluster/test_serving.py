"""Releases on KServe, and DPO with the released judge."""

import json
import threading
from base64 import b64encode
from contextlib import contextmanager

import pytest

from flexjudge.release.followers.kserve.resources import STORE
from flexjudge.store.bundles import Bundle
from tests.cluster.workspace import SERVICE
from tests.support.here import here
from tests.support.tiny import QUESTION


@pytest.fixture(scope="module", autouse=True)
def service(site):
    yield
    site.kubectl("delete", "inferenceservice", SERVICE, "--ignore-not-found", namespace=site.serving_namespace)


@pytest.fixture(scope="module")
def promoted(workspace):
    """The run that releases v1."""
    return workspace.submit("--promote")


@pytest.fixture(scope="module")
def second_version(workspace, promoted):
    """Made on this machine, which is quicker, and registered with the cluster's MLflow."""
    workspace.flexjudge("run", "--set=train.seed=1")


def answering(site, workspace):
    """The version that the InferenceService judges with, and its verdict on a red picture."""
    address = site.get("inferenceservice", SERVICE, namespace=site.serving_namespace)["status"]["address"]["url"]
    picture = b64encode((workspace.folder / "data/suites/0.png").read_bytes()).decode()
    pair = {
        "question": QUESTION,
        "response_a": "blue",
        "response_b": "red",
        "image": f"data:image/png;base64,{picture}",
    }
    return site.post(f"{address}/v1/compare", pair)


def test_a_promotion_makes_a_service_that_answers(site, workspace, promoted, listener):
    reply = answering(site, workspace)
    assert (reply["verdict"], reply["weights"]) == ("b", workspace.audit("@champion")["version"]["weights"])
    assert listener.heard(promoted) == ("SUCCEEDED", "succeeded", "pass")


@contextmanager
def watching(site, workspace):
    """Yields the list of versions that answer meanwhile."""
    versions, stop = [], threading.Event()

    def watch():
        while not stop.wait(5):
            try:
                versions.append(answering(site, workspace)["version"])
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

    with watching(site, workspace) as versions:
        moved_to(store.uri(copy))
        result = workspace.flexjudge("promote", "v2", f"--set=serving.store_uri={store.uri(copy)}", code=1)
        # The retreat served v1 from the copy too. This returns it to the store.
        moved_to(store.uri(""))
        workspace.flexjudge("promote", "v1")
    assert "keeps failing" in result.err and "model.safetensors" in result.err and "Rolled back to v1" in result.err
    assert set(versions) == {"v1"} and answering(site, workspace)["version"] == "v1"


def test_a_second_promotion_and_a_rollback_each_change_the_weights_that_answer(site, workspace, second_version):
    weights = {version: workspace.audit(version)["version"]["weights"] for version in ("v1", "v2")}
    workspace.submit("--pipeline=promote", "--model=v2")
    assert answering(site, workspace)["weights"] == weights["v2"] != weights["v1"]
    workspace.flexjudge("rollback")
    assert answering(site, workspace)["weights"] == weights["v1"]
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
