"""The connection to MLflow: a server where MLFLOW_TRACKING_URI is set, otherwise a SQLite file."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from flexjudge.errors import ServiceError
from flexjudge.release.followers.mlflow.relocation import ARTIFACTS, relocate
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
_FIRST_ANSWER_SECONDS = 5


class MlflowError(ServiceError):
    """MLflow could not be reached, or failed."""


def is_server(uri: str | None) -> bool:
    return (uri or "").startswith(("http://", "https://"))


class Tracking:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, store = workspace, workspace.store
        for name, value in _PATIENCE.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self.uri = workspace.mlflow_uri or _SQLITE + quote(str(workspace.home / "mlflow.db"))
        self.is_server = is_server(self.uri)
        # Without a server, MLflow would put artifacts under whichever folder the command ran in.
        self.artifacts = None if self.is_server else store.uri(ARTIFACTS)
        writable = not self.is_server and os.access(workspace.home, os.W_OK)
        # Two processes that both find a new database would both create its tables.
        with self._errors(), locked(workspace.home / "mlflow.lock") if writable else nullcontext():
            self._check_alive()
            self._client = MlflowClient(self.uri, registry_uri=self.uri)
            if not self.is_server:
                self._client.search_registered_models(max_results=1)
            if writable and self._database and os.access(self._database, os.W_OK):
                relocate(self._database, store, EXPERIMENT)

    @property
    def _database(self) -> Path | None:
        return Path(unquote(self.uri.removeprefix(_SQLITE))) if self.uri.startswith(_SQLITE) else None

    def _check_alive(self) -> None:
        """MLflow's own calls try again and again, and an outage must not hold up a rollback."""
        from mlflow.utils.credentials import get_default_host_creds
        from mlflow.utils.rest_utils import http_request, verify_rest_response

        if self.is_server:
            route = "/api/2.0/mlflow/registered-models/search"
            host, options = get_default_host_creds(self.uri), {"max_results": 1}
            answer = http_request(host, route, "GET", max_retries=0, timeout=_FIRST_ANSWER_SECONDS, params=options)
            verify_rest_response(answer, route)
        elif self._database and self._database.is_file():
            with closing(sqlite3.connect(self._database, timeout=60)) as connection:
                connection.execute("SELECT count(*) FROM sqlite_master").fetchone()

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
            raise MlflowError(f"MLflow at {self.uri} failed: {error.message.rstrip('.')}.") from None
        except sqlite3.OperationalError as error:
            raise MlflowError(f"MLflow at {self.uri} failed: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise MlflowError(
                f"MLflow's database {self._database} is damaged: {error}. "
                "Move it away, and run `flexjudge models --rebuild`."
            ) from None


@contextmanager
def unless(*codes: str) -> Iterator[None]:
    """Ignore these MLflow errors alone. Any other must never be taken for "there is none"."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise
