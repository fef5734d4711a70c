"""Show a version's lineage in MLflow's own pages: params, metrics, dataset inputs and artifacts."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flexjudge.records.base import digest_of
from flexjudge.records.decision import Decision
from flexjudge.records.lineage import DataSet, Lineage
from flexjudge.registry.tracking import unless
from flexjudge.registry.versions import TAG, Registry
from flexjudge.store.bundles import Bundle, files_in, manifest_of


def open_run(registry: Registry, key: str) -> str:
    """The run with this key, started if there is none, so that a repeated command adds no second run."""
    with registry.tracking.client() as client:
        if client.get_experiment_by_name(registry.name) is None:
            # Without a server, MLflow would put artifacts under whichever folder the command ran in.
            location = None if registry.tracking.is_server else registry.store.uri("mlflow")
            with unless("RESOURCE_ALREADY_EXISTS"):
                client.create_experiment(registry.name, location)
        experiment = client.get_experiment_by_name(registry.name).experiment_id
        runs = client.search_runs([experiment], f"tags.`{TAG}key` = '{key}'", max_results=1)
        return str((runs[0] if runs else client.create_run(experiment, tags={f"{TAG}key": key})).info.run_id)


def log_lineage(registry: Registry, lineage: Lineage) -> str:
    """Returns the run's id."""
    from mlflow.entities import Metric, Param, RunTag

    train, now = lineage.train, int(time.time() * 1000)
    run_id = open_run(registry, digest_of([train.weights, lineage.params]))
    tags = {
        "mlflow.source.git.commit": train.environment.git_commit,
        f"{TAG}weights": train.weights,
        f"{TAG}kfp_run": lineage.kfp_run,
        **dict(flattened(train.base.model_dump(), f"{TAG}base.")),
        **dict(flattened(lineage.distill.teacher.model_dump() if lineage.distill else {}, f"{TAG}teacher.")),
        **dict(flattened(train.environment.model_dump(), TAG)),
    }
    metrics = [Metric("train/loss", loss, now, step) for step, loss in enumerate(train.losses, 1)]
    params = [Param(key, str(value)) for key, value in flattened(lineage.params)]
    with registry.tracking.client() as client:
        logged = client.get_run(run_id).data.metrics
        client.log_batch(
            run_id,
            metrics=[] if "train/loss" in logged else metrics,
            params=params,
            tags=[RunTag(key, str(value)) for key, value in tags.items() if value is not None],
        )
        client.log_inputs(run_id, [_input(data, "training") for data in lineage.data_sets])
    return run_id


def log_decision(registry: Registry, run_id: str, decision: Decision, suites: list[DataSet]) -> None:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    with registry.tracking.client() as client:
        client.log_batch(run_id, metrics=[Metric(name, value, now, 0) for name, value in decision.metrics.items()])
        client.log_inputs(run_id, [_input(data, "evaluation") for data in suites])
        client.set_tag(run_id, f"{TAG}outcome", decision.decision)
        client.set_terminated(run_id)


def log_files(registry: Registry, run_id: str, bundle: Bundle, files: dict[str, Path]) -> None:
    """Copy a bundle's files to where MLflow's pages can show them."""
    with registry.tracking.client() as client:
        for path in files.values():
            client.log_artifact(run_id, str(path), _folder(bundle))


def copy_problems(registry: Registry, run_id: str, bundle: Bundle) -> list[str]:
    """Name each of MLflow's copies that is missing or differs from the bundle."""
    with registry.tracking.client() as client, tempfile.TemporaryDirectory() as scratch:
        place = f"{client.get_run(run_id).info.artifact_uri}/{_folder(bundle)}"
        if client.list_artifacts(run_id, _folder(bundle)):
            client.download_artifacts(run_id, _folder(bundle), scratch)
        found = manifest_of(files_in(Path(scratch, _folder(bundle)))).files
    wrong = [name for name, digest in bundle.manifest().files.items() if found.get(name) != digest]
    return [f"{place}/{name} {'has changed' if name in found else 'is missing'}." for name in wrong]


def _folder(bundle: Bundle) -> str:
    return f"{bundle.kind}/{bundle.digest[:12]}"


def flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _input(data: DataSet, context: str) -> Any:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    # MLflow's digest field is too short for a SHA-256, so the whole one is in the profile.
    digest = (data.content or data.sha256 or "")[:32]
    dataset = Dataset(data.name, digest, "local", json.dumps({"uri": data.source}), profile=data.model_dump_json())
    return DatasetInput(dataset, [InputTag("mlflow.data.context", context)])
