"""Stores on GCS and Azure: their addresses, their credentials, and services that fail."""

import base64
import os
import ssl
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from flexjudge.errors import InputError, RefusedError, ServiceError, masked
from flexjudge.params.serving import ServingParams
from flexjudge.release.followers.kserve.resources import inference_service, store_root
from flexjudge.store import read
from flexjudge.store.addresses import azure_settings
from flexjudge.store.workspace import store_at
from tests.support.authority import certificates_for
from tests.support.here import here
from tests.support.services import AZURE_ACCOUNT, AZURE_KEY, azure_connection, free_port, needs_services

CONNECTION = "AZURE_STORAGE_CONNECTION_STRING"


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("gcs://bucket/x", "must be a folder or s3://BUCKET/PREFIX, gs://"),
        ("az://", "must be a folder or"),
        ("gs://me:hunter2@bucket/x", "no credentials in it"),
        ("az://container/x?sv=1&sig=hunter2", "no credentials in it"),
        ("az://container/x", "Set AZURE_STORAGE_ACCOUNT_NAME or"),
        ("https://acme.blob.core.windows.net/c/x?sig=hunter2", "=az://c/x and AZURE_STORAGE_ACCOUNT_NAME=acme"),
    ],
)
def test_an_address_that_cannot_be_used_is_refused_before_any_request(address, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        store_at(address)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("connection", "settings"),
    [
        (
            "DefaultEndpointsProtocol=https;AccountName=acme;AccountKey=a2V5==;EndpointSuffix=core.chinacloudapi.cn",
            {"account_name": "acme", "account_key": "a2V5==", "endpoint": "https://acme.blob.core.chinacloudapi.cn"},
        ),
        (
            "BlobEndpoint=https://acme.blob.core.windows.net/; SharedAccessSignature=sv=1&sig=a%3D;\n",
            {"account_name": "acme", "sas_key": "sv=1&sig=a%3D", "endpoint": "https://acme.blob.core.windows.net"},
        ),
        ("UseDevelopmentStorage=true", {"account_name": "devstoreaccount1", "use_emulator": "true"}),
    ],
)
def test_a_connection_string_is_read_as_azure_writes_it(monkeypatch, connection, settings):
    monkeypatch.setenv(CONNECTION, connection)
    assert azure_settings() == settings
    assert azure_settings("other") == {"account_name": "other"}


def test_a_connection_string_that_a_shell_cut_short_is_refused(monkeypatch):
    monkeypatch.setenv(CONNECTION, "DefaultEndpointsProtocol=https")
    with pytest.raises(InputError, match="put it in quotes"):
        azure_settings()


@pytest.mark.parametrize(
    "name",
    [
        CONNECTION,
        "AZURE_STORAGE_ACCOUNT_KEY",
        "AZURE_STORAGE_KEY",
        "AZURE_STORAGE_SAS_KEY",
        "AZURE_CLIENT_SECRET",
        "GOOGLE_SERVICE_ACCOUNT_KEY",
        "GOOGLE_BEARER_TOKEN",
    ],
)
def test_a_clouds_secret_is_kept_out_of_messages(monkeypatch, name):
    monkeypatch.setenv(name, "hunter2hunter2")
    assert masked("It said hunter2hunter2.") == "It said ***."


@needs_services
@pytest.mark.parametrize("names", [("ACCOUNT_NAME", "ACCESS_KEY"), ("ACCOUNT", "KEY")])
def test_an_account_and_its_key_open_the_same_store_as_its_connection_string(azure, azure_server, monkeypatch, names):
    here().store.write("entry", b"first")
    monkeypatch.delenv(CONNECTION)
    for name, value in zip((*names, "ENDPOINT"), (AZURE_ACCOUNT, AZURE_KEY, azure_server), strict=True):
        monkeypatch.setenv(f"AZURE_STORAGE_{name}", value)
    assert read(here().store, "entry") == b"first"


@needs_services
def test_a_wrong_key_container_or_endpoint_is_named_and_not_taken_for_an_empty_store(azure, azure_server, monkeypatch):
    wrong = base64.b64encode(b"hunter2hunter2").decode()
    for connection, address, kind, cause in (
        (azure_connection(azure_server, wrong), "az://judges/x", ServiceError, "failed: .*403"),
        (azure_connection(azure_server, "hunter2!"), "az://judges/x", InputError, "cannot use its credentials"),
        (azure_connection(azure_server), "az://absent/x", ServiceError, "failed: .*ContainerNotFound"),
        (azure_connection(f"http://me:hunter2@127.0.0.1:{free_port()}"), "az://judges/x", ServiceError, ".*refused"),
    ):
        monkeypatch.setenv(CONNECTION, connection)
        with pytest.raises(kind, match=f"^The Azure store {address} {cause}") as failure:
            store_at(address)
        assert not any(secret in str(failure.value) for secret in (wrong, AZURE_KEY, "hunter2", "\n"))


def test_a_missing_bucket_on_gcs_is_never_taken_for_an_empty_store(gcs):
    with pytest.raises(ServiceError, match=r"The GCS store gs://absent failed: .*NoSuchBucket"):
        store_at("gs://absent")


def test_a_private_authority_is_trusted_only_from_ssl_cert_file(request, monkeypatch):
    for name, text in zip(("ca.crt", "server.pem"), certificates_for("127.0.0.1"), strict=True):
        Path(name).write_text(text)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")

    def accept_with_tls(server):
        connection, address = server.socket.accept()
        return context.wrap_socket(connection, server_side=True), address

    monkeypatch.setattr(ThreadingHTTPServer, "get_request", accept_with_tls)
    request.getfixturevalue("gcs")
    monkeypatch.setenv("GOOGLE_BASE_URL", os.environ["GOOGLE_BASE_URL"].replace("http:", "https:"))
    with pytest.raises(ServiceError, match="certificate"):
        store_at("gs://judges")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.crt")
    assert store_at("gs://judges").create("entry", b"first")


def test_a_create_whose_answer_was_lost_still_wins(gcs):
    gcs.loses_answer_for = "store/entry"
    store = here().store
    assert store.create("entry", b"same") and gcs.loses_answer_for is None and not store.create("entry", b"same")


def test_a_service_that_ignores_the_condition_is_refused_before_it_can_overwrite(gcs):
    gcs.is_conditional, store = False, here().store
    store.write("entry", b"first")
    with pytest.raises(RefusedError, match="ignores x-goog-if-generation-match"):
        store.create("entry", b"second")
    assert read(store, "entry") == b"first"


def test_a_folder_that_a_console_made_is_no_object(gcs):
    gcs.objects |= {"store/top/": (b"", {}), "store/top/inner/": (b"", {}), "store/top/inner/a": (b"x", {})}
    assert (here().store.names("top"), here().store.sizes("top")) == (["inner"], {"inner/a": 1})


@pytest.mark.parametrize(
    ("address", "fetched", "more"),
    [
        ("gs://judges/store", "gs://judges/store", {}),
        (
            "az://judges/store",
            "https://acme.blob.core.windows.net/judges/store",
            {"AZURE_STORAGE_ACCOUNT_NAME": "acme"},
        ),
    ],
)
def test_kserve_gets_an_address_that_it_can_fetch_and_a_recorder_the_stores_own(monkeypatch, address, fetched, more):
    monkeypatch.setenv(CONNECTION, "AccountName=acme;AccountKey=hunter2")
    params = ServingParams(store_uri=address, record=1)
    service = inference_service(params, 1, "ab", f"{store_root(params, here().store)}/checkpoints/ab", None, "judge")
    model = service["spec"]["predictor"]["model"]
    assert model["storageUri"] == f"{fetched}/checkpoints/ab" and "hunter2" not in str(service)
    told = {variable["name"]: variable["value"] for variable in model["env"]}
    assert told.items() >= {"FLEXJUDGE_STORE": address, **more}.items()
