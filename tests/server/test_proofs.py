"""With trusted keys, a pod that has only its download and its arguments starts only on what was released."""

import shutil
from pathlib import Path

import pytest

from flexjudge.params.serving import ServingParams
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.kserve.resources import inference_service
from flexjudge.server import run
from flexjudge.signing.proofs import Servable, prove
from flexjudge.store.bundles import MANIFEST_FILE, files_in, manifest_of
from tests.support.commands import cli
from tests.support.here import here
from tests.support.keys import Keyring
from tests.support.services import free_port


class Pod:
    def __init__(self, factory, monkeypatch):
        self.keys, self.served, self._name, self._monkeypatch = Keyring("ops"), [], factory.name, monkeypatch
        self._registry = Registry(here(), factory.name)
        monkeypatch.setattr(run, "serve", lambda find, *_: self.served.append(find().version))

    def download(self, version):
        shutil.rmtree("models", ignore_errors=True)
        shutil.copytree(self._registry.checkpoint(self._registry.find(version)).folder(), "models")

    def arguments(self, version, signer="ops"):
        found = self._registry.find(version)
        released = Servable(registry=self._name, version=found.number, weights=found.weights)
        proof = signer and prove(released, self.keys.key(signer))
        service = inference_service(
            ServingParams(), found.number, found.weights, "s3://b/c", None, self._name, proof=proof
        )
        return service["spec"]["predictor"]["model"]["args"]

    def start(self, arguments, code):
        with self._monkeypatch.context() as in_the_pod:
            self.keys.use(in_the_pod)
            in_the_pod.setenv("FLEXJUDGE_HOME", "empty")
            return cli("serve", "models", "--port", free_port(), *arguments, code=code).err


@pytest.fixture
def pod(factory, monkeypatch):
    factory.champion()
    return Pod(factory, monkeypatch)


def test_a_released_checkpoint_is_served_with_no_store_until_any_byte_of_it_changes(pod):
    pod.download("v1")
    arguments = pod.arguments("v1")
    pod.start(arguments, 0)
    assert pod.served == ["v1"] and not Path("empty").exists()
    for name in [*files_in(Path("models")), MANIFEST_FILE]:
        pod.download("v1")
        Path("models", name).write_bytes(b"?" + Path("models", name).read_bytes()[1:])
        pod.start(arguments, 5)
    for name in files_in(Path("models")):
        pod.download("v1")
        Path("models", name).unlink()
        pod.start(arguments, 5)
    assert pod.served == ["v1"]


def test_a_manifest_and_a_digest_that_are_redone_to_match_do_not_help(pod):
    pod.download("v1")
    Path("models/model.safetensors").write_bytes(b"other")
    redone = manifest_of(files_in(Path("models")))
    redone.save(Path("models", MANIFEST_FILE))
    others = [argument for argument in pod.arguments("v1") if not argument.startswith("--weights=")]
    assert "ops released the weights" in pod.start([*others, f"--weights={redone.digest}"], 5)


def test_an_unknown_key_and_a_checkpoint_that_was_never_released_are_refused(pod, factory):
    pod.download("v1")
    assert "which is not in FLEXJUDGE_TRUSTED_KEYS" in pod.start(pod.arguments("v1", "stranger"), 5)
    assert "released the registry" in pod.start([*pod.arguments("v1"), "--set=registry.name=other"], 5)
    pod.download(factory.version())
    unreleased = pod.arguments("v2", signer=None)
    assert "nothing proves" in pod.start(unreleased, 5)
    assert "ops released version 1" in pod.start([*unreleased, pod.arguments("v1")[-1]], 5)
    assert not pod.served
