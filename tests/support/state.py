"""Things that happen to a workspace."""

import os
import shutil
from pathlib import Path

from tests.support.here import here


def lose_mlflow(empty_database):
    """MLflow keeps its connections by address, so a new database within one test needs a new name."""
    (here().home / "mlflow.db").unlink(missing_ok=True)
    name = here().home / f"mlflow-{len(list(here().home.glob('mlflow-*.db')))}.db"
    shutil.copy(empty_database, name)
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{name}"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
