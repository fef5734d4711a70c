"""Acceptance tests on the cluster that the environment names: `make test-cluster`. See docs/cluster.md."""

import json
import os
import uuid
from base64 import b64encode
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

from tests.cluster.site import PATIENCE, Site, until
from tests.cluster.workspace import SERVICE, Workspace, build_template
from tests.support.authority import certificates_for

_NEEDED = ("KUBECONFIG", "MLFLOW_TRACKING_URI", "FLEXJUDGE_STORE", "FLEXJUDGE_TEST_NAMESPACE")

os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
# The tests write a default profile of their own.
os.environ.pop("FLEXJUDGE_PROFILE", None)


def pytest_configure():
    if lacking := [name for name in _NEEDED if not os.environ.get(name)]:
        raise pytest.UsageError(f"Set {lacking[0]}. These tests never guess which cluster to use: see docs/cluster.md.")


@pytest.fixture(scope="session")
def site():
    return Site.named_by_environment()


class Listener:
    """A pod that takes the webhook's posts, and a copy of the tasks' secret that names it."""

    def __init__(self, site, scheme):
        self._site, self.name = site, f"{SERVICE}-{uuid.uuid4().hex[:8]}"
        host = f"{self.name}.{site.namespace}.svc"
        self.url, self._has_tls = f"{scheme}://{host}:8080", scheme == "https"
        self.authority, self._certificate = certificates_for(host)

    def start(self):
        metadata = {"name": self.name, "labels": {SERVICE: self.name, "sidecar.istio.io/inject": "false"}}
        container = {
            "name": "main",
            "image": self._site.images["ops"],
            "command": ["python", "-c", Path(__file__).with_name("listener.py").read_text()],
            "args": ["/secret/server.pem" if self._has_tls else ""],
            "volumeMounts": [{"name": "secret", "mountPath": "/secret"}],
            "readinessProbe": {"tcpSocket": {"port": 8080}},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        restricted = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        keys = self._site.get("secret", "flexjudge").get("data", {})
        keys["FLEXJUDGE_WEBHOOK"] = b64encode(f"{self.url}/webhook".encode()).decode()
        keys["server.pem"] = b64encode(self._certificate.encode()).decode()
        volumes = [{"name": "secret", "secret": {"secretName": self.name}}]
        for kind, fields in {
            "Pod": {"spec": {"containers": [container], "volumes": volumes, "securityContext": restricted}},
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
            # The log also has the traceback of each handshake that a caller refused.
            lines = self._site.kubectl("logs", self.name).out.splitlines()
            bodies = (json.loads(line) for line in lines if line.startswith("{"))
            return [body for body in bodies if body["run"] == run]

        (post,) = until(posts)
        return post["state"], post["outcome"], post["decision"]


@contextmanager
def listening(site, scheme):
    made = Listener(site, scheme)
    try:
        made.start()
        yield made
    finally:
        made.stop()


@pytest.fixture(scope="session")
def listener(site):
    with listening(site, "http") as made:
        yield made


@pytest.fixture
def tls_listener(site):
    with listening(site, "https") as made:
        yield made


@pytest.fixture(scope="module")
def service(site):
    """Removes the InferenceService, whose name all files share."""
    yield
    site.kubectl("delete", "inferenceservice", SERVICE, "--ignore-not-found", namespace=site.serving_namespace)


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
