"""Start and follow runs on a Kubeflow Pipelines server."""

import io
import json
import math
import os
import socket
import ssl
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import kfp
from kfp_server_api import ApiException, Configuration
from urllib3.exceptions import HTTPError

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.params.cluster import ClusterParams
from flexjudge.pipeline import outcome
from flexjudge.pipeline.kfp.constants import with_constants
from flexjudge.pipeline.kfp.local import compiled
from flexjudge.pipeline.runs import ListedRun, RunOutcome
from flexjudge.records.base import Record
from flexjudge.records.decision import EXIT_CODES, Status
from flexjudge.records.files import file_digest
from flexjudge.release.followers.kserve.cluster import use_proxy
from flexjudge.store.workspace import Workspace

POLL_SECONDS = 15.0
# Following a run of hours outlasts a short outage of the server.
TOLERATED_FAILURES = 8
_ENDED = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")
_UNDER_WAY = ("PENDING", "RUNNING", "PAUSED", "CANCELING")
_NO_SERVICE = 'services "ml-pipeline" not found'


class Started(Record):
    id: str
    link: str
    state: str = "PENDING"
    version: int | None = None
    decision: str | None = None
    """Where the gate blocked the candidate."""
    wants_labels: bool = False
    failure: str | None = None
    exit_code: int = 0


class OverdueError(ServiceError):
    """The run had not ended when the time to wait for it was up."""


class _UnauthorizedError(ServiceError):
    pass


class _Client(kfp.Client):  # type: ignore[misc]
    def get_kfp_healthz(self) -> Any:
        """KFP's own tries five times with a traceback each, and then reports a refused token as a timeout."""
        return self._healthz_api.healthz_service_get_healthz()

    def _load_config(self, host: str | None, *others: Any) -> Any:
        """Where KFP's own finds no server, it goes on to call port 80 of this machine, with the token."""
        config = super()._load_config(host, *others)
        if not host and config.host == Configuration().host:
            cause = "A token needs its host" if config.api_key else "There is no kubeconfig"
            raise InputError(f"{cause}, so KFP's address is unknown. Set KF_PIPELINES_ENDPOINT, or give --host.")
        if not host and config.refresh_api_key_hook:
            _keep_host_on_refresh(config)
        # Left alone, it trusts only certifi's authorities. These are SSL_CERT_FILE's, or else the system's.
        config.ssl_ca_cert = config.ssl_ca_cert or ssl.get_default_verify_paths().cafile
        use_proxy(config)
        return config


def _keep_host_on_refresh(config: Any) -> None:
    """A kubeconfig's token is read again for each request, and that would drop the path to KFP from the host."""
    host, refresh = config.host, config.refresh_api_key_hook

    def refresh_token(_: Any) -> None:
        refresh(config)
        config.host, config.refresh_api_key_hook = host, refresh_token

    config.refresh_api_key_hook = refresh_token


class Server:
    """The host, namespace and credentials are found as KFP's own client finds them."""

    def __init__(self, workspace: Workspace, host: str | None, cluster: ClusterParams) -> None:
        self._workspace = workspace
        self._cluster, self._name = (
            cluster,
            host or os.environ.get("KF_PIPELINES_ENDPOINT") or "the cluster of the kubeconfig",
        )
        # KFP's client sets no timeout of its own.
        socket.setdefaulttimeout(30)
        credentials = None
        if os.environ.get("KF_PIPELINES_SA_TOKEN_PATH"):
            # Read again for each request, since a projected token is rotated.
            credentials = kfp.client.ServiceAccountTokenVolumeCredentials()
        with self._calling():
            token = os.environ.get("KF_PIPELINES_TOKEN", "").strip() or None
            self.client = _Client(host=host, namespace=cluster.namespace, existing_token=token, credentials=credentials)
            self.multi_user = self.client.get_kfp_healthz().multi_user
        # A standalone server refuses a namespace, and a multi-user one demands it.
        self._namespace = cluster.namespace if self.multi_user else None
        self.client._context_setting["namespace"] = self._namespace or ""

    def describe(self) -> str:
        with self._calling():
            self.client.list_experiments(page_size=1, namespace=self._namespace)
        return f"reachable, and {'multi-user' if self.multi_user else 'standalone'}"

    def submit(self, pipeline: str, arguments: dict[str, Any], promotes: bool) -> Started:
        with self._calling():
            name = f"{pipeline} {datetime.now(UTC):%Y-%m-%d %H:%M}"
            run = self.client.run_pipeline(job_name=name, **self._run_options(pipeline, arguments, promotes))
        return Started(id=run.run_id, link=self._link(f"runs/details/{run.run_id}"))

    def schedule(self, name: str, cron: str, arguments: dict[str, Any], promotes: bool) -> Started:
        """KFP cannot edit a recurring run, so the new one is made first and those of the same name are then removed."""
        with self._calling():
            options = self._run_options("retrain", arguments, promotes)
            listed = _pages(self.client.list_recurring_runs, "recurring_runs", experiment_id=options["experiment_id"])
            earlier = [run.recurring_run_id for run in listed if run.display_name == name]
            made = self.client.create_recurring_run(
                job_name=name, cron_expression=cron, max_concurrency=1, no_catchup=True, **options
            )
            for run_id in earlier:
                self.client.delete_recurring_run(run_id)
        link = self._link(f"recurringrun/details/{made.recurring_run_id}")
        return Started(id=made.recurring_run_id, link=link, state="UPDATED" if earlier else "CREATED")

    def wait(self, started: Started, seconds: float = math.inf) -> Started:
        return self._concluded(started, self._ended(started, time.monotonic() + seconds))

    def stop(self, started: Started) -> None:
        with self._calling():
            self.client.terminate_run(started.id)

    def runs(self, last: int) -> list[ListedRun]:
        """Those of the experiment that are under way, and the last that have ended."""
        with self._calling():
            named = _filter("display_name", "EQUALS", stringValue=self._cluster.experiment)
            experiments = self.client.list_experiments(namespace=self._namespace, filter=named).experiments
            if not experiments:
                return []
            query = {"experiment_id": experiments[0].experiment_id, "sort_by": "created_at desc"}

            def runs_in(states: tuple[str, ...]) -> Iterator[Any]:
                wanted = _filter("state", "IN", stringValues={"values": states})
                return _pages(self.client.list_runs, "runs", filter=wanted, **query)

            # A run that ends between the two requests is in both.
            found = {run.run_id: run for run in (*runs_in(_UNDER_WAY), *islice(runs_in(_ENDED), last))}
        return [self._listed(run) for run in found.values()]

    def _listed(self, run: Any) -> ListedRun:
        found = Started(id=run.run_id, link=self._link(f"runs/details/{run.run_id}"), state=run.state)
        if run.state in _ENDED:
            found = self._concluded(found, run)
        return ListedRun(
            id=found.id,
            name=run.display_name,
            where="cluster",
            started=run.created_at,
            outcome=_outcome_of(found),
            version=found.version,
            decision=found.decision,
            detail=found.failure,
            log=found.link,
        )

    def _concluded(self, started: Started, run: Any) -> Started:
        ending = outcome.ending_of(self._workspace, started.id, promotes=False)
        ended = started.model_copy(update={"state": _state_of(run), "version": ending.version})
        if ending.awaits:
            return ended.model_copy(update={"failure": ending.awaits, "exit_code": RefusedError.exit_code})
        if run.state == "SUCCEEDED":
            return ended
        decision = ending.block or _block_in(run)
        if decision:
            block = {"decision": decision, "wants_labels": ending.outcome == "unlabelled"}
            return ended.model_copy(update=block | {"exit_code": EXIT_CODES[decision]})
        return ended.model_copy(update={"failure": outcome.failure_of(self._workspace, started.id), "exit_code": 1})

    def _ended(self, started: Started, deadline: float) -> Any:
        failures, state = 0, None
        while True:
            try:
                with self._calling():
                    run = self.client.get_run(started.id)
            except ServiceError as error:
                failures += 1
                if failures > TOLERATED_FAILURES or (isinstance(error, _UnauthorizedError) and failures > 1):
                    raise ServiceError(f"{error} The run goes on: {started.link}") from None
            else:
                if run.state in _ENDED:
                    return run
                if time.monotonic() >= deadline:
                    raise OverdueError(f"The run has not ended: {started.link}")
                if run.state != state:
                    progress.note(f"the run is {(run.state or 'pending').lower()}")
                failures, state = 0, run.state
            time.sleep(POLL_SECONDS)

    def _run_options(self, pipeline: str, arguments: dict[str, Any], promotes: bool) -> dict[str, Any]:
        """Caching is never set for a whole run, since that would override the tasks that must not be cached."""
        with tempfile.TemporaryDirectory() as folder:
            package = Path(folder, f"{pipeline}.yaml")
            package.write_bytes(with_constants(compiled(pipeline).read_text(), self._cluster, arguments).encode())
            pipeline_id, version_id = self._uploaded(f"flexjudge-{pipeline}", package)
        experiment = self.client.create_experiment(self._cluster.experiment, namespace=self._namespace)
        return {
            "experiment_id": experiment.experiment_id,
            "pipeline_id": pipeline_id,
            "version_id": version_id,
            "params": arguments,
            "service_account": self._cluster.promoter_account if promotes else self._cluster.service_account,
        }

    def _uploaded(self, name: str, package: Path) -> tuple[str, str]:
        """The ids of the pipeline and of this version of it. Each is uploaded only if the server lacks it."""
        client, version = self.client, f"{name}-{file_digest(package)[:12]}"
        pipeline_id = client.get_pipeline_id(name, self._namespace)
        pipeline_id = pipeline_id or client.upload_pipeline(str(package), name, namespace=self._namespace).pipeline_id
        known = _pages(client.list_pipeline_versions, "pipeline_versions", pipeline_id=pipeline_id)
        found = next((known_version for known_version in known if known_version.display_name == version), None)
        found = found or client.upload_pipeline_version(str(package), version, pipeline_id)
        return pipeline_id, found.pipeline_version_id

    def _link(self, page: str) -> str:
        return f"{self.client._get_url_prefix().rstrip('/')}/#/{page}"

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
                yield
        except ApiException as error:
            if error.status in (401, 403):
                raise _UnauthorizedError(
                    f"KFP at {self._name} refused the credentials ({error.status}). "
                    "The token may have expired: renew KF_PIPELINES_TOKEN."
                ) from None
            cause = _cause_of(error)
            if cause == _NO_SERVICE:
                raise ServiceError(
                    f"The cluster of the kubeconfig has no KFP in the namespace {self._cluster.namespace}. "
                    "Set cluster.namespace to that of a standalone KFP, or else KF_PIPELINES_ENDPOINT."
                ) from None
            raise ServiceError(f"KFP at {self._name} failed ({error.status}): {json.dumps(cause)[:400]}") from None
        except (HTTPError, TimeoutError) as error:
            is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            advice = (
                " If its authority is a private one, name the file of certificates in SSL_CERT_FILE." * is_untrusted
            )
            raise ServiceError(f"KFP at {self._name} could not be reached: {error}{advice}") from None


def _cause_of(error: ApiException) -> str:
    """KFP and the Kubernetes API server in front of it both give a message in JSON. A gateway may send anything."""
    with suppress(ValueError, TypeError, KeyError):
        return str(json.loads(error.body)["message"])
    return str(error.body or error.reason)


def _state_of(run: Any) -> str:
    """KFP cancels a run by ending its time in Argo, which then reports it as failed."""
    last = [status.state for status in run.state_history or ()][-2:]
    return "CANCELED" if last == ["CANCELING", "FAILED"] else str(run.state)


def _outcome_of(run: Started) -> RunOutcome:
    if run.state in _UNDER_WAY:
        return "pending" if run.state == "PENDING" else "running"
    if run.decision:
        return "unlabelled" if run.wants_labels else "blocked"
    if run.state == "SUCCEEDED":
        return "unapproved" if run.exit_code else "succeeded"
    return "crashed" if run.state == "FAILED" else "stopped"


def _filter(key: str, operation: str, **value: Any) -> str:
    return json.dumps({"predicates": [{"key": key, "operation": operation, **value}]})


def _block_in(run: Any) -> Status | None:
    """For a machine that cannot read the store. A blocked run fails in a task that is named after the decision."""
    details = (run.run_details and run.run_details.task_details) or []
    failed = " ".join(task.display_name or "" for task in details if task.state == "FAILED")
    return next((status for status in EXIT_CODES if f"blocked-{status}" in failed), None)


def _pages(request: Callable[..., Any], field: str, **query: Any) -> Iterator[Any]:
    token = ""
    while True:
        page = request(page_token=token, page_size=100, **query)
        yield from getattr(page, field) or ()
        if not (token := page.next_page_token):
            return
