"""Canaries, and other releases under Knative."""

import pytest

from tests.cluster.site import PATIENCE, until

KNATIVE = "--set=serving.mode=knative"


@pytest.fixture(scope="module")
def versions(site, workspace, service):
    """v1 serves, and v2 has passed."""
    if site.kubectl("get", "--raw=/apis/serving.knative.dev/v1", code=None).code:
        pytest.skip("the cluster has no Knative Serving")
    workspace.flexjudge("run", "--promote", KNATIVE)
    workspace.flexjudge("run", "--set=train.seed=1")


def shares(workspace):
    targets = workspace.served()["status"]["components"]["predictor"]["traffic"]
    return [target["percent"] for target in targets if target.get("percent")]


def answering(workspace):
    """A version with half of the traffic is missed once in a million tries."""
    return {workspace.answer()["version"] for _ in range(20)}


@pytest.fixture
def canary(workspace, versions):
    workspace.flexjudge("promote", "v2", "--canary=50", KNATIVE)
    assert shares(workspace) == [50, 50]
    # Knative's routes follow its status with a delay.
    until(lambda: answering(workspace) == {"v1", "v2"})


def test_a_canary_that_is_rolled_back_gives_up_its_traffic(workspace, canary):
    workspace.flexjudge("rollback", KNATIVE)
    assert shares(workspace) == [100] and workspace.audit("@champion")["version"]["number"] == 1
    until(lambda: answering(workspace) == {"v1"})


def test_a_canary_that_is_finished_takes_all_traffic(workspace, canary):
    workspace.flexjudge("promote", "v2", KNATIVE)
    assert shares(workspace) == [100] and workspace.audit("@champion")["version"]["number"] == 2
    until(lambda: answering(workspace) == {"v2"})


def test_a_service_that_is_refused_fails_soon_and_the_champion_is_put_back(workspace, versions):
    """The timeout outlasts the test, so only the refusal itself can end the command."""
    champion = workspace.answer()["version"]
    absent = "--set=serving.runtime=absent", f"--set=serving.timeout={2 * PATIENCE}"
    assert "with the runtime absent" in workspace.flexjudge("promote", champion, KNATIVE, *absent, code=1).err
    workspace.flexjudge("promote", champion, KNATIVE)
    assert shares(workspace) == [100] and workspace.answer()["version"] == champion


def test_a_change_of_memory_alone_is_waited_for(site, workspace, versions):
    workspace.flexjudge("promote", "@champion", KNATIVE, "--set=serving.memory=3Gi")
    (target,) = workspace.served()["status"]["components"]["predictor"]["traffic"]
    revision = site.get("revisions.serving.knative.dev", target["revisionName"], namespace=site.serving_namespace)
    assert revision["spec"]["containers"][0]["resources"]["limits"]["memory"] == "3Gi" and target["percent"] == 100


def test_a_pod_that_promotes_tests_the_new_revision_before_it_gets_traffic(site, workspace, versions):
    """It has no right to the API server's proxy, so it must find the revision by the route of its tag."""
    champion = workspace.answer()["version"]
    run = workspace.submit("--pipeline=promote", f"--model={champion}", KNATIVE, "--set=serving.memory=2Gi")
    assert "with 0% of the traffic" in site.log(site.task_pods(run)[-1])
    assert shares(workspace) == [100] and workspace.answer()["version"] == champion
