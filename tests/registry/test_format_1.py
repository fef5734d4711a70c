"""State that the first release itself wrote opens whole."""

import json
import os
import shutil
import sys
from itertools import count
from pathlib import Path

import pytest

from flexjudge.params.load import load_params, load_policy
from flexjudge.registry.versions import Registry
from flexjudge.store import read
from tests.support.commands import ROOT, cli, shell
from tests.support.here import here
from tests.support.judgments import failures
from tests.support.processes import killed_before
from tests.support.state import contents, lose_mlflow

pytestmark = pytest.mark.slow
FIRST_RELEASE = "b2a0d80"


@pytest.fixture(scope="session")
def first_release(build_once):
    def extract(folder):
        shell("git", "-C", ROOT, "archive", f"--output={folder}/code.tar", FIRST_RELEASE)
        shell("tar", "-xf", "code.tar", cwd=folder)

    return build_once("first-release", extract)


def write_state(first_release, folder):
    path = {"PYTHONPATH": f"{first_release}/src{os.pathsep}{first_release}"}
    shell(sys.executable, "-P", ROOT / "tests/support/format_1.py", cwd=folder, env=path)


@pytest.fixture
def in_a_folder(first_release, build_once, factory, monkeypatch):
    """It was written somewhere else, so this is a moved workspace too."""
    built = build_once("format-1", lambda folder: write_state(first_release, folder))
    shutil.copytree(built, Path(), dirs_exist_ok=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    return adopt(factory)


def adopt(factory):
    shown = json.loads(Path("shown.json").read_text())
    factory.profile, factory.name, factory._made = shown["profile"], shown["models"]["name"], 7
    return shown


def is_within(old, new):
    """Whether everything that was shown then is shown now, apart from where the store is."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new or str(old).startswith("file:")


def assert_opens_whole(shown, factory):
    store = here().store
    before = {key: read(store, key) for kind in ("decisions", "lineage", "releases") for key in keys(store, kind)}
    assert is_within(shown["models"], listed := cli("models", "--json").json)
    assert [made["outcome"] for made in listed["versions"][4]["decisions"]] == ["regressed", "pass"]
    for number, then in enumerate(shown["audits"], 1):
        now = cli("audit", f"v{number}", "--json").json
        assert is_within(then, now) and "older rules" in now["notes"][0]
    assert "the margin of text is 0.5" in cli("promote", "v5", code=5).err
    assert "measured under its settings" in cli("promote", "v7", code=5).err
    assert "was trained on the item" in cli("gate", "v6", "--set=evaluate.suites.text.seed=0", code=5).err
    decision = factory.gated(0.8)
    assert decision["attempt"] == 3 and "text against anchor v1" in failures(decision)
    cli("promote", "v6")
    assert factory.champion(1.0) == "v8"
    cli("rollback")
    cli("audit")
    assert before == {key: read(store, key) for key in before}


def keys(store, kind):
    return [f"{kind}/{name}" for name in store.sizes(kind)]


def test_in_a_folder(in_a_folder, factory):
    before = contents(".")
    assert cli("run", "--dry-run", "--json").json["attempt"] == 3 and contents(".") == before
    assert_opens_whole(in_a_folder, factory)


@pytest.mark.xdist_group("services")
def test_on_s3(servers, first_release, factory):
    write_state(first_release, Path())
    assert_opens_whole(adopt(factory), factory)


def numbers():
    return [(version["number"], version["outcome"]) for version in cli("models", "--json").json["versions"]]


def test_a_kill_during_the_migration_loses_nothing_and_mlflow_is_then_not_needed(in_a_folder, empty_database):
    expected = [(version["number"], version["outcome"]) for version in in_a_folder["models"]["versions"]]
    assert next(step for step in count() if not killed_before(step, "models")) > 0
    lose_mlflow(empty_database)
    cli("models", "--rebuild")
    assert (
        numbers()
        == expected
        == [(n, v.outcome) for n, v in Registry(here(), in_a_folder["models"]["name"]).listed().items()]
    )


def test_under_another_mlflow_nothing_is_cleaned_away_and_the_right_one_is_carried_over_later(
    in_a_folder, empty_database, monkeypatch
):
    before = contents(".flexjudge/store/checkpoints")
    shutil.copy(empty_database, "other.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('other.db').absolute()}")
    assert cli("disk", "--clean").out.count("registered in another MLflow") == 4
    assert contents(".flexjudge/store/checkpoints") == before and len(numbers()) == 3
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    assert [number for number, _ in numbers()] == [1, 2, 3, 4, 5, 6, 7]


def test_its_profiles_and_policies_load(first_release):
    profiles = [*first_release.glob("params/*.yaml"), *first_release.glob("examples/*/profile.yaml")]
    assert len({load_params(str(path)).registry.name for path in profiles}) == 5
    assert {load_policy(str(path)).margin for path in first_release.glob("params/policies/*")} == {0.03, 0.15}
