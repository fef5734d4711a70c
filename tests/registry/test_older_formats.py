"""State that the earlier releases themselves wrote opens whole."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from flexjudge.evaluation import suites
from flexjudge.params.load import load_params, load_policy
from flexjudge.records.items import OPPOSITE
from flexjudge.server.served import find_served
from flexjudge.sources.load import Items
from flexjudge.store import read
from tests.support.commands import ROOT, cli, shell
from tests.support.here import here
from tests.support.judges import graded
from tests.support.judgments import failures
from tests.support.keys import Keyring
from tests.support.processes import killed_before
from tests.support.services import needs_services
from tests.support.state import contents, copies_of_weights, lose_mlflow, mlflow_down, mlflow_of

pytestmark = pytest.mark.slow
everywhere = pytest.mark.parametrize("where", ["folder", pytest.param("s3", marks=needs_services)])


@pytest.fixture
def written(code_of, build_once, factory, request):
    """Gives what a format's own commands showed. A folder was written somewhere else, so it has also been moved."""

    def write(number, folder):
        path = {"PYTHONPATH": f"{code_of(number)}/src{os.pathsep}{code_of(number)}"}
        shell(sys.executable, "-P", ROOT / f"tests/support/format_{number}.py", cwd=folder, env=path)

    def state(number, where="folder"):
        if where == "s3":
            request.getfixturevalue("servers")
            write(number, Path())
        else:
            shutil.copytree(build_once(f"format-{number}", partial(write, number)), Path(), dirs_exist_ok=True)
        shown = json.loads(Path("shown.json").read_text())
        factory.profile, factory.name, factory._made = shown["profile"], shown["models"]["name"], 50
        return shown

    return state


@pytest.fixture
def in_a_folder(written):
    return written(1)


def is_within(old, new):
    """Whether everything that was shown then is shown now, apart from where the store is."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new or str(old).startswith("file:")


@contextmanager
def opened_whole(shown):
    """It shows what it showed, audits clean, and none of its records changes in what follows."""
    store, kinds = here().store, ("checkpoints", "decisions", "lineage", "releases", "versions")
    before = {key: read(store, key) for kind in kinds for key in (f"{kind}/{name}" for name in store.sizes(kind))}
    assert is_within(shown["models"], cli("models", "--json").json)
    for number, then in enumerate(shown["audits"], 1):
        now = cli("audit", f"v{number}", "--json").json
        assert is_within(then | {"notes": now["notes"]}, now) and now["ok"]
    yield
    for number in range(1, len(shown["audits"]) + 1):
        cli("audit", f"v{number}")
    assert cli("audit", "--json").json["unchecked"] == [] and before == {key: read(store, key) for key in before}


def served(factory):
    return find_served(here(), "@champion", factory.name, None, None).version


def shares_its_weights(version):
    copies = copies_of_weights()
    made = cli("import", version, "--set=judge.decoding.max_new_tokens=99", "--json", code=None).json
    return made["new"] and copies_of_weights() == copies


@everywhere
@pytest.mark.repeats("s3")
def test_format_1(written, factory, where):
    shown = written(1, where)
    if where == "folder":
        before = contents(".")
        assert cli("run", "--dry-run", "--json").json["attempt"] == 3 and contents(".") == before
    assert served(factory) == "v2" and cli("evaluate", "v4")
    with opened_whole(shown):
        decisions = cli("models", "--json").json["versions"][4]["decisions"]
        assert [made["outcome"] for made in decisions] == ["regressed", "pass"]
        assert "older rules" in cli("audit").out
        assert "OVERRIDE, because: a drill" in cli("audit", "--set=registry.name=overridden").out
        assert "the margin of text is 0.5" in cli("promote", "v5", code=5).err
        assert "measured under its settings" in cli("promote", "v7", code=5).err
        assert "was trained on the item" in cli("gate", "v6", "--set=evaluate.suites.text.seed=0", code=5).err
        decision = factory.gated(0.8)
        assert decision["attempt"] == 3 and "text against anchor v1" in failures(decision)
        cli("gate", "v6")
        cli("promote", "v6")
        assert factory.champion(1.0) == "v8"
        cli("rollback")
        cli("rollback")
        assert served(factory) == "v2" and shares_its_weights("v3")


@everywhere
@pytest.mark.repeats("folder")
def test_format_2(written, factory, where):
    shown = written(2, where)
    assert served(factory) == "v6"
    with opened_whole(shown):
        assert ("was freed" in cli("audit", "v5").out) == (where == "folder")
        assert factory.champion(0.9) == "v7"
        Path("narrow/model.safetensors").unlink()
        for name, tensor in {"a": np.full(9, 40), "b": np.arange(40)}.items():
            save_file({name: tensor}, f"narrow/{name}.safetensors")
        cli("import", "narrow", "--profile=laptop")
        assert "v4, with the same tensors, was blocked" in cli("promote", "v8", code=5).err
        assert shares_its_weights("v3") and shares_its_weights("v2")
        for champion in ("v6", "v2"):
            cli("rollback")
            assert served(factory) == champion
        # The endpoint is gone, so all that is known of v1 comes from its stored replies.
        cli("rollback")
        assert cli("evaluate", "@champion", "--json").json["suites"]["text"]["accuracy"] == 0.9
        assert failures(factory.gated(0.6))["text against champion v1"]["status"] == "regressed"
        factory.champion(0.95)


def test_a_champion_of_either_format_rolls_back_before_mlflow_has_ever_answered(written, factory):
    for number, earlier in ((1, "v1"), (2, "v2")):
        shutil.rmtree(".flexjudge", ignore_errors=True)
        written(number)
        with mlflow_down():
            cli("rollback")
            assert served(factory) == earlier and cli("audit") and cli("models")


def numbers():
    return [(version["number"], version["outcome"]) for version in cli("models", "--json").json["versions"]]


def test_a_kill_during_the_migration_loses_nothing_and_mlflow_is_then_not_needed(in_a_folder, factory, empty_database):
    expected = [(version["number"], version["outcome"]) for version in in_a_folder["models"]["versions"]]
    assert next(step for step in count() if not killed_before(step, "models")) > 0
    lose_mlflow(empty_database)
    cli("models", "--rebuild")
    assert numbers() == expected == [(n, v.outcome) for n, v in mlflow_of(factory).all_listed().items()]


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


def test_the_first_releases_profiles_and_policies_load(code_of):
    first_release = code_of(1)
    profiles = [*first_release.glob("params/*.yaml"), *first_release.glob("examples/*/profile.yaml")]
    assert len({load_params(str(path)).registry.name for path in profiles}) == 5
    assert {load_policy(str(path)).margin for path in first_release.glob("params/policies/*")} == {0.03, 0.15}


@pytest.mark.parametrize("number", [1, 2])
def test_an_older_log_is_signed_and_goes_on_with_keys(written, factory, monkeypatch, number):
    with opened_whole(written(number)):
        Keyring("ops").use(monkeypatch, "ops")
        cli("audit", code=5)
        cli("sign")
        assert cli("audit", "--json").json["releases"][-1]["signed_by"] == "ops"
        cli("rollback")
        assert served(factory) == {1: "v1", 2: "v2"}[number]


def test_an_exam_of_format_1_is_amended_as_far_as_its_one_digest_shows(in_a_folder, monkeypatch):
    def amend(*options, code=0, **edits):
        def edited(items, half):
            for place, item in enumerate(chosen(items, half)):
                is_mended = place == 3 and isinstance(items, Items)
                yield item.model_copy(update={"label": OPPOSITE[item.label], **edits}) if is_mended else item

        monkeypatch.setattr(suites, "_chosen", edited)
        return cli("amend", "--reason=x", "--json", *options, code=code).json

    chosen, fewer = suites._chosen, "--set=evaluate.suites.text.limit=199"
    with opened_whole(in_a_folder):
        assert "more than the labels" in amend(code=5, response_a="Another.")["error"]
        assert "on the suites as they were" in amend(fewer, code=5)["error"]
        assert len(amend()["corrections"]) == 1
        assert [made["label"] for made in amend(fewer)["corrections"]] == [None]
        cli("rollback")
        assert cli("run", "--dry-run", fewer, "--json").json["obstacles"] == []


def test_an_exam_of_format_2_is_amended_with_no_word_to_a_replaced_endpoint(written, factory):
    with opened_whole(written(2)):
        cli("rollback")
        rows = graded(120, "old")
        factory.examine([rows[0] | {"label": "b"}, *rows[2:]], policy="laptop")
        assert len(cli("amend", "--reason=x", "--json").json["corrections"]) == 2
        factory.champion(0.95)
