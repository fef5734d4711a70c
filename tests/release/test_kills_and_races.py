"""Races, kills and outages."""

import os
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

pytestmark = needs_services
ROUNDS = 30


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


def test_register_finishes_after_a_kill_at_any_step(each_store, factory):
    registry = Registry(here(), factory.name)
    for step in count():
        factory.gated()
        if not killed_before(step, "register"):
            break
        assert not any(registry.checkpoint(version).problems() for version in registry.versions()[-1:])
        assert cli("register", "--json").json["version"] == len(registry.versions()) == step + 1
        cli("audit", f"v{step + 1}")
    with registry.tracking.client() as client:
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


@pytest.mark.parametrize(
    ("variable", "service"), [("MLFLOW_TRACKING_URI", "MLflow at"), ("AWS_ENDPOINT_URL", "The S3 store")]
)
def test_a_service_that_is_down_is_named(servers, factory, monkeypatch, variable, service):
    factory.version()
    monkeypatch.setenv(variable, f"http://user:hunter2@127.0.0.1:{free_port()}")
    for words in (["models"], ["promote", "v1"], ["audit", "v1"], ["register"]):
        message = cli(*words, code=1).err
        assert service in message and "hunter2" not in message
