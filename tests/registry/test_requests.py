"""No command's requests grow with history, apart from those that show or check all of it."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from flexjudge import Judge
from flexjudge.records.releases import Change, Decided, Registered
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow.listing import LEDGER_TAG, tag_of
from flexjudge.store import s3 as s3_store
from tests.support.commands import cli
from tests.support.here import here
from tests.support.judges import SimulatedJudge
from tests.support.services import needs_services
from tests.support.state import mlflow_of

pytestmark = needs_services


@pytest.fixture
def requests(s3, embedded, monkeypatch):
    """Every request to S3. A page of a listing holds 20 keys here, so that any long one shows."""
    made, client_of = [], s3_store._client

    def counting(**options):
        client = client_of(**options)
        client.meta.events.register("before-send.s3", lambda request, **_: made.append(request.url))
        client.meta.events.register(
            "provide-client-params.s3.ListObjectsV2", lambda params, **_: params.update(MaxKeys=20)
        )
        return client

    monkeypatch.setattr(s3_store, "_client", counting)
    return made


def grow(factory, versions, releases):
    """More blocked prompts for the tensors of v3, and releases that go to and fro between v1 and v2."""
    # As older formats left it, with no pack.
    registry = Registry(replace(here(), read_only=True), factory.name)
    ledger, log = registry.ledger(), registry.log()
    blocked, (decided,) = ledger.versions[3], ledger.decisions_on(3)[:1]
    for number in range(max(ledger.versions) + 1, versions + 1):
        digest = f"{number:064}"
        version = Registered(**dict(blocked) | {"version": number, "weights": digest})
        ledger = ledger.appended([version, Decided(**dict(decided) | {"version": number, "champion": None})])
        if number % 10 == 0:
            for kind in ("checkpoints", "lineage", "decisions"):
                registry.store.write(f"{kind}/{digest}/file", b"")
    first, second = log.entries[:2]
    while len(log.entries) < releases or log.version != 2:
        again = first if log.version == 2 else second
        log = log.append(Change(action="promote", champion=again.champion, anchors=again.anchors))
        log.mark_settled()
    mirror = mlflow_of(factory)
    mirror.point_to(log)
    with mirror.tracking.client() as client:
        client.set_registered_model_tag(factory.name, LEDGER_TAG, tag_of(ledger.chain.head))
        last = client.create_model_version(factory.name, "stands for the last").version
    with closing(sqlite3.connect(here().home / "mlflow.db")) as database, database:
        database.execute("UPDATE model_versions SET version = ? WHERE version = ?", [versions, last])
    cli("models")


def test_a_thousand_versions_cost_no_more_requests_than_twenty(requests, factory, monkeypatch):
    factory.champion()
    factory.champion()
    factory.version(0.4)

    def judge():
        with monkeypatch.context() as patched:
            patched.setattr(SimulatedJudge, "generate", lambda _, asked: [None] * len(asked))
            cli("judge", "@champion", "-q", "Which?", "-r", "x", "-r", "y", code=4)

    def costs(tokens):
        newest = lambda: f"v{Registry(here(), factory.name).versions()[-1].number}"  # noqa: E731
        commands = {
            "load": lambda: Judge.load("v2"),
            "judge": judge,
            "gate": lambda: cli("gate", "v3", code=3),
            "import": lambda: cli("import", "v3", f"--set=judge.decoding.max_new_tokens={tokens}", code=3),
            "run": factory.version,
            "promote": lambda: cli("promote", newest()),
            "rollback": lambda: cli("rollback"),
        }
        found = {}
        for name, command in commands.items():
            requests.clear()
            command()
            found[name] = len(requests)
        return found

    costs(90)
    grow(factory, versions=20, releases=10)
    short = costs(91)
    grow(factory, versions=1000, releases=200)
    long = costs(92)
    assert long["rollback"] <= 60 and long["judge"] <= 60
    assert {name: (short[name], long[name]) for name in long if long[name] > short[name]} == {}
