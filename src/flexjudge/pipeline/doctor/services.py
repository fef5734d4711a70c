"""MLflow, the bucket and the data, as this machine reaches them."""

import contextlib
import tempfile
import uuid
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.params.load import load_policy
from flexjudge.pipeline.doctor.checks import Diagnostic, Site
from flexjudge.pipeline.plan import Planner, all_workspace_paths
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow.mirror import Mirror
from flexjudge.store.dvc import fetch, read_pins


def mlflow(site: Site) -> str:
    registry = Registry(site.workspace, site.params.registry.name)
    mirror = Mirror(registry)
    if not mirror.tracking.is_server:
        raise InputError("MLFLOW_TRACKING_URI does not name a server.")
    mirror.check_witness()
    champion = registry.log().version
    return f"the champion is v{champion}" if champion else "reachable, with no champion yet"


def bucket(site: Site) -> str:
    store, key = site.workspace.store, f"doctor/{uuid.uuid4().hex}"
    if store.path(key):
        raise InputError("FLEXJUDGE_STORE does not name a bucket.")
    created = store.create(key, b"first"), store.create(key, b"second")
    store.delete(key)
    if created != (True, False):
        raise InputError("It let a conditional write replace an object, so two promotions could both win.")
    return "writable, with conditional writes"


def data(site: Site) -> str:
    """Fetch it as a pod would, and read all of it."""
    params = site.params
    paths = all_workspace_paths(params)
    policy = load_policy(params.gate.policy)
    with tempfile.TemporaryDirectory() as folder:
        if paths:
            fetch(read_pins(site.data_rev)[0].covering(paths), Path(folder))
        with contextlib.chdir(folder):
            Planner(site.workspace).retrain(params, policy)
    return f"the prompts and {len(params.evaluate.sources)} suites and probes can be read"


CHECKS = (
    Diagnostic("MLflow", mlflow, "Set MLFLOW_TRACKING_URI and FLEXJUDGE_STORE to what the pods use."),
    Diagnostic("bucket", bucket, "Set FLEXJUDGE_STORE and its cloud's variables, as docs/stores.md shows."),
    Diagnostic("data", data, "Mend the data, then `dvc add`, `dvc push` and `git commit`."),
)
