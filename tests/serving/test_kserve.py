"""What a pod is told, between the ServingRuntime and the InferenceService."""

from ruamel.yaml import YAML

from flexjudge.params.serving import ServingParams
from flexjudge.server import address, run, served
from flexjudge.serving.kserve import inference_service, revision_of
from tests.support.commands import ROOT, cli


def service(registry_name):
    return inference_service(ServingParams(), 7, "ab" * 32, "s3://judges/checkpoint", None, registry_name)


def test_the_pods_command_serves_the_version_under_its_registry_name_with_no_token(monkeypatch):
    (container,) = YAML().load(ROOT / "manifests/base/runtime.yaml")["spec"]["containers"]
    calls = []
    on_loopback = address.bound("127.0.0.1", 0, callers_are_checked=False)
    monkeypatch.setattr(address, "bound", lambda *where, **how: calls.append((*where, how)) or on_loopback)
    monkeypatch.setattr(served, "find_served", lambda *what: calls.append(what))
    monkeypatch.setattr(run, "serve", lambda *_: None)
    # YAML would read this name as a number.
    cli(*container["command"][1:], *service("1e3")["spec"]["predictor"]["model"]["args"])
    assert calls == [("0.0.0.0", 8080, {"callers_are_checked": True}), ("/mnt/models", "1e3", "ab" * 32, 7)]


def test_other_arguments_are_another_revision():
    assert revision_of(service("one")) == revision_of(service("one")) != revision_of(service("two"))
