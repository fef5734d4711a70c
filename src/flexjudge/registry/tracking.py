"""The connection to MLflow: a server where MLFLOW_TRACKING_URI is set, otherwise a SQLite file."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from flexjudge.errors import ServiceError
from flexjudge.registry.relocation import ARTIFACTS, relocate
from flexjudge.store.workspace import Workspace, locked

EXPERIMENT = "flexjudge"
TAG = "flexjudge."
_SQLITE = "sqlite:///"

# MLflow's own defaults retry a dead server for about four minutes.
_PATIENCE = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


class Tracking:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, store = workspace, workspace.store
        for name, value in _PATIENCE.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self.uri = workspace.mlflow_uri or _SQLITE + quote(str(workspace.home / "mlflow.db"))
        self.is_server = self.uri.startswith(("http://", "https://"))
        # Without a server, MLflow would put artifacts under whichever folder the command ran in.
        self.artifacts = None if self.is_server else store.uri(ARTIFACTS)
        writable = not self.is_server and os.access(workspace.home, os.W_OK)
        # Two processes that both find a new database would both create its tables.
        with self._errors(), locked(workspace.home / "mlflow.lock") if writable else nullcontext():
            self._client = MlflowClient(self.uri, registry_uri=self.uri)
            self._client.search_registered_models(max_results=1)
            if writable and self.uri.startswith(_SQLITE):
                database = Path(unquote(self.uri.removeprefix(_SQLITE)))
                if os.access(database, os.W_OK):
                    relocate(database, store, EXPERIMENT)

    @contextmanager
    def client(self) -> Iterator[Any]:
        with self._errors():
            yield self._client

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from mlflow.exceptions import MlflowException

        try:
            yield
        except MlflowException as error:
            raise ServiceError(f"MLflow at {self.uri} failed: {error.message}") from None


@contextmanager
def unless(*codes: str) -> Iterator[None]:
    """Ignore these MLflow errors alone. Any other must never be taken for "there is none"."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise
