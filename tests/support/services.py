"""Real servers on loopback: S3 (seaweedfs), Azure Blob (Azurite), MLflow, and a Kubernetes API server with etcd."""

import base64
import hmac
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from email.utils import formatdate
from pathlib import Path

import psutil
import pytest

from tests.support.here import here

needs_services = pytest.mark.xdist_group("services")
"""Keeps the tests that need servers on one worker, so that each server starts once."""

AZURE_ACCOUNT, AZURE_KEY = "testaccount", base64.b64encode(b"a key for these tests").decode()


def free_port():
    """One that is also free 10,000 higher, where seaweedfs puts gRPC. Both lie below the ephemeral range."""
    while True:
        port = random.SystemRandom().randrange(11000, 21000)
        with suppress(OSError), socket.socket() as low, socket.socket() as high:
            low.bind(("127.0.0.1", port))
            high.bind(("127.0.0.1", port + 10000))
            return port


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; `make test-all` installs it")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(attempt, seconds=90):
    """Repeat until `attempt` neither raises nor gives a false value."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = attempt()
            assert result
            return result
        except Exception:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def running(words, folder, env=None):
    log_path = Path(folder, f"{Path(words[0]).name}.log").absolute()
    with log_path.open("w") as log:
        process = subprocess.Popen(
            [str(word) for word in words], cwd=folder, stdout=log, stderr=log, env=env, process_group=0
        )
    try:
        yield process
    except Exception as error:
        error.add_note(f"{log_path.name} ends with:\n{log_path.read_text(errors='replace')[-5000:]}")
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def answers(url):
    from urllib.request import urlopen

    with urlopen(url, timeout=5) as response:
        return response.status == 200


@contextmanager
def s3_running():
    """A start can fail, as when another process takes one of its eight ports first. The next one has new ports."""
    with ExitStack() as stack:
        yield eventually(lambda: stack.enter_context(_seaweedfs_running()), seconds=120)


@contextmanager
def _seaweedfs_running():
    import boto3

    # A short path, since it holds sockets.
    with tempfile.TemporaryDirectory(prefix="s3") as folder:
        keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List", "Tagging"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
        words = [
            program("weed"),
            f"-logdir={folder}",
            "server",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
        ]
        words += [f"-{name}.port={port}" for name, port in ports.items()]
        words += ["-master.telemetry=false", "-s3", "-s3.port.iceberg=0", "-s3.config=s3.json", "-volume.max=100"]
        words += ["-master.volumeSizeLimitMB=1024", f"-filer.localSocket={folder}/f", f"-s3.localSocket={folder}/s"]
        with running(words, folder, os.environ | {"TMPDIR": folder}):
            url = f"http://127.0.0.1:{ports['s3']}"
            eventually(lambda: socket.create_connection(("127.0.0.1", ports["s3"])).close() is None, seconds=40)
            client = boto3.client("s3", endpoint_url=url)
            eventually(lambda: client.create_bucket(Bucket="judges"), seconds=40)
            eventually(lambda: client.put_object(Bucket="judges", Key="ready", Body=b"ready"), seconds=40)
            yield url


@contextmanager
def azure_running():
    """Yields the endpoint of an account that has the container `judges`."""
    port, server = free_port(), Path(program("azurite-blob"))
    words = [server, "--blobHost=127.0.0.1", f"--blobPort={port}", "--inMemoryPersistence", "--disableTelemetry"]
    # The node beside it, since the machine's own may be too old.
    env = {"PATH": f"{server.parent}{os.pathsep}{os.defpath}", "AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    with tempfile.TemporaryDirectory() as folder, running([*words, "--silent"], folder, env):
        url = f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}"
        eventually(lambda: _create_container(url, "judges"))
        yield url


def _create_container(url, name):
    """obstore has no call for it, so the request is signed here, by Azure's Shared Key scheme."""
    from urllib.request import Request, urlopen

    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
    resource = f"/{AZURE_ACCOUNT}/{AZURE_ACCOUNT}/{name}"
    lines = ["PUT", *[""] * 11, *map(":".join, headers.items()), resource, "restype:container"]
    signature = base64.b64encode(hmac.digest(base64.b64decode(AZURE_KEY), "\n".join(lines).encode(), "sha256"))
    headers["Authorization"] = f"SharedKey {AZURE_ACCOUNT}:{signature.decode()}"
    with urlopen(Request(f"{url}/{name}?restype=container", headers=headers, method="PUT"), timeout=5) as response:
        return response.status == 201


def azure_connection(endpoint, key=AZURE_KEY):
    return f"DefaultEndpointsProtocol=http;AccountName={AZURE_ACCOUNT};AccountKey={key};BlobEndpoint={endpoint};"


@contextmanager
def mlflow_running(s3_url):
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        words = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
        words += [
            "--backend-store-uri=sqlite:///mlflow.db",
            "--default-artifact-root=s3://judges/mlflow",
            "--no-serve-artifacts",
        ]
        env = os.environ | {"AWS_ENDPOINT_URL": s3_url, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with running(words, folder, env):
            eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
            yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def s3_server():
    with s3_running() as url:
        yield url


@pytest.fixture(scope="session")
def mlflow_server(s3_server):
    with mlflow_running(s3_server) as url:
        yield url


@pytest.fixture
def s3(s3_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    monkeypatch.setenv("FLEXJUDGE_STORE", f"s3://judges/{uuid.uuid4().hex}")


@pytest.fixture(scope="session")
def azure_server():
    with azure_running() as url:
        yield url


@pytest.fixture
def azure(azure_server, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", azure_connection(azure_server))
    # Should the key be missed, no cloud's metadata service is asked.
    monkeypatch.setenv("AZURE_MSI_ENDPOINT", azure_server)
    monkeypatch.setenv("FLEXJUDGE_STORE", f"az://judges/{uuid.uuid4().hex}")


@pytest.fixture
def gcs(monkeypatch):
    """A stand-in, since Google ships no server."""
    from tests.support.gcs import gcs_running

    with gcs_running() as (url, bucket):
        monkeypatch.setenv("GOOGLE_BASE_URL", url)
        monkeypatch.setenv("GOOGLE_BEARER_TOKEN", bucket.token)
        # Should the token be missed, neither the developer's credentials nor a cloud's metadata service is asked.
        for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
            monkeypatch.setenv(name, url.removeprefix("http://"))
        monkeypatch.setenv("HOME", str(Path.cwd()))
        monkeypatch.setenv("FLEXJUDGE_STORE", "gs://judges/store")
        yield bucket


@pytest.fixture
def servers(s3, mlflow_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)


@pytest.fixture(scope="session")
def empty_database(build_once):
    def build(folder):
        from mlflow import MlflowClient

        uri = f"sqlite:///{folder}/mlflow.db"
        MlflowClient(uri, uri).search_registered_models()

    return build_once("database", build) / "mlflow.db"


@pytest.fixture
def embedded(empty_database):
    """The default SQLite file and folder. MLflow takes seconds to create its tables, so a copy of them is used."""
    shutil.copy(empty_database, here().home)


@pytest.fixture(params=["embedded", pytest.param("servers", marks=needs_services)])
def each_store(request):
    request.getfixturevalue(request.param)
    return request.param


@pytest.fixture(scope="session")
def api_server(shared_data, tmp_path_factory):
    """The path of a kubeconfig for an API server that has the KServe and KFP resource types, and no controllers."""
    from tests.support.commands import shell

    folder = tmp_path_factory.mktemp("kubernetes")
    etcd, peer, api = (f"127.0.0.1:{free_port()}" for _ in range(3))
    shell(program("openssl"), "genrsa", "-out", folder / "sa.key", "2048")
    (folder / "tokens.csv").write_text("test-token,admin,1,system:masters\n")
    kubeconfig = folder / "kubeconfig"
    cluster = {"server": f"https://{api}", "certificate-authority": str(folder / "certs/apiserver.crt")}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": "test-token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    kubeconfig.write_text(json.dumps(config))
    etcd_words = [
        program("etcd"),
        "--data-dir=etcd",
        f"--listen-client-urls=http://{etcd}",
        f"--advertise-client-urls=http://{etcd}",
    ]
    etcd_words += [
        f"--listen-peer-urls=http://{peer}",
        f"--initial-advertise-peer-urls=http://{peer}",
        f"--initial-cluster=default=http://{peer}",
    ]
    api_words = [
        program("kube-apiserver"),
        f"--etcd-servers=http://{etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
    ]
    api_words += [
        "--endpoint-reconciler-type=none",
        f"--secure-port={api.split(':')[1]}",
        "--cert-dir=certs",
        "--token-auth-file=tokens.csv",
    ]
    api_words += [
        "--authorization-mode=RBAC",
        "--service-account-key-file=sa.key",
        "--service-account-signing-key-file=sa.key",
    ]
    api_words += [
        f"--service-account-issuer=https://{api}",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--disable-admission-plugins=ServiceAccount",
    ]
    kubectl = program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={folder / 'cache'}"
    with running(etcd_words, folder), running(api_words, folder):
        eventually(lambda: shell(*kubectl, "get", "--raw=/readyz"))
        shell(*kubectl, "apply", "--server-side", "-f", shared_data / "crds")
        eventually(lambda: shell(*kubectl, "get", "inferenceservices,servingruntimes,pipelines,pipelineversions"))
        yield kubeconfig


@pytest.fixture
def kubectl(api_server, monkeypatch):
    from tests.support.commands import shell

    monkeypatch.setenv("KUBECONFIG", str(api_server))
    return lambda *words, **options: shell(
        "kubectl", f"--kubeconfig={api_server}", f"--cache-dir={api_server.parent / 'cache'}", *words, **options
    )


@pytest.fixture
def cluster(factory, kubectl, monkeypatch):
    """Has the factory's releases served on the API server, with a stand-in for KServe's controller."""
    from tests.support.kserve import controlling

    volume = {} if "FLEXJUDGE_STORE" in os.environ else {"store_uri": "pvc://models/store"}
    # Public, so that commands in other processes reach the stand-in too.
    factory.configure(serving={"namespace": "default", "name": factory.name, "timeout": 20, "public": True, **volume})
    with controlling(factory.name, monkeypatch) as controller:
        yield controller
