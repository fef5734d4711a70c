"""Races, kills and outages."""

import os
import shutil
from itertools import count
from pathlib import Path

import pytest

from flexjudge.registry.versions import Registry
from flexjudge.store.bundles import Bundle, files_in
from tests.release.test_promotion import state
from tests.support import processes
from tests.support.commands import cli
from tests.support.here import here
from tests.support.processes import killed_before
from tests.support.services import free_port, needs_services
from tests.support.state import mlflow_of

pytestmark = needs_services
ROUNDS = 30


@pytest.mark.repeats("embedded")
def test_of_four_racing_promoters_exactly_one_wins(each_store, factory, cluster):
    factory.champion()
    start, results = processes.context.Barrier(5), processes.context.Queue()
    racers = [
        processes.context.Process(
            target=processes.racer,
            args=(Path.cwd(), dict(os.environ), ("promote", factory.version()), ROUNDS, start, results),
            daemon=True,
        )
        for _ in range(4)
    ]
    for racer in racers:
        racer.start()
    for _ in range(ROUNDS):
        start.wait(120)
        outcomes = sorted((results.get(timeout=120) for _ in racers), key=lambda outcome: outcome[1])
        assert [code for _, code, _ in outcomes] == [0, 5, 5, 5], outcomes
        assert state(factory) == outcomes[0][0] and cluster.traffic == {outcomes[0][0]: 100}
        cli("rollback")
    assert len(Registry(here(), factory.name).log().entries) == 1 + 2 * ROUNDS


@pytest.mark.repeats("servers")
def test_register_finishes_after_a_kill_at_any_step(each_store, factory, monkeypatch):
    monkeypatch.setattr("flexjudge.release.followers.mlflow.mirror.CLAIM_SECONDS", 0)
    registry = Registry(here(), factory.name)
    for step in count():
        factory.gated()
        if not killed_before(step, "register"):
            break
        assert not any(registry.checkpoint(version).problems() for version in registry.versions()[-1:])
        assert cli("register", "--json").json["version"] == len(registry.versions()) == step + 1
        cli("audit", f"v{step + 1}")
    with mlflow_of(factory).tracking.client() as client:
        runs = client.search_runs(
            [client.get_experiment_by_name("flexjudge").experiment_id], f"params.`registry.name` = '{factory.name}'"
        )
    assert step > 20 and [run.info.status for run in runs] == ["FINISHED"] * (step + 1)


def test_promote_and_rollback_finish_after_a_kill_at_any_step(each_store, factory, cluster):
    factory.champion()
    factory.champion()
    factory.version()
    for step in count():
        killed = []
        for words, champion in ((("promote", "v3"), "v3"), (("rollback",), "v2")):
            killed.append(killed_before(step, *words))
            if killed[-1]:
                cli(*words)
            assert state(factory) == champion and cluster.traffic == {champion: 100}
            cli("audit")
        assert len(Registry(here(), factory.name).log().entries) == 4 + 2 * step
        if not any(killed):
            break
    assert step >= 6


def test_an_interrupted_upload_does_not_send_finished_files_again(s3, monkeypatch):
    Path("c").mkdir()
    for name in "abc":
        Path("c", name).write_text(name * 100)
    workspace, sent = here(), []
    store = workspace.store
    upload = store.upload

    def flaky(key, path):
        sent.append(path.name)
        if path.name == "c" and sent.count("c") == 1:
            raise ConnectionError
        upload(key, path)

    monkeypatch.setattr(store, "upload", flaky)
    with pytest.raises(ConnectionError):
        Bundle.put(workspace, "checkpoints", files_in(Path("c")))
    assert not any("manifest" in name for name in store.sizes("checkpoints"))
    bundle = Bundle.put(workspace, "checkpoints", files_in(Path("c")))
    assert sorted(sent) == ["a", "b", "c", "c"] and (bundle.folder() / "c").read_text() == "c" * 100


def test_weights_that_changed_after_the_gate_are_not_registered(each_store, factory):
    factory.gated()
    Path("build/train/checkpoint/model.safetensors").write_bytes(b"other")
    assert "model.safetensors does not match its digest" in cli("register", code=5).err
    assert Registry(here(), factory.name).versions() == []


def test_a_store_that_is_down_is_named(servers, factory, monkeypatch):
    factory.version()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://user:hunter2@127.0.0.1:{free_port()}")
    for words in (["models"], ["promote", "v1"], ["audit", "v1"], ["register"]):
        message = cli(*words, code=1).err
        assert "The S3 store" in message and "hunter2" not in message


def test_an_mlflow_that_is_down_is_named(servers, factory, monkeypatch):
    factory.version()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://user:hunter2@127.0.0.1:{free_port()}")
    for words, code in ((["models", "--json"], 0), (["promote", "v1"], 1), (["audit", "v1"], 0), (["register"], 0)):
        done = cli(*words, code=code)
        assert "MLflow at" in done.out + done.err and "hunter2" not in done.out + done.err


def test_racing_registrations_get_one_number_each_in_the_store_and_in_mlflow(each_store, factory):
    start, results = processes.context.Barrier(4), processes.context.Queue()
    for racer in range(3):
        factory.gated()
        shutil.copytree("build", f"racer-{racer}/build")
        shutil.copytree("params", f"racer-{racer}/params")
        # On a cluster they share no disk, and so no lock.
        home = here().home if each_store == "embedded" else Path(f"racer-{racer}/home").absolute()
        arguments = Path(f"racer-{racer}").absolute(), os.environ | {"FLEXJUDGE_HOME": str(home)}, ("register",)
        processes.context.Process(target=processes.racer, args=(*arguments, 1, start, results), daemon=True).start()
    start.wait(120)
    outcomes = [results.get(timeout=120) for _ in range(3)]
    assert [code for _, code, _ in outcomes] == [0, 0, 0], outcomes
    stored = {version.number: version.weights for version in Registry(here(), factory.name).versions()}
    assert list(stored) == [1, 2, 3] and factory.version() == "v4"
    assert all(mlflow_of(factory).listed(number).weights == weights for number, weights in stored.items())
    assert all(cli("audit", f"v{number}", "--json").json["notes"] == [] for number in range(1, 5))
