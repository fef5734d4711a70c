"""Show a version's lineage in MLflow's own pages: params, metrics, dataset inputs and artifacts."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from flexjudge import progress
from flexjudge.errors import ServiceError
from flexjudge.records.base import flattened
from flexjudge.records.decision import Decision
from flexjudge.records.evidence import Evidence
from flexjudge.records.lineage import DataSet, Lineage
from flexjudge.release.followers.mlflow.relocation import ARTIFACTS
from flexjudge.release.followers.mlflow.tracking import EXPERIMENT, TAG, Tracking, unless
from flexjudge.store import read
from flexjudge.store.bundles import Bundle, files_in, manifest_of
from flexjudge.store.workspace import Workspace

_LONGEST_PARAM = 6000


def open_run(tracking: Tracking, key: str) -> str:
    """The run with this key, started if there is none, so that a repeated command adds no second run."""
    with tracking.client() as client:
        if client.get_experiment_by_name(EXPERIMENT) is None:
            with unless("RESOURCE_ALREADY_EXISTS"):
                client.create_experiment(EXPERIMENT, tracking.artifacts)
        experiment = client.get_experiment_by_name(EXPERIMENT).experiment_id
        runs = client.search_runs([experiment], f"tags.`{TAG}key` = '{key}'", max_results=1)
        tags = {f"{TAG}key": key, f"{TAG}kfp_run": tracking.workspace.kfp_run or ""}
        return str((runs[0] if runs else client.create_run(experiment, tags=tags)).info.run_id)


@contextmanager
def streaming_loss(workspace: Workspace, key: str) -> Iterator[Callable[[int, float], None]]:
    """Yields a function that logs a step's loss. An outage of MLflow does not end hours of training."""
    tracking = Tracking(workspace)
    run_id, reachable = open_run(tracking, key), True

    def send(method: str, *arguments: Any, **options: Any) -> None:
        nonlocal reachable
        try:
            if reachable:
                with tracking.client() as client:
                    getattr(client, method)(run_id, *arguments, **options)
        except ServiceError as error:
            reachable = False
            progress.note(f"{error} The rest of the loss is logged at registration.")

    send("update_run", status="RUNNING")
    try:
        yield lambda step, loss: send("log_metric", "train/loss", loss, step=step)
    except BaseException:
        send("set_terminated", "FAILED")
        raise
    send("set_terminated")


def log_lineage(tracking: Tracking, name: str, lineage: Lineage) -> str:
    """Returns the run's id."""
    from mlflow.entities import Metric, Param, RunTag

    train, now = lineage.train, int(time.time() * 1000)
    # An import of trained tensors is no part of the run that trained them.
    streamed_to = train and not lineage.imported and train.run_key
    run_id = open_run(tracking, streamed_to or f"{name}/{lineage.weights}")
    where = train.environment if train else lineage.environment
    models = {"base": train and train.base, "teacher": lineage.teacher, "imported": lineage.imported}
    tags = {
        "mlflow.source.git.commit": where.git_commit or lineage.environment.git_commit,
        f"{TAG}weights": lineage.weights,
        f"{TAG}kfp_run": lineage.kfp_run,
        **dict(flattened({role: model.model_dump() for role, model in models.items() if model}, TAG)),
        **dict(flattened(where.model_dump(), TAG)),
    }
    metrics = [Metric("train/loss", loss, now, step) for step, loss in enumerate(train.losses if train else (), 1)]
    params = [Param(key, str(value)[:_LONGEST_PARAM]) for key, value in flattened(lineage.params)]
    with tracking.client() as client:
        streamed = {metric.step for metric in client.get_metric_history(run_id, "train/loss")}
        # MLflow's params cannot change. The lineage file is the record, and these only show it.
        logged = client.get_run(run_id).data.params
        client.log_batch(
            run_id,
            metrics=[metric for metric in metrics if metric.step not in streamed],
            params=[param for param in params if param.key not in logged],
            tags=[RunTag(key, str(value)) for key, value in tags.items() if value is not None],
        )
        client.log_inputs(run_id, [_input(data, "training") for data in lineage.data_sets])
    return run_id


def name_run(tracking: Tracking, run_id: str, name: str) -> None:
    with tracking.client() as client:
        client.update_run(run_id, name=name)
        client.set_terminated(run_id)


def log_decision(tracking: Tracking, run_id: str, decision: Decision, evidence: Evidence) -> None:
    from mlflow.entities import Metric, RunTag

    now = int(time.time() * 1000)
    with tracking.client() as client:
        client.log_batch(run_id, metrics=[Metric(name, value, now, 0) for name, value in decision.metrics.items()])
        client.log_inputs(run_id, [_input(facts.data, "evaluation") for facts in (*evidence.suites, *evidence.pools)])
        client.log_batch(
            run_id,
            tags=[
                RunTag(f"{TAG}outcome", decision.decision),
                RunTag(f"{TAG}gated_in", tracking.workspace.kfp_run or ""),
            ],
        )


def close_runs(workspace: Workspace, kfp_run: str) -> None:
    """End the runs that a pipeline left open."""
    with Tracking(workspace).client() as client:
        if (experiment := client.get_experiment_by_name(EXPERIMENT)) is None:
            return
        for run in client.search_runs([experiment.experiment_id], f"tags.`{TAG}kfp_run` = '{kfp_run}'"):
            if run.info.status == "RUNNING":
                client.set_terminated(run.info.run_id, "KILLED")


def log_files(tracking: Tracking, run_id: str, bundle: Bundle) -> None:
    """Copy a bundle's files to where MLflow's pages can show them."""
    names = bundle.manifest().files
    with tracking.client() as client:
        present = {Path(found.path).name for found in client.list_artifacts(run_id, _folder(bundle))}
        if names.keys() - present or copy_problems(tracking, run_id, bundle):
            folder = bundle.folder()
            for name in names:
                client.log_artifact(run_id, str(folder / name), _folder(bundle))


def replace_copies(tracking: Tracking, files: dict[Bundle, list[str]]) -> None:
    """Overwrite every run's copies of these files with what the store has now. A deleted run keeps its artifacts."""
    from mlflow.entities import ViewType

    by_folder = {_folder(bundle): bundle for bundle in files}
    with tracking.client() as client, tempfile.TemporaryDirectory() as scratch:
        experiment, token = client.get_experiment_by_name(EXPERIMENT), None
        while experiment and files:
            page = client.search_runs([experiment.experiment_id], run_view_type=ViewType.ALL, page_token=token)
            for run_id, kind in product((run.info.run_id for run in page), {bundle.kind for bundle in files}):
                for folder in by_folder.keys() & {found.path for found in client.list_artifacts(run_id, kind)}:
                    bundle = by_folder[folder]
                    for name in files[bundle]:
                        Path(scratch, name).write_bytes(read(bundle.store, bundle.key_of(name)))
                        client.log_artifact(run_id, str(Path(scratch, name)), folder)
            if not (token := page.token):
                return


def copy_problems(tracking: Tracking, run_id: str, bundle: Bundle) -> list[str]:
    """Name each of MLflow's copies that is missing or differs from the bundle."""
    with _copies(tracking, run_id, _folder(bundle)) as (place, folder):
        found = manifest_of(files_in(folder)).files
    wrong = [name for name, digest in bundle.digests().items() if found.get(name) != digest]
    return [f"{place}/{name} {'has changed' if name in found else 'is missing'}." for name in wrong]


@contextmanager
def _copies(tracking: Tracking, run_id: str, name: str) -> Iterator[tuple[str, Path]]:
    """Where a folder of a run's artifacts is kept, and where it can be read."""
    key = f"{ARTIFACTS}/{run_id}/artifacts/{name}"
    # In a read-only copy of a workspace, MLflow still names the original.
    if (own := tracking.workspace.store.path(key)) and own.is_dir():
        yield tracking.workspace.store.uri(key), own
        return
    with tracking.client() as client, tempfile.TemporaryDirectory() as scratch:
        if client.list_artifacts(run_id, name):
            client.download_artifacts(run_id, name, scratch)
        yield f"{client.get_run(run_id).info.artifact_uri}/{name}", Path(scratch, name)


def _folder(bundle: Bundle) -> str:
    return f"{bundle.kind}/{bundle.digest[:12]}"


def _input(data: DataSet, context: str) -> Any:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    # MLflow's digest field is too short for a SHA-256, so the whole one is in the profile.
    digest = (data.content or data.sha256 or "")[:32]
    dataset = Dataset(data.name, digest, "local", json.dumps({"uri": data.source}), profile=data.model_dump_json())
    return DatasetInput(dataset, [InputTag("mlflow.data.context", context)])
