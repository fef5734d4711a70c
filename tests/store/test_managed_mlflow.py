"""A managed MLflow is refused at once, and never taken for a database on this machine."""

import pytest

from flexjudge.errors import InputError
from flexjudge.release.followers.mlflow.mirror import check_reachable, require_shared_store
from flexjudge.release.followers.mlflow.tracking import Tracking, is_server
from flexjudge.store.workspace import Workspace
from tests.support.commands import cli


@pytest.mark.parametrize(
    ("uri", "named"),
    [
        ("databricks", "Databricks"),
        ("databricks://team", "Databricks"),
        ("databricks-uc", "Databricks"),
        ("uc:http://127.0.0.1:8080", "Unity Catalog"),
        ("arn:aws:sagemaker:us-east-1:123456789012:mlflow-tracking-server/team", "SageMaker"),
        ("azureml://region.example/mlflow/v1.0/subscriptions/1", "Azure ML"),
        ("localhost:5000", "localhost:"),
    ],
)
def test_it_is_refused_by_name_before_anything_is_written(tmp_path, uri, named):
    workspace = Workspace.from_environment({"MLFLOW_TRACKING_URI": uri})
    for step in (Tracking, require_shared_store, lambda workspace: check_reachable(workspace, "judge")):
        with pytest.raises(InputError, match=f"{named}.* does not support"):
            step(workspace)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "variables"),
    [(["run"], {}), (["distill"], {"DVC_STAGE": "distill"}), (["checkout", ".", "work"], {})],
    ids=["run", "dvc repro", "Argo"],
)
def test_each_way_to_retrain_refuses_it_in_its_first_step(tmp_path, words, variables, monkeypatch):
    for name, value in {"MLFLOW_TRACKING_URI": "databricks", **variables}.items():
        monkeypatch.setenv(name, value)
    assert "Databricks" in cli(*words, code=2).err
    assert not any(tmp_path.iterdir())


def test_servers_and_databases_are_told_apart():
    assert all(map(is_server, ["http://mlflow:5000", "HTTPS://mlflow.example/team"]))
    direct = None, "sqlite:///databricks.db", "postgresql+psycopg2://host/db", "file:///mlruns", "databricks-runs"
    assert not any(map(is_server, direct))
