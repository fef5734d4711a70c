"""From `doctor` to a registered version, and KFP's cache. Each run is a fixture, so any test can be run alone."""

import pytest
from mlflow import MlflowClient

from tests.cluster.site import ACCELERATOR, main_container, task_of

A_MODEL_TEACHES = "--set=teacher.model=base", "--set=teacher.decoding.max_new_tokens=48", "--set=distill.shards=2"
MODEL_TASKS = {"distill_shard", "train", "evaluate_suite"}


@pytest.fixture(scope="module")
def first(workspace):
    return workspace.submit(*A_MODEL_TEACHES)


@pytest.fixture(scope="module")
def again(workspace, first):
    return workspace.submit(*A_MODEL_TEACHES)


@pytest.fixture(scope="module")
def changed(workspace, again):
    workspace.drop_prompts(4)
    return workspace.submit(*A_MODEL_TEACHES)


def test_doctor_finds_nothing_to_mend(workspace):
    checks = workspace.flexjudge("doctor", "--json", code=None).json["checks"]
    assert [check for check in checks if not check["ok"]] == [] and "KServe" in (check["check"] for check in checks)


def test_every_stage_runs_in_a_pod_and_the_version_is_in_mlflow(site, workspace, first, listener):
    tasks = "lookup distill_shard distill_shard distill curate train begin_attempt evaluate_suite evaluate_suite"
    assert site.tasks(first) == [*tasks.split(), "evaluate", "gate", "register", "finish"]
    lineage = workspace.audit("v1")["lineage"]
    assert lineage["kfp_run"] == first and lineage["train"]["environment"]["image"] == site.images["train"]
    mlflow = MlflowClient()
    run = mlflow.get_run(mlflow.get_model_version(workspace.name, "1").run_id)
    assert (run.data.tags["flexjudge.kfp_run"], run.info.status) == (first, "FINISHED")
    assert listener.heard(first) == ("SUCCEEDED", "succeeded", "pass")


def test_gpu_tasks_land_only_on_a_tainted_node_that_has_gpus(site, first):
    nodes = {name for name, node in site.gpu_nodes().items() if node["spec"].get("taints")}
    if not nodes:
        pytest.skip(f"no tainted node advertises {ACCELERATOR}")
    for pod in site.task_pods(first):
        gpus = main_container(pod)["resources"].get("limits", {}).get(ACCELERATOR)
        expected = ("1", True) if task_of(pod) in MODEL_TASKS else (None, False)
        assert (gpus, pod["spec"]["nodeName"] in nodes) == expected, task_of(pod)


def test_a_second_submit_is_served_from_the_cache(site, again, listener):
    assert site.tasks(again) == ["lookup", "begin_attempt", "evaluate", "gate", "register", "finish"]
    assert listener.heard(again) == ("SUCCEEDED", "succeeded", "pass")


def test_a_changed_data_file_is_not_served_from_the_cache(site, workspace, changed):
    assert {"distill_shard", "distill", "curate", "train"} <= set(site.tasks(changed))
    assert workspace.audit("v2")["lineage"]["distill"]["prompts"]["rows"] == 20
