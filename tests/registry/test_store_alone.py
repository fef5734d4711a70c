"""The store is the truth: MLflow may be lost, and a workspace may be copied, moved or read-only."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from flexjudge.registry.versions import Registry
from tests.support.commands import cli
from tests.support.here import here
from tests.support.state import contents, lose_mlflow, mlflow_of

pytestmark = pytest.mark.usefixtures("embedded")


@pytest.fixture
def lose(empty_database):
    return lambda: lose_mlflow(empty_database)


def in_mlflow(factory):
    mirror = mlflow_of(factory)
    return {number: (found.weights, found.outcome) for number, found in mirror.all_listed().items()}, mirror.pointers()


def test_after_a_lost_database_the_champion_is_still_the_released_weights(factory, lose):
    factory.champion()
    lose()
    assert factory.version(0.3) == "v2"
    assert cli("evaluate", "@champion", "--json").json["suites"]["text"]["accuracy"] == 1
    assert in_mlflow(factory)[1].alias == 1 and cli("audit", "--json").json["notes"] == []


@pytest.mark.slow
def test_rebuild_restores_each_version_under_its_own_number(factory, lose):
    factory.champion()
    with mlflow_of(factory).tracking.client() as client:
        client.create_model_version(factory.name, "made by hand")
    assert (factory.version(0.3), factory.champion()) == ("v3", "v4")
    before = in_mlflow(factory)
    del before[0][2]
    lose()
    assert "MLflow lacks v4. Run `flexjudge models --rebuild`" in cli("audit").out
    assert "v1, v3, v4 in MLflow" in cli("models", "--rebuild").err
    assert in_mlflow(factory) == before and "has every version" in cli("models", "--rebuild").err
    assert all(cli("audit", version, "--json").json["notes"] == [] for version in ("v1", "v3", "v4"))


@pytest.mark.slow
def test_a_version_deleted_in_mlflow_is_not_promoted_until_it_is_restored(factory):
    factory.version()
    factory.version()
    before = in_mlflow(factory)
    with mlflow_of(factory).tracking.client() as client:
        client.delete_model_version(factory.name, "1")
        client.set_registered_model_alias(factory.name, "staging", "2")
        client.set_model_version_tag(factory.name, "2", "approved", "yes")
        assert "MLflow lacks v1" in cli("promote", "v1", code=5).err
        cli("models", "--rebuild")
        assert in_mlflow(factory) == before
        assert client.get_model_version_by_alias(factory.name, "staging").tags["approved"] == "yes"
    cli("promote", "v1")


@pytest.mark.slow
def test_one_damaged_version_does_not_keep_the_others_out_of_mlflow(factory, lose):
    factory.version(0.3)
    for kind in ("lineage", "decisions"):
        shutil.rmtree(f".flexjudge/store/{kind}")
    factory.champion()
    lose()
    assert "MLflow will not show it" in cli("models", "--rebuild").err and list(in_mlflow(factory)[0]) == [1, 2]
    assert cli("audit", "v1", code=5) and cli("audit", "v2")


def test_a_rebuild_does_not_remove_another_stores_versions(factory, lose):
    factory.version()
    lose()
    with mlflow_of(factory).tracking.client() as client:
        client.create_registered_model(factory.name)
        client.create_model_version(
            factory.name, "theirs", tags={"flexjudge.weights": "x", "flexjudge.outcome": "pass"}
        )
    assert "has other weights" in cli("promote", "v1", code=5).err
    assert "is not in this store" in cli("models", "--rebuild", code=5).err


def test_a_ledger_that_lost_its_end_or_its_middle_is_broken(factory):
    factory.version(0.3)
    cli("gate", "v1", "--policy=default", code=None)
    first, last = sorted(Path(".flexjudge/store/versions").rglob("*.jsonl"))
    first.rename("aside")
    assert "000001.jsonl is missing" in cli("audit", "v1", code=5).err
    Path("aside").rename(first)
    last.unlink()
    assert "MLflow has seen entry 2" in cli("audit", "v1", code=5).out


def checkpoints(factory):
    registry = Registry(here(), factory.name)
    return [not registry.checkpoint(version).problems() for version in registry.versions()]


@pytest.mark.slow
def test_clean_keeps_every_registered_checkpoint_whatever_mlflow_says(factory, lose):
    factory.champion()
    factory.version()
    stray = Path(".flexjudge/store/checkpoints", "0" * 64)
    stray.mkdir()
    (stray / "model.safetensors").write_text("left by a kill")
    lose()
    assert "unreferenced" in cli("disk").out and any(stray.iterdir())
    with here().lock():
        assert "Another command is at work" in cli("disk", "--clean", code=5).err
    cli("disk", "--clean")
    assert checkpoints(factory) == [True, True] and not any(stray.iterdir())


@pytest.mark.slow
def test_only_a_version_that_was_never_released_is_freed_and_its_records_stay(factory):
    factory.champion()
    factory.champion()
    cli("rollback")
    factory.version()
    assert "v2 cannot be freed: it was released" in cli("disk", "--free=v3", "--free=v2", code=5).err
    assert checkpoints(factory) == [True, True, True]
    cli("disk", "--free=v3")
    assert checkpoints(factory) == [True, True, False] and "was freed" in cli("audit", "v3").out
    for words in (["promote", "v3", "--override=hurry"], ["gate", "v3"], ["evaluate", "v3"]):
        assert "was freed" in cli(*words, code=5).err
    cli("register")
    cli("disk", "--clean")
    cli("promote", "v3")


def test_nothing_is_freed_from_a_shared_store(factory, monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_STORE", "shared")
    assert "shared store" in cli("disk", "--free", factory.version(), code=5).err and checkpoints(factory) == [True]


@pytest.mark.slow
def test_a_copied_workspace_stands_alone(factory, monkeypatch, tmp_path, tmp_path_factory):
    factory.champion()
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "with space")
    before = contents(tmp_path)
    monkeypatch.chdir(copy)
    factory.champion()
    assert contents(tmp_path) == before
    shutil.rmtree(tmp_path / ".flexjudge")
    assert cli("audit", "v1", "--json").json["ok"] and cli("audit", "v2", "--json").json["ok"]
    registry = Registry(here(), factory.name)
    with mlflow_of(factory).tracking.client() as client:
        assert client.get_model_version_download_uri(factory.name, "1") == registry.find("v1").source
        assert client.list_artifacts(mlflow_of(factory).listed(1).run_id)
    assert not any(str(tmp_path).encode() in data for data in contents(".flexjudge/store").values())


# Permissions do not bind root, so the commands drop to another user once their code is loaded.
_AS_A_READER = """
import os, sys
from tests.support.commands import cli
os.chdir(sys.argv[1])
for words in ("models", "audit", "disk"):
    cli(words)
os.chdir(sys.argv[2])
if os.getuid() == 0:
    os.setuid(65534)
assert not os.access(".flexjudge", os.W_OK)
print([cli(words).code for words in ("models", "audit", "disk")])
"""


@pytest.mark.slow
def test_a_read_only_workspace_can_be_listed_and_audited(factory, tmp_path, pytestconfig):
    factory.champion()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(tmp_path, Path(folder, "copy"))
        subprocess.run(["chmod", "-R", "a+rX,a-w", folder], check=True)
        words = [sys.executable, "-c", _AS_A_READER, tmp_path, copy]
        done = subprocess.run(words, cwd=pytestconfig.rootpath, env=os.environ, capture_output=True, text=True)
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    assert done.stdout.strip() == "[0, 0, 0]", done.stderr[-3000:]
