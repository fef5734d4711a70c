"""A server that follows the champion, and an audit that asks it."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx2
import pytest

from flexjudge import progress
from flexjudge.errors import ServiceError
from flexjudge.registry.versions import Registry
from flexjudge.server import champion
from flexjudge.server.served import find_served
from flexjudge.server.switch import Switch
from tests.server.test_verdicts import PAIR
from tests.support.commands import ROOT, cli
from tests.support.endpoint import http_server
from tests.support.here import here
from tests.support.services import answers, eventually, free_port, running
from tests.support.tiny import SETTINGS
from tests.support.verdict_server import Merit, loader_of, metric, served_of, server_of


class Models:
    """Loads a stand-in for each version, and notes what is loaded when."""

    def __init__(self):
        self.events, self.failing, self.by_version = [], set(), {}
        self.may_load = threading.Event()
        self.may_load.set()

    def __call__(self, served):
        self.events.append(f"load {served.label}")
        assert self.may_load.wait(60)
        if served.label in self.failing:
            raise ServiceError(f"{served.folder} does not fit.")
        self.by_version[served.label] = model = Merit()
        loaded = loader_of(model)(replace(served, settings=SETTINGS))
        return replace(loaded, served=served, unload=partial(self.events.append, f"close {served.label}"))


def versions(engine):
    return (served_of(SETTINGS.changed(engine), f"v{n}", str(n) * 64) for n in (1, 2))


def ask(client):
    return client.post("/v1/compare", json=PAIR).raise_for_status().json()["version"]


def test_a_request_ends_on_its_own_version_and_is_counted_there():
    models, (old, new) = Models(), versions("transformers")
    switch = Switch(old, models)
    with server_of(switch) as client, ThreadPoolExecutor() as pool:
        models.by_version["v1"].open.clear()
        under_way = pool.submit(ask, client)
        eventually(lambda: models.by_version["v1"].batches)
        switch.change_to(new)
        assert [ask(client), ask(client), client.get("/health").json()["version"]] == ["v2"] * 3
        assert models.events == ["load v1", "load v2"]
        models.by_version["v1"].open.set()
        assert under_way.result() == "v1"
        eventually(lambda: models.events[-1] == "close v1")
        for name in ("flexjudge_verdicts_total", "flexjudge_requests_total", "flexjudge_request_seconds_count"):
            assert [metric(client, name, version=version) for version in ("v1", "v2")] == [1, 2]


@pytest.mark.parametrize(("failing", "answering"), [(set(), "v2"), ({"v2"}, "v1")])
def test_on_vllm_requests_wait_while_the_gpu_changes_hands(failing, answering):
    models, (old, new) = Models(), versions("vllm")
    switch = Switch(old, models)
    models.failing = failing
    with server_of(switch) as client, ThreadPoolExecutor() as pool:
        models.by_version["v1"].open.clear()
        under_way = pool.submit(ask, client)
        eventually(lambda: models.by_version["v1"].batches)
        models.may_load.clear()
        change = pool.submit(switch.change_to, new)
        eventually(lambda: switch._is_paused)
        waiting = pool.submit(ask, client)
        eventually(lambda: metric(client, "flexjudge_queue_items") == 2)
        assert models.events == ["load v1"]
        models.by_version["v1"].open.set()
        eventually(lambda: models.events == ["load v1", "close v1", "load v2"])
        assert under_way.result() == "v1" and not waiting.done() and client.get("/health").is_success
        models.may_load.set()
        assert waiting.result() == answering and bool(change.exception()) == bool(failing)
    assert switch.failure() is None


def test_a_server_that_can_load_neither_version_gives_up():
    models, (old, new) = Models(), versions("vllm")
    switch = Switch(old, models)
    models.failing = {"v1", "v2"}
    with pytest.raises(ServiceError):
        switch.change_to(new)
    with server_of(switch) as client:
        assert client.post("/v1/compare", json=PAIR).status_code == 503
    assert "v1 could not be loaded again" in switch.failure()


@contextmanager
def following(factory, models):
    """Yields a client, and the step that the server repeats."""
    find = partial(find_served, here(), "@champion", factory.name, None, None)
    switch = Switch(find(), models)
    with server_of(switch) as client:
        yield client, champion.ChampionWatch(switch, Registry(here(), factory.name).log, find).look


def weights_file(factory, version):
    registry = Registry(here(), factory.name)
    return registry.checkpoint(registry.find(version)).folder() / "model.safetensors"


@pytest.mark.slow
def test_a_champion_that_fails_to_verify_or_load_leaves_the_old_one_serving_and_says_so(factory, monkeypatch):
    factory.champion()
    models, logged = Models(), []
    monkeypatch.setattr(progress.log, "error", logged.append)
    with following(factory, models) as (client, look):
        file = weights_file(factory, factory.champion())
        sound = file.read_bytes()
        file.write_bytes(sound[::-1])
        look()
        problem = client.get("/health").json()["problem"]
        assert problem == "The champion, v2, could not be loaded, so v1 goes on serving." and ask(client) == "v1"
        assert metric(client, "flexjudge_not_following", version="v1") == 1
        file.write_bytes(sound)
        assert problem in cli("audit", "--server", client.base_url, code=5).out
        look()
        assert ask(client) == "v1" and len(logged) == 1 and "model.safetensors has changed" in logged[0]

        later = champion.time.monotonic() + 20
        monkeypatch.setattr(champion, "time", type("Later", (), {"monotonic": lambda: later}))
        look()
        assert ask(client) == "v2" and client.get("/health").json()["problem"] is None

        models.failing.add(factory.champion())
        look()
        assert ask(client) == "v2" and "does not fit" in logged[1] and "/" not in client.get("/health").text
        cli("rollback")
        look()
        assert metric(client, "flexjudge_not_following") == 0 and models.events.count("load v2") == 1

        entries = sorted(Path(".flexjudge/store/releases", factory.name, "log").iterdir())
        entries[-1].with_stem(f"{len(entries) + 1:06}").write_text("damaged")
        look()
        assert ask(client) == "v2" and "log could not be read" in client.get("/health").json()["problem"]


@pytest.mark.slow
def test_the_audit_says_what_a_server_serves_only_when_it_has_asked(factory, monkeypatch):
    factory.champion()
    with following(factory, Models()) as (client, look):
        url = str(client.base_url)
        assert "serving: not checked" in cli("audit").out
        assert f"serving: {url} says that it serves it, on transformers" in cli("audit", "--server", url).out
        factory.champion()
        assert "serves v1 with the digest" in cli("audit", "--server", url, code=5).out
        look()
        assert cli("audit", "--server", f"{url}/v1", "--json").json["server"]["version"] == "v2"
        assert "serves other weights (v2)" in cli("audit", "v1", "--server", url).out
    assert "could not be reached" in cli("audit", "--server", url, code=1).err
    assert "takes a verdict server's URL" in cli("audit", "--server", "v1", code=2).err
    sent = []
    monkeypatch.setenv("FLEXJUDGE_API_KEY", "the-teachers")
    with http_server(
        lambda handler, _: sent.append(handler.headers["Authorization"]) or (200, {"status": "ok"})
    ) as old:
        assert "names no weights" in cli("audit", "--server", old, code=1).err and sent == [None]


WITH_A_STAND_IN_MODEL = """
from flexjudge.cli import main
from flexjudge.models import finding
from tests.support.verdict_server import Merit
finding.in_process = lambda _: lambda _: Merit()
main()
"""


@pytest.mark.slow
def test_the_command_follows_a_promotion_and_a_rollback_under_load_with_mlflow_down(factory):
    factory.champion()
    port, stop, seen = free_port(), threading.Event(), []
    words = [sys.executable, "-c", WITH_A_STAND_IN_MODEL, "serve", "--port", port]
    with (
        http_server(lambda *_: (503, b"down")) as mlflow,
        running(words, Path(), os.environ | {"MLFLOW_TRACKING_URI": mlflow, "PYTHONPATH": f"{ROOT}:{ROOT}/src"}),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
        ThreadPoolExecutor() as pool,
    ):

        def keep_asking():
            while not stop.is_set():
                seen.append(ask(client))

        eventually(lambda: answers(f"{client.base_url}/health"), 120)
        callers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            factory.champion()
            eventually(lambda: seen[-1] == "v2")
            cli("rollback")
            eventually(lambda: seen[-4:] == ["v1"] * 4)
        finally:
            stop.set()
        assert [caller.exception() for caller in callers] == [None, None]
        cli("audit", "--server", client.base_url)
    assert "Serving v2 on transformers" in next(Path().glob("*.log")).read_text()
