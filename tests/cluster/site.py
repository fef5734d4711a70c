"""The cluster under test, as kubectl shows it."""

import json
import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.commands import shell

PATIENCE = 3600
"""Seconds for one run, which may have to wait for a node and pull its images."""
ACCELERATOR = "nvidia.com/gpu"
ENDED = ("Succeeded", "Failed", "Error")

_POST = """
import sys, urllib.request as r
request = r.Request(sys.argv[1], sys.stdin.buffer.read(), {"Content-Type": "application/json"})
print(r.urlopen(request, timeout=60).read().decode())
"""


def until(look, every=5):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"nothing within {PATIENCE} s"
        time.sleep(every)
    return found


@dataclass(frozen=True)
class Site:
    namespace: str
    serving_namespace: str
    images: dict[str, str]

    @classmethod
    def named_by_environment(cls):
        images = json.loads(Path(os.environ["FLEXJUDGE_TEST_IMAGES"]).read_text())
        return cls(os.environ["FLEXJUDGE_TEST_NAMESPACE"], os.environ["FLEXJUDGE_TEST_SERVING_NAMESPACE"], images)

    def kubectl(self, *words, namespace=None, **options):
        return shell("kubectl", f"--namespace={namespace or self.namespace}", *words, **options)

    def get(self, *words, **options):
        return self.kubectl("get", *words, "--output=json", **options).json

    def create(self, resource):
        return self.kubectl("create", "--filename=-", "--output=json", input=json.dumps(resource)).json

    @contextmanager
    def having(self, resource, namespace):
        """An object that is there only for the while."""
        options = {"namespace": namespace, "input": json.dumps(resource)}
        self.kubectl("create", "--filename=-", **options)
        try:
            yield
        finally:
            self.kubectl("delete", "--filename=-", **options)

    def on_the_volume(self, *words, **options):
        return self.kubectl("exec", "--stdin", "deployment/flexjudge-cache", "--", *words, **{"input": "", **options})

    def post(self, url, body):
        """From inside the cluster."""
        return self.on_the_volume("python", "-c", _POST, url, input=json.dumps(body)).json

    def gpu_nodes(self):
        nodes = self.get("nodes")["items"]
        return {n["metadata"]["name"]: n for n in nodes if int(n["status"]["allocatable"].get(ACCELERATOR, 0))}

    def task_pods(self, run):
        """The pods that ran our code, oldest first. A task that KFP takes from its cache has none."""
        pods = self.get("pods", f"--selector=pipeline/runid={run},app.kubernetes.io/name=flexjudge-task")["items"]
        return sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def tasks(self, run):
        return [task_of(pod) for pod in self.task_pods(run)]

    def ended(self, *words):
        """The one workflow that the words select, once it has ended."""

        def look():
            found = self.get("workflows.argoproj.io", *words)
            return next((w for w in found.get("items", [found]) if w.get("status", {}).get("phase") in ENDED), None)

        return until(look)

    def log(self, pod):
        return self.kubectl("logs", pod["metadata"]["name"], "--container=main", code=None).out


def named(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def main_container(pod):
    return next(container for container in pod["spec"]["containers"] if container["name"] == "main")


def task_of(pod):
    words = main_container(pod)["args"]
    return words[words.index("--function_to_execute") + 1]
