"""Data is fetched from the service that DVC pushes it to."""

import hashlib
import logging
from pathlib import Path

import pytest

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.store.dvc import Pins, fetch, read_pins
from flexjudge.store.workspace import store_at
from tests.support.commands import shell
from tests.support.endpoint import http_server
from tests.support.services import AZURE_ACCOUNT, AZURE_KEY, free_port, needs_services

DATA = b"question,label\n"
MD5 = hashlib.md5(DATA).hexdigest()
KEY = f"files/md5/{MD5[:2]}/{MD5[2:]}"


def pinned(url, **options):
    """As a pod gets them, from a commit with this remote."""
    lines = "".join(f"    {name} = {value}\n" for name, value in {"url": url, "verify": "true", **options}.items())
    Path(".dvc").mkdir()
    Path(".dvc/config").write_text(f"""[core]\n    remote = data\n['remote "data"']\n{lines}""")
    Path("items.csv.dvc").write_text(f"outs:\n- md5: {MD5}\n  path: items.csv\n")
    shell("git", "init", "--quiet")
    shell("git", "add", ".")
    shell("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "-m", "Data")
    return Pins.model_validate_json(read_pins("HEAD")[0].covering(["items.csv"]).model_dump_json())


def fetched(pins):
    fetch(pins, Path("pod"))
    return Path("pod/items.csv").read_bytes()


def test_the_remotes_own_endpoint_and_region_count_before_the_stores(monkeypatch):
    seen = {}

    def respond(handler, _):
        seen[handler.path] = handler.headers["Authorization"]
        return 200, DATA if handler.command == "GET" else b""

    for name in ("AWS_ENDPOINT_URL", "MLFLOW_S3_ENDPOINT_URL"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    with http_server(respond) as url:
        assert fetched(pinned("s3://data/dvc", endpointurl=url, region="eu-north-1")) == DATA
    assert "/eu-north-1/" in seen[f"/data/dvc/{KEY}"]


def test_a_remote_on_gcs_is_fetched(gcs):
    store_at("gs://judges/dvc").write(KEY, DATA)
    assert fetched(pinned("gs://judges/dvc")) == DATA


@needs_services
def test_a_remote_on_azure_is_fetched_from_its_own_account(azure, azure_server, monkeypatch):
    store_at("az://judges/dvc").write(KEY, DATA)
    monkeypatch.delenv("AZURE_STORAGE_CONNECTION_STRING")
    for name, value in {"ACCOUNT_NAME": "thestores", "ACCESS_KEY": AZURE_KEY, "ENDPOINT": azure_server}.items():
        monkeypatch.setenv(f"AZURE_STORAGE_{name}", value)
    assert fetched(pinned("azure://judges/dvc", account_name=AZURE_ACCOUNT)) == DATA


def test_an_option_that_a_run_does_not_use_is_named_and_its_value_goes_nowhere(monkeypatch, caplog):
    monkeypatch.setattr(progress.log, "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, progress.log.name):
        pins = pinned("s3://data/dvc", profile="hunter2", secret_access_key="hunter2", jobs="4")
    assert "does not use the DVC remote's profile, secret_access_key." in caplog.text and "hunter2" not in caplog.text
    # These are KFP's cache key, so a remote with no endpoint of its own keeps the one that it had.
    assert pins.model_dump() == {"remote": "s3://data/dvc", "files": {"items.csv": MD5}}


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("ssh://host/dvc", {}, "no default DVC remote on S3, GCS or Azure"),
        ("s3://data/dvc", {"version_aware": "true"}, "does not keep data by hash"),
        ("s3://data/dvc", {"endpointurl": "http://me:hunter2@127.0.0.1"}, "holds credentials"),
    ],
)
def test_a_remote_that_a_pod_cannot_follow_is_refused(url, options, cause):
    with pytest.raises(InputError, match=cause):
        pinned(url, **options)
