"""Runs that do not pass. None is a lost pod, so none is tried again."""

import pytest

from flexjudge.params.cluster import ClusterParams
from flexjudge.pipeline.kfp.remote import Server
from tests.cluster.site import until
from tests.support.here import here
from tests.support.tiny import TOO_HOT


def test_a_damaged_candidate_ends_at_blocked(site, workspace, listener):
    ended = workspace.flexjudge("submit", "--wait", "--json", *TOO_HOT, "--promote", code=3).json
    run = ended["id"]
    assert site.tasks(run)[-5:] == ["evaluate", "gate", "register", "blocked_regressed", "finish"]
    assert listener.heard(run) == ("FAILED", "blocked", "regressed")
    assert ended["block"]["decision"]["advice"]
    listed = {found["id"]: found for found in workspace.flexjudge("runs", "--cluster", "--json").json["runs"]}
    assert (listed[run]["outcome"], listed[run]["log"]) == ("blocked", ended["link"])


def test_a_crash_is_posted_as_one(site, workspace, listener):
    ended = workspace.flexjudge("submit", "--wait", "--json", "--set=curate.rows=5000", code=1).json
    run = ended["id"]
    assert "curate failed" in ended["failure"] and "curate.rows is 5,000" in ended["failure"]
    assert site.tasks(run)[-2:] == ["curate", "finish"] and site.tasks(run).count("curate") == 1
    assert listener.heard(run) == ("FAILED", "crashed", None)


@pytest.fixture(scope="module")
def cancelled(site, workspace):
    """The run, and its Argo workflow once that has ended."""
    run = workspace.flexjudge("submit", "--json").json["id"]
    until(lambda: site.task_pods(run), every=1)
    Server(here(), None, ClusterParams(namespace=site.namespace)).client.terminate_run(run)
    return run, site.ended(f"--selector=pipeline/runid={run}")


def test_a_cancelled_run_is_listed_as_stopped(workspace, cancelled):
    run, _ = cancelled

    def outcome_once_ended():
        listed = workspace.flexjudge("runs", "--cluster", "--json").json["runs"]
        (outcome,) = (found["outcome"] for found in listed if found["id"] == run)
        return outcome != "running" and outcome

    assert until(outcome_once_ended) == "stopped"


def test_a_cancelled_run_is_posted_as_stopped(cancelled, listener):
    run, workflow = cancelled
    last_steps = (node for node in workflow["status"]["nodes"].values() if ".onExit" in node["name"])
    if any(node.get("message") == "Step exceeded its deadline" for node in last_steps):
        pytest.skip("Argo ended the last task while its pod was pending: see docs/cluster.md")
    assert listener.heard(run) == ("FAILED", "stopped", None)
