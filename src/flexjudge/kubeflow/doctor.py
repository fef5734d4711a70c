"""Check a cluster and its services before any GPU time is spent."""

import contextlib
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from flexjudge.errors import FlexjudgeError, InputError
from flexjudge.kubeflow.plan import Planner, all_workspace_paths
from flexjudge.params.load import load_policy
from flexjudge.params.profile import Params
from flexjudge.records.base import Record
from flexjudge.registry.versions import Registry
from flexjudge.serving.cluster import Cluster
from flexjudge.store.dvc import fetch, read_pins
from flexjudge.store.locations import open_store

_APPLY = "Apply an overlay: `kubectl apply --server-side -k manifests/overlays/NAME`."


class Finding(Record):
    check: str
    ok: bool
    detail: str
    mend: str | None = None


class Doctor:
    def __init__(self, params: Params, data_rev: str, reach_kfp: Callable[[], str]) -> None:
        self._params, self._data_rev, self._reach_kfp = params, data_rev, reach_kfp
        self._core = f"/api/v1/namespaces/{params.cluster.namespace}"

    def findings(self) -> Iterator[Finding]:
        checks: list[tuple[str, Callable[[], str], str]] = [
            ("KFP", self._reach_kfp, "Set --host or KF_PIPELINES_ENDPOINT, and KF_PIPELINES_TOKEN if it asks for one."),
            ("MLflow", self._mlflow, "Set MLFLOW_TRACKING_URI and FLEXJUDGE_STORE to what the pods use."),
            ("bucket", self._bucket, "Set FLEXJUDGE_STORE and the AWS variables, for an S3 that honors If-None-Match."),
            ("images", self._images, "Run `make images`, and pass --images images.json."),
            ("settings", self._settings, _APPLY),
            (
                "secret",
                self._secret,
                "Create it as docs/cluster.md shows. It may be empty where the account has an S3 role.",
            ),
            ("permissions", self._permissions, _APPLY),
            ("GPU nodes", self._gpus, "Add such a node, or change cluster.gpus, accelerator or node_selector."),
            ("data", self._data, "Mend the data, then `dvc add`, `dvc push` and `git commit`."),
        ]
        for name, check, mend in checks:
            try:
                yield Finding(check=name, ok=True, detail=check())
            except FlexjudgeError as error:
                yield Finding(check=name, ok=False, detail=str(error), mend=mend)

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._params.serving.context)

    def _get(self, kind: str, name: str) -> dict[str, Any]:
        if (found := self._cluster.get(f"{self._core}/{kind}/{name}")) is None:
            raise InputError(f"The namespace {self._params.cluster.namespace} has no {kind.removesuffix('s')} {name}.")
        return found

    def _mlflow(self) -> str:
        registry = Registry(self._params.registry.name)
        if not registry.tracking.is_server:
            raise InputError("MLFLOW_TRACKING_URI does not name a server.")
        return (
            f"the champion is v{champion}"
            if (champion := registry.log().version)
            else "reachable, with no champion yet"
        )

    def _bucket(self) -> str:
        store, key = open_store(), f"doctor/{uuid.uuid4().hex}"
        if store.path(key):
            raise InputError("FLEXJUDGE_STORE does not name a bucket.")
        created = store.create(key, b"first"), store.create(key, b"second")
        store.delete(key)
        if created != (True, False):
            raise InputError("It let a conditional write replace an object, so two promotions could both win.")
        return "writable, with conditional writes"

    def _images(self) -> str:
        if self._params.cluster.images is None:
            raise InputError("None are named.")
        return "pinned by digest"

    def _settings(self) -> str:
        self._get("persistentvolumeclaims", self._params.cluster.cache_volume)
        settings = self._get("configmaps", "flexjudge").get("data", {})
        if lacking := [key for key in ("MLFLOW_TRACKING_URI", "FLEXJUDGE_STORE") if not settings.get(key)]:
            raise InputError(f"The ConfigMap flexjudge lacks {lacking[0]}.")
        return f"pods use {settings['FLEXJUDGE_STORE']}, and have their cache volume"

    def _secret(self) -> str:
        keys = sorted(self._get("secrets", self._params.cluster.secret).get("data", {}))
        if ("AWS_ACCESS_KEY_ID" in keys) != ("AWS_SECRET_ACCESS_KEY" in keys):
            raise InputError("It has only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        return f"has {', '.join(keys) or 'no keys'}"

    def _permissions(self) -> str:
        cluster = self._params.cluster
        serving = {"namespace": self._params.serving.namespace or cluster.namespace, "group": "serving.kserve.io"}
        serving |= {"resource": "inferenceservices", "verb": "patch", "name": self._params.serving.name}
        results = {
            "namespace": cluster.namespace,
            "group": "argoproj.io",
            "resource": "workflowtaskresults",
            "verb": "create",
        }
        for account, promotes in ((cluster.service_account, False), (cluster.promoter_account, True)):
            self._get("serviceaccounts", account)
            if not self._may(account, results):
                raise InputError(f"{account} may not report its tasks' results to Argo.")
            if self._may(account, serving) != promotes:
                raise InputError(f"{account} {'may not' if promotes else 'may'} change the InferenceService.")
        return "only the promoter may change serving"

    def _may(self, account: str, action: dict[str, str]) -> bool:
        namespace = self._params.cluster.namespace
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
        spec = {"user": f"system:serviceaccount:{namespace}:{account}", "groups": groups, "resourceAttributes": action}
        return bool(
            self._cluster.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})["status"][
                "allowed"
            ]
        )

    def _gpus(self) -> str:
        cluster = self._params.cluster
        if not (needed := max(count for _, count in cluster.gpus)):
            return "the profile needs none"
        counts = [
            int(node.get("status", {}).get("allocatable", {}).get(cluster.accelerator, 0))
            for node in (self._cluster.get("/api/v1/nodes") or {})["items"]
            if cluster.node_selector.items() <= node["metadata"].get("labels", {}).items()
        ]
        if max(counts, default=0) < needed:
            raise InputError(
                f"A task needs {needed} of {cluster.accelerator} on one node, and the most is {max(counts, default=0)}."
            )
        return f"{sum(count >= needed for count in counts)} with {needed} or more of {cluster.accelerator}"

    def _data(self) -> str:
        """Fetch it as a pod would, and read all of it."""
        params = self._params
        paths = all_workspace_paths(params)
        policy = load_policy(params.gate.policy)
        with tempfile.TemporaryDirectory() as folder:
            if paths:
                fetch(read_pins(self._data_rev)[0].covering(paths), Path(folder))
            with contextlib.chdir(folder):
                Planner().retrain(params, policy)
        return f"the prompts and {len(params.evaluate.sources)} suites and probes can be read"
