"""The store is enough to serve and to roll back, and MLflow is its witness."""

import shutil
import socket
import sys
from pathlib import Path

import pytest

from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow import tracking
from flexjudge.server.served import find_served
from tests.support.commands import cli, shell
from tests.support.here import here
from tests.support.state import entry_in, mlflow_down, mlflow_of, write_entry


def release(factory, number):
    return f"releases/{factory.name}/log/{number:06}.jsonl"


def test_an_edit_of_the_newest_release_is_caught_and_never_witnessed(each_store, factory):
    factory.champion()
    cli("promote", factory.version(0.4), "--override=in a hurry")
    factory.version()
    write_entry(release(factory, 2), entry_in(release(factory, 2)) | {"actor": "another", "overrides": None})
    for words in (["promote", "v3"], ["promote", "v2"], ["rollback"], ["register"], ["models", "--rebuild"]):
        assert "MLflow has seen another release 2" in cli(*words, code=5).err
    with mlflow_down():
        cli("rollback")
    assert "MLflow has seen another release 2" in cli("audit", code=5).out


@pytest.mark.usefixtures("embedded")
class TestOnAFolder:
    def test_an_edit_of_the_ledgers_newest_entry_is_caught(self, factory):
        factory.version(0.4)
        key = f"versions/{factory.name}/000001.jsonl"
        write_entry(key, entry_in(key) | {"actor": "another"})
        assert "MLflow has seen another entry 1" in cli("audit", "v1", code=5).out
        assert "MLflow has seen another entry 1" in cli("promote", "v1", "--override=now", code=5).err

    @pytest.mark.slow
    @pytest.mark.parametrize("action", ["promote", "rollback"])
    def test_a_release_that_was_added_by_hand_is_caught(self, factory, action):
        factory.champion()
        registry = Registry(here(), factory.name)
        blocked = registry.find(factory.version(0.4)).released.model_dump()
        forged = {"number": 2, "previous": registry.log().chain.head.digest, "action": action, "champion": blocked}
        write_entry(release(factory, 2), entry_in(release(factory, 1)) | forged)
        registry.log().mark_settled()
        cli("gate", "v1", code=None)
        assert "MLflow has not seen release 2" in cli("audit", code=5).out and mlflow_of(factory).pointers().alias == 1

    @pytest.mark.slow
    def test_with_mlflow_down_only_promotion_stops(self, factory):
        for _ in range(3):
            factory.champion()
        with mlflow_down() as asked:
            assert "v3" in cli("models").out and cli("evaluate", "@champion")
            assert find_served(here(), "@champion", factory.name, None, None).version == "v3" and not asked
            assert "stays where it is" in cli("rollback").err and len(asked) == 1
            cli("rollback")
            assert cli("models", "--json").json["champion"] == 1
            audit = cli("audit").out
            assert "Not checked: the ends of the logs" in audit and "Intact as far as checked" in audit
            assert "Not checked: the ends of the logs" in cli("audit", "--format=html").out
            assert "Promotion is refused" in cli("promote", "v2", code=1).err
        audit = cli("audit", "--json").json
        assert "still points to v3" in audit["notes"][0] and "release log from entry 4 on" in audit["unchecked"][0]
        factory.version()
        audit = cli("audit", "--json").json
        assert mlflow_of(factory).pointers().alias == 1 and audit["notes"] == audit["unchecked"] == []

    @pytest.mark.slow
    def test_a_rollback_does_not_wait_for_an_mlflow_that_never_answers(self, factory, monkeypatch):
        factory.champion()
        factory.champion()
        monkeypatch.setattr(tracking, "_FIRST_ANSWER_SECONDS", 0.1)
        with socket.create_server(("127.0.0.1", 0)) as silent:
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
            assert "read timeout=0.1" in cli("rollback").err

    def test_the_audit_does_not_say_what_is_served_without_asking(self, factory):
        factory.champion()
        assert "serving: not checked" in cli("audit").out

    @pytest.mark.slow
    def test_commands_that_read_the_store_do_not_load_mlflow(self, factory):
        factory.champion()
        code = f"""
import sys
from flexjudge import Judge
from flexjudge.server.served import find_served
from tests.support.commands import cli
from tests.support.here import here
cli("models"), cli("disk"), cli("audit", "--trained-on=x"), Judge.load("v1")
find_served(here(), "@champion", "{factory.name}", None, None)
assert "mlflow" not in sys.modules
"""
        shell(sys.executable, "-c", code, env={"PYTHONPATH": ":".join(sys.path)})

    @pytest.mark.slow
    def test_a_damaged_ledger_and_strange_files_do_not_stop_the_champion(self, factory):
        factory.champion()
        factory.champion()
        factory.version(0.4)
        for folder in ("versions/{}", "releases/{}/log", "releases/{}/settled"):
            for name in ("20270101-backup.tar", "000009.jsonl.bak", "old/000009.jsonl"):
                here().store.write(f"{folder.format(factory.name)}/{name}", b"someone's")
        cli("audit")
        newest = f"versions/{factory.name}/{len(Registry(here(), factory.name).ledger().chain.entries):06}.jsonl"
        here().store.write(newest, b"damaged")
        assert cli("evaluate", "@champion") and cli("evaluate", "v1") and cli("rollback")
        assert mlflow_of(factory).pointers().alias == 1
        assert f"{newest} has changed" in cli("promote", "v2", code=5).err

    @pytest.mark.slow
    def test_a_store_that_was_restored_is_trusted_only_on_the_record(self, factory):
        factory.champion()
        shutil.copytree(".flexjudge/store", "backup")
        factory.champion()
        shutil.rmtree(".flexjudge/store")
        Path("backup").rename(".flexjudge/store")
        assert "--trust-store REASON" in cli("models", "--rebuild", code=5).err
        assert "needs a reason" in cli("models", "--rebuild", "--trust-store= ", code=2).err
        assert f"is now its model {factory.name}-until-" in cli("models", "--rebuild", "--trust-store=disk lost").err
        assert mlflow_of(factory).pointers().alias == 1 and factory.champion() == "v2"
        assert "because: disk lost. MLflow has seen release 2" in cli("audit").out
        assert cli("models", "--rebuild").err.count("has every version") == 1

    @pytest.mark.slow
    def test_half_a_database_is_named_with_the_way_on(self, factory, empty_database, monkeypatch):
        factory.champion()
        whole = Path(".flexjudge/mlflow.db").read_bytes()
        Path("cut.db").write_bytes(whole[: len(whole) // 2])
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('cut.db').absolute()}")
        assert "cut.db is damaged" in (said := cli("models", "--rebuild", code=1).err) and "Move it away" in said
        assert "Not checked" in cli("audit").out
        shutil.copy(empty_database, "cut.db")
        cli("models", "--rebuild")
        assert cli("audit", "--json").json["unchecked"] == []


def test_what_is_registered_while_mlflow_is_down_is_shown_later(servers, factory):
    factory.champion()
    with mlflow_down():
        assert (factory.version(0.4), factory.version()) == ("v2", "v3")
    assert "MLflow lacks v3" in cli("audit", "v3").out
    cli("promote", "v3")
    assert [found.outcome for found in mlflow_of(factory).all_listed().values()] == ["pass", "regressed", "pass"]
