"""Acceptance tests on the cluster that the environment names: `make test-cluster`. See docs/cluster.md."""

import json
import os
import uuid
from base64 import b64encode
from contextlib import chdir
from pathlib import Path

import pytest

from tests.cluster.site import PATIENCE, Site, until
from tests.cluster.workspace import SERVICE, Workspace, build_template

_NEEDED = ("KUBECONFIG", "MLFLOW_TRACKING_URI", "FLEXJUDGE_STORE", "FLEXJUDGE_TEST_NAMESPACE")

os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")


def pytest_configure():
    if lacking := [name for name in _NEEDED if not os.environ.get(name)]:
        raise pytest.UsageError(f"Set {lacking[0]}. These tests never guess which cluster to use: see docs/cluster.md.")


@pytest.fixture(scope="session")
def site():
    return Site.named_by_environment()


class Listener:
    """A pod that takes the webhook's posts, and a copy of the tasks' secret that names it."""

    def __init__(self, site):
        self._site, self.name = site, f"{SERVICE}-{uuid.uuid4().hex[:8]}"
        self.url = f"http://{self.name}.{site.namespace}.svc:8080"

    def start(self):
        metadata = {"name": self.name, "labels": {SERVICE: self.name}}
        container = {
            "name": "main",
            "image": self._site.images["ops"],
            "command": ["python", "-c", Path(__file__).with_name("listener.py").read_text()],
            "readinessProbe": {"tcpSocket": {"port": 8080}},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        restricted = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        keys = self._site.get("secret", "flexjudge").get("data", {})
        keys["FLEXJUDGE_WEBHOOK"] = b64encode(f"{self.url}/webhook".encode()).decode()
        for kind, fields in {
            "Pod": {"spec": {"containers": [container], "securityContext": restricted}},
            "Service": {"spec": {"selector": metadata["labels"], "ports": [{"port": 8080}]}},
            "Secret": {"data": keys},
        }.items():
            self._site.create({"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields})
        self._site.kubectl("wait", f"pod/{self.name}", "--for=condition=Ready", f"--timeout={PATIENCE}s")

    def stop(self):
        self._site.kubectl("delete", "pod,service,secret", f"--selector={SERVICE}={self.name}", "--now")

    def heard(self, run):
        """The one post about a run that has ended."""

        def posts():
            bodies = map(json.loads, self._site.kubectl("logs", self.name).out.splitlines())
            return [body for body in bodies if body["run"] == run]

        (post,) = until(posts)
        return post["state"], post["outcome"], post["decision"]


@pytest.fixture(scope="session")
def listener(site):
    made = Listener(site)
    try:
        made.start()
        yield made
    finally:
        made.stop()


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    with chdir(tmp_path_factory.mktemp("scratch")):
        build_template(folder)
    return folder


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, template, site, listener):
    """The tests of one file share a registry, and with it the runs that they build on."""
    return Workspace(tmp_path_factory.mktemp("workspace"), template, site, listener.name)
