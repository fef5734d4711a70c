"""What a company's cluster imposes: a user id of its choice, labels, a cap, and a private certificate authority."""

import json
import secrets
from pathlib import Path

import certifi
import pytest

from tests.cluster.site import main_container, named, task_of


def test_a_run_passes_under_an_arbitrary_user_id_with_its_labels_and_its_cap(site, workspace):
    annotations = site.get("namespace", site.namespace)["metadata"].get("annotations", {})
    user = int(annotations.get("openshift.io/sa.scc.uid-range", "1000770000/1").partition("/")[0])
    # The volume's folders may belong to the images' own user.
    folders = {"FLEXJUDGE_HOME": "/tmp/flexjudge", "HF_HOME": "/tmp/huggingface"}
    cluster = {"user": user, "env": folders, "labels": {"cost-centre": "4100"}, "max_parallel": 1}
    sets = [f"--set=cluster.{key}={json.dumps(value)}" for key, value in cluster.items()]
    # A new seed, so that KFP's cache cannot stand in for the pods.
    pods = site.task_pods(workspace.submit(*sets, f"--set=train.seed={secrets.randbelow(1 << 30)}"))
    assert {"train", "evaluate_suite", "register"} <= set(map(task_of, pods))
    for pod in pods:
        container = main_container(pod)
        assert container["securityContext"]["runAsUser"] == user and pod["metadata"]["labels"]["cost-centre"] == "4100"
        assert {"name": "OMP_NUM_THREADS", "value": "1"} in container["env"]
    first, second = (pod for pod in pods if task_of(pod) == "evaluate_suite")
    ended = next(status for status in first["status"]["containerStatuses"] if status["name"] == "main")
    assert ended["state"]["terminated"]["finishedAt"] <= second["metadata"]["creationTimestamp"]


def test_a_task_reaches_a_host_of_a_private_authority_only_with_its_certificate(site, workspace, tls_listener):
    if not site.kubectl("get", "configmap", "flexjudge-ca", code=None).code:
        pytest.skip("the cluster has a flexjudge-ca of its own, which every other test uses")
    # The shortest run that calls the webhook.
    crashing = "--set=curate.rows=5000", f"--set=cluster.secret={tls_listener.name}"
    untrusting = workspace.submit(*crashing, code=1)
    assert "the webhook could not be reached" in site.log(site.task_pods(untrusting)[-1])
    bundle = Path(certifi.where()).read_text() + tls_listener.authority
    # The component's settings would reach other people's runs, so this one names the bundle itself.
    with site.having(named("ConfigMap", "flexjudge-ca", data={"ca-bundle.crt": bundle}), site.namespace):
        run = workspace.submit(*crashing, "--set=cluster.env.SSL_CERT_FILE=/keys/ca/ca-bundle.crt", code=1)
    assert tls_listener.heard(run) == ("FAILED", "crashed", None)
