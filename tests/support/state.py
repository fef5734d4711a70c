"""Things that happen to a workspace."""

import hashlib
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow.mirror import Mirror
from flexjudge.store import read
from tests.support.endpoint import http_server
from tests.support.here import here


def mlflow_of(factory):
    return Mirror(Registry(here(), factory.name))


def lose_mlflow(empty_database):
    """MLflow keeps its connections by address, so a new database within one test needs a new name."""
    (here().home / "mlflow.db").unlink(missing_ok=True)
    name = here().home / f"mlflow-{len(list(here().home.glob('mlflow-*.db')))}.db"
    shutil.copy(empty_database, name)
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{name}"


@contextmanager
def mlflow_down():
    """As behind a gateway. Yields the requests that it gets."""
    asked = []

    def respond(handler, _):
        asked.append(handler.path)
        return 503, b"Service Unavailable"

    with http_server(respond) as url, mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=url):
        yield asked


def entry_in(key):
    return json.loads(read(here().store, key).splitlines()[0])


def write_entry(key, entry):
    """With its checksum done again, as anyone who can write to the store could."""
    line = json.dumps(entry).encode()
    here().store.write(key, b'%s\n{"sha256": "%s"}\n' % (line, hashlib.sha256(line).hexdigest().encode()))


def copies_of_weights():
    return sum(name.endswith(".safetensors") for name in here().store.sizes("checkpoints"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
