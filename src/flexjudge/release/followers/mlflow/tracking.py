"""The connection to MLflow: a server where MLFLOW_TRACKING_URI is set, otherwise a SQLite file."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from flexjudge.errors import InputError, ServiceError
from flexjudge.release.followers.mlflow.relocation import ARTIFACTS, relocate
from flexjudge.store.workspace import Workspace, locked

EXPERIMENT = "flexjudge"
TAG = "flexjudge."
_SQLITE = "sqlite:///"

# A scheme without its variant, as in postgresql+psycopg2 or databricks-uc. Databricks' needs nothing after it.
_KIND = re.compile(r"\w+(?=([+-]\w+)*:)|databricks(?=(-uc)?$)")
_SERVERS = ("http", "https")
_DIRECT = ("", "file", "sqlite", "postgresql", "mysql", "mssql")
_MANAGED = {"databricks": "Databricks", "uc": "Unity Catalog", "arn": "SageMaker", "azureml": "Azure ML"}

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
    """Any other is a database that MLflow's client opens itself, or is refused."""
    require_supported(uri)
    return _kind_of(uri) in _SERVERS


def require_supported(uri: str | None) -> None:
    kind = _kind_of(uri)
    if kind not in (*_SERVERS, *_DIRECT):
        what = f"the MLflow of {_MANAGED[kind]}" if kind in _MANAGED else f"an MLflow at {kind}:"
        raise InputError(
            f"MLFLOW_TRACKING_URI names {what}, which flexjudge does not support. "
            "Set it to the http(s):// address of an open-source MLflow server, or unset it for a SQLite file."
        )


def _kind_of(uri: str | None) -> str:
    named = _KIND.match(uri or "")
    return named[0].lower() if named else ""


class Tracking:
    def __init__(self, workspace: Workspace) -> None:
        self.is_server = is_server(workspace.mlflow_uri)
        self.workspace, store = workspace, workspace.store
        for name, value in _PATIENCE.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        self.uri = workspace.mlflow_uri or _SQLITE + quote(str(workspace.home / "mlflow.db"))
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
