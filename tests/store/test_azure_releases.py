"""The registry on Azurite, with the embedded MLflow, whose files go to the same container."""

import os
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from flexjudge.pipeline.doctor.services import bucket
from flexjudge.registry.versions import Registry
from flexjudge.store.bundles import sealed_digest
from tests.release.test_promotion import state
from tests.support import processes
from tests.support.commands import cli, read_lines
from tests.support.here import here
from tests.support.services import AZURE_ACCOUNT, needs_services
from tests.support.state import mlflow_of
from tests.support.traffic import answered, pair, record

pytestmark = [needs_services, pytest.mark.usefixtures("azure", "embedded")]
ROUNDS = 3


def test_a_release_survives_kills_and_races_and_mlflow_and_kserve_can_fetch_it(factory, monkeypatch):
    from mlflow.artifacts import download_artifacts

    factory.champion()
    rivals = [factory.version(), factory.version()]
    for step in count():
        was_killed = processes.killed_before(step, "promote", "v2")
        if was_killed:
            cli("promote", "v2")
        assert state(factory) == "v2"
        cli("rollback")
        if not was_killed:
            break
    assert step >= 3

    start, results = processes.context.Barrier(len(rivals) + 1), processes.context.Queue()
    for rival in rivals:
        arguments = Path.cwd(), dict(os.environ), ("promote", rival), ROUNDS, start, results
        processes.context.Process(target=processes.racer, args=arguments, daemon=True).start()
    for _ in range(ROUNDS):
        start.wait(120)
        outcomes = sorted((results.get(timeout=120) for _ in rivals), key=lambda outcome: outcome[1])
        assert [code for _, code, _ in outcomes] == [0, 5] and state(factory) == outcomes[0][0], outcomes
        cli("rollback")

    registry = Registry(here(), factory.name)
    assert len(registry.log().entries) == 1 + 2 * (step + 1 + ROUNDS)
    assert cli("audit", "--json").json["notes"] == []
    weights = registry.find("v1").weights
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_of(factory).tracking.uri)
    folder = download_artifacts(f"models:/{factory.name}@champion", dst_path="mlflow")
    assert sealed_digest(Path(folder)) == weights
    root = here().store_location.replace("az://", f"https://{AZURE_ACCOUNT}.blob.core.windows.net/")
    assert f"{root}/checkpoints/{weights}" in cli("promote", "v1", "--manifest").out


def test_requests_are_kept_capped_written_out_and_erased():
    record((answered(pair(n, id=f"ticket-{n}")) for n in range(4)), record_requests=3)
    cli("erase", "ticket-3", "--reason=request 41")
    cli("traffic", "--out=traffic.jsonl")
    assert sorted(row["question"] for row in read_lines("traffic.jsonl")) == ["Question 1?", "Question 2?"]


def test_doctor_finds_the_container_writable():
    assert bucket(SimpleNamespace(workspace=here())) == "writable, with conditional writes"


def test_mlflow_keeps_lists_and_deletes_a_folder_of_files():
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    Path("in/inner").mkdir(parents=True)
    Path("in/a").write_text("one")
    Path("in/inner/b").write_text("three")
    files = get_artifact_repository(here().store.uri("run"))
    files.log_artifacts("in", "top")
    listed = [(found.path, found.is_dir, found.file_size) for found in files.list_artifacts("top")]
    assert listed == [("top/a", False, 3), ("top/inner", True, None)]
    assert Path(files.download_artifacts("top/inner/b", str(Path.cwd()))).read_text() == "three"
    files.delete_artifacts("top/inner")
    assert here().store.sizes("run") == {"top/a": 3}
    files.delete_artifacts("top/a")
    assert files.list_artifacts() == []
