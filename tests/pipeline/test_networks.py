"""KFP and Kubernetes behind a private certificate authority, or a proxy."""

import json
import socket
import ssl
from base64 import b64encode
from http.server import ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from flexjudge.errors import ServiceError
from flexjudge.params.cluster import ClusterParams
from flexjudge.pipeline.kfp.remote import Server
from flexjudge.release.followers.kserve.cluster import Cluster, use_proxy
from tests.support.authority import certificates_for
from tests.support.endpoint import http_server
from tests.support.here import here
from tests.support.kfp import kubeflow_running


@pytest.fixture(autouse=True)
def only_this_machine(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    resolve = socket.getaddrinfo

    def getaddrinfo(host, *others, **options):
        assert host == "127.0.0.1", f"{host} was called without the proxy"
        return resolve(host, *others, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


def test_kfp_is_trusted_only_with_its_authority_in_ssl_cert_file(monkeypatch):
    for name, text in zip(("ca.crt", "server.pem"), certificates_for("127.0.0.1"), strict=True):
        Path(name).write_text(text)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")

    def accept_with_tls(server):
        connection, address = server.socket.accept()
        return context.wrap_socket(connection, server_side=True), address

    monkeypatch.setattr(ThreadingHTTPServer, "get_request", accept_with_tls)
    with kubeflow_running(monkeypatch) as kubeflow:
        host = kubeflow.url.replace("http:", "https:")
        with pytest.raises(ServiceError, match="name the file of certificates in SSL_CERT_FILE"):
            Server(here(), host, ClusterParams())
        monkeypatch.setenv("SSL_CERT_FILE", "ca.crt")
        assert Server(here(), host, ClusterParams()).describe() == "reachable, and multi-user"


def test_kfp_and_kubernetes_are_reached_through_a_proxy_that_wants_a_password(monkeypatch):
    def proxy(handler, body):
        if handler.headers["Proxy-Authorization"] != f"Basic {b64encode(b'me:p@ss').decode()}":
            return 407, {}
        return kubeflow.respond(handler, body) if "//kfp.test/" in handler.path else (200, {"asked": handler.path})

    config = {
        "clusters": [{"name": "test", "cluster": {"server": "http://kubernetes.test"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "current-context": "test",
    }
    Path("kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    with kubeflow_running(monkeypatch) as kubeflow, http_server(proxy) as url:
        monkeypatch.setenv("HTTP_PROXY", url.replace("//", "//me:p%40ss@"))
        assert Server(here(), "http://kfp.test", ClusterParams()).describe() == "reachable, and multi-user"
        assert Cluster(None).get("/version") == {"asked": "http://kubernetes.test/version"}


@pytest.mark.parametrize(
    ("host", "proxy"),
    [
        ("https://kfp.test", "http://proxy.test:3128"),
        ("http://kfp.test", None),
        ("https://kfp.inner.test", None),
        ("https://10.1.2.3:6443", None),
        ("https://127.0.0.1:6443", None),
        ("https://localhost:8080", None),
        ("ml-pipeline.kubeflow.svc.cluster.local:8888", None),
    ],
)
def test_the_proxy_is_left_out_where_kubectl_leaves_it_out(monkeypatch, host, proxy):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", ".inner.test,10.0.0.0/8")
    settings = SimpleNamespace(host=host, proxy=None)
    use_proxy(settings)
    assert settings.proxy == proxy
