"""Versions share weights, and each is run with its own settings."""

import os
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from flexjudge.errors import InputError, RefusedError
from flexjudge.registry.versions import Registry
from flexjudge.server.served import find_served
from flexjudge.store import read
from flexjudge.store.bundles import sealed_digest
from flexjudge.store.sharing import put_checkpoint, whole_checkpoint
from flexjudge.store.workspace import Workspace
from flexjudge.training.export import seal
from tests.support import tiny as tiny_model
from tests.support.commands import cli
from tests.support.here import here
from tests.support.state import copies_of_weights

CHECKPOINT = "build/train/checkpoint"


def with_tokens(model, tokens, *words):
    return cli("import", model, f"--set=judge.decoding.max_new_tokens={tokens}", "--json", *words).json


def served(factory, name, weights=None, packed=None):
    found = find_served(here(), str(name), factory.name, weights, None, packed)
    return found.weights, found.settings.judge.decoding.max_new_tokens


def downloaded(key, folder):
    """As KServe and MLflow do."""
    for name in here().store.sizes(key):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, name).write_bytes(read(here().store, f"{key}/{name}"))
    return Path(folder)


def test_new_settings_make_a_version_and_no_second_copy(each_store, factory):
    factory.champion()
    made = [with_tokens(model, tokens) for model, tokens in ((CHECKPOINT, 91), ("v2", 92), ("@champion", 93))]
    assert [found["version"] for found in made] == [2, 3, 4] and copies_of_weights() == 1
    assert not with_tokens("v4", 91)["new"]
    for found, tokens in zip(made, (91, 92, 93), strict=True):
        assert served(factory, f"v{found['version']}") == (found["decision"]["weights"], tokens)
    assert len(list(here().home.rglob("*.safetensors"))) == 1
    cli("promote", "v3")
    audit = cli("audit", "--json").json
    assert "model.safetensors" in audit["files"] and [other["version"] for other in audit["same_tensors"]] == [1, 2, 4]
    holder = Registry(here(), factory.name).find("v1").weights
    here().store.write(f"checkpoints/{holder}/model.safetensors", b"other")
    assert f"{holder}/model.safetensors has changed" in cli("audit", code=5).out


@pytest.mark.slow
def test_a_pod_with_only_its_folder_and_arguments_has_the_versions_own_settings(each_store, factory):
    factory.champion()
    Path("prompt.txt").write_text("$(HOME) {{ question }} é {response_a} {response_b}")
    weights = with_tokens("v1", 91, "--set=prompt.template=prompt.txt")["decision"]["weights"]
    manifest = YAML().load(cli("promote", "v2", "--manifest", "--set=serving.store_uri=pvc://models/store").out)
    model = manifest["spec"]["predictor"]["model"]
    folder = downloaded(model["storageUri"].removeprefix("pvc://models/store/"), "mounted")
    arguments = dict(word.split("=", 1) for word in model["args"])
    assert "{{" not in str(model["args"]) and "$(" not in str(model["args"])
    shutil.rmtree(here().home)
    assert served(factory, folder, arguments["--weights"], arguments["--settings"]) == (weights, 91)
    with pytest.raises(RefusedError, match="has the digest"):
        served(factory, folder, weights)
    for digest, packed in ((None, arguments["--settings"]), (weights, "e30"), (weights, arguments["--settings"][:-9])):
        with pytest.raises(InputError, match="--settings"):
            served(factory, folder, digest, packed)


@pytest.mark.slow
def test_a_versions_own_folder_leads_to_its_weights(each_store, factory):
    factory.version()
    weights = with_tokens("v1", 91)["decision"]["weights"]
    folder = downloaded(f"checkpoints/{weights}", "download")
    assert served(factory, folder) == (weights, 91) and with_tokens(folder, 92)["version"] == 3
    # Someone who has no workspace finds a bucket by the manifest, and a folder beside the version's own.
    stranger = Workspace(Path("elsewhere").absolute())
    assert sealed_digest(whole_checkpoint(stranger, here().store.path(f"checkpoints/{weights}") or folder)) == weights
    if each_store == "embedded":
        with pytest.raises(InputError, match="Set FLEXJUDGE_STORE"):
            whole_checkpoint(stranger, folder)


@pytest.mark.usefixtures("embedded")
class TestFreeing:
    @pytest.mark.slow
    def test_weights_stay_while_any_version_uses_them(self, factory):
        factory.version()
        with_tokens("v1", 91)
        with_tokens("v1", 92)
        assert "v2 has the same weights" in cli("disk", "--free=v1", "--free=v3", code=5).err
        cli("disk", "--free=v2", "--clean")
        assert cli("audit", "v1") and cli("audit", "v3")
        cli("disk", "--free=v1", "--free=v3")
        assert not here().store.sizes("checkpoints")
        assert with_tokens(CHECKPOINT, 92)["version"] == 3 and cli("promote", "v3")

    def test_a_checkpoint_that_is_no_version_stays_for_one_that_shares_it(self, factory):
        factory.gated()
        put_checkpoint(here(), Path(CHECKPOINT))
        weights = with_tokens(CHECKPOINT, 91)["decision"]["weights"]
        cli("disk", "--clean")
        assert copies_of_weights() == 1 and cli("audit", "v1")
        manifest = here().store.path(f"checkpoints/{weights}/flexjudge-manifest.json")
        manifest.rename("aside")
        assert "says which weights" in cli("disk", "--clean", code=5).err and copies_of_weights() == 1
        Path("aside").rename(manifest)
        cli("disk", "--free=v1")
        assert not here().store.sizes("checkpoints")


def test_another_way_to_tile_images_shares_the_weights_too(tiny):
    first, second = (shutil.copytree(tiny / "base", name) for name in ("first", "second"))
    config = next(Path(second).glob("*processor_config.json"))
    config.write_text(config.read_text() + "\n")
    for folder in (first, second):
        digest = seal(Path(folder), tiny_model.SETTINGS)
        assert sealed_digest(put_checkpoint(here(), Path(folder)).folder()) == digest
    assert copies_of_weights() == 1 and len(here().store.names("checkpoints")) == 2


@pytest.mark.slow
@pytest.mark.repeats("embedded")
def test_a_run_with_other_judge_settings_shares_and_mlflow_loads_it_with_its_own(each_store, tiny, monkeypatch):
    import mlflow

    tiny_model.install(tiny)
    name = f"judge-{os.urandom(4).hex()}"
    cli("run", f"--set=registry.name={name}")
    # Too few tokens for any verdict, so the replies show whose settings made them.
    cli("run", f"--set=registry.name={name}", "--set=judge.decoding.max_new_tokens=2", code=3)
    cli("promote", "v2", f"--set=registry.name={name}", "--override=to see its settings")
    assert copies_of_weights() == 1 and len(list(here().home.rglob("*.safetensors"))) == 1
    monkeypatch.setenv("MLFLOW_TRACKING_URI", here().mlflow_uri or f"sqlite:///{here().home}/mlflow.db")
    monkeypatch.delenv("FLEXJUDGE_STORE", raising=False)
    monkeypatch.setenv("FLEXJUDGE_HOME", "a-callers-home")
    pair = {"question": tiny_model.QUESTION, "response_a": "red", "response_b": "blue", "image": "data/suites/0.png"}
    first, champion = (mlflow.pyfunc.load_model(f"models:/{name}{which}") for which in ("/1", "@champion"))
    assert first.predict([pair])["verdict"][0] == "a" and champion.predict([pair])["verdict"][0] is None
