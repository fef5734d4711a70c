"""What can be known of `make test-cluster` with no cluster, so that it does not fall behind the product."""

import json
import sys
from pathlib import Path

import pytest

from tests.cluster.site import Site
from tests.cluster.workspace import build_template, profile
from tests.support.commands import ROOT, cli, shell
from tests.support.task_pods import IMAGES


def test_its_tests_load_and_find_their_fixtures():
    needed = "KUBECONFIG", "MLFLOW_TRACKING_URI", "FLEXJUDGE_STORE", "FLEXJUDGE_TEST_NAMESPACE"
    words = "--confcutdir=tests/cluster", "tests/cluster", "--setup-plan", "-p", "no:cacheprovider"
    planned = shell(sys.executable, "-m", "pytest", *words, cwd=ROOT, env=dict.fromkeys(needed, "unused"))
    assert "test_canaries.py" in planned.out


@pytest.mark.slow
def test_its_model_passes_the_gate(workspace):
    build_template(workspace)
    site = Site("tasks", "serving", IMAGES)
    Path("params/laptop.yaml").write_text(json.dumps(profile(site, "judge", "secret", gpus=0)))
    assert cli("run", "--json", "--set=serving.namespace=null").json["decision"]["decision"] == "pass"
