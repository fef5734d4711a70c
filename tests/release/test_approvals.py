"""A policy's `approvals`: no one key releases alone."""

import re

import pytest

from flexjudge.params.load import load_params
from flexjudge.params.stages import ReleaseStage
from flexjudge.records.releases import Change
from flexjudge.release.promotion import Promotion, Releaser
from flexjudge.store import read
from tests.release.test_signing import log_of
from tests.server.test_following import Models, following
from tests.support.commands import ROOT, cli, write_lines
from tests.support.here import here
from tests.support.judges import graded
from tests.support.keys import Keyring

pytestmark = pytest.mark.usefixtures("embedded")


class Office:
    def __init__(self, factory, monkeypatch):
        self.factory, self.ring, self._monkeypatch = factory, Keyring("ops", "risk", "qa"), monkeypatch
        self.needs(2)

    def needs(self, approvals, rows=None):
        policy = write_lines("policy.yaml", [{"margin": 0.15, "attempt_cap": 1, "approvals": approvals}])
        self.factory.examine(rows or graded(40), str(policy))

    def run(self, who, *words, code=0, trusting=True):
        with self._monkeypatch.context() as as_them:
            self.ring.use(as_them, who, trusting)
            return cli(*words, code=code)

    def refusal(self, who, *words, **options):
        return self.run(who, *words, "--json", code=5, **options).json["error"]

    def release(self, *options):
        version = self.factory.version()
        self.run("risk", "approve", version)
        self.run("ops", "promote", version, *options)


@pytest.fixture
def office(factory, monkeypatch):
    return Office(factory, monkeypatch)


def test_a_release_needs_a_second_key_and_one_key_never_counts_twice(office, factory):
    factory.version()
    assert "Ask 1 of qa, risk to run `flexjudge approve v1`" in office.refusal("ops", "promote", "v1")
    office.run("ops", "approve", "v1")
    office.run("stranger", "approve", "v1", trusting=False)
    assert "has that of ops." in office.refusal("ops", "promote", "v1", "--override=urgent")
    assert office.run("risk", "approve", "v1", "--json").json["approved_by"] == ["ops", "risk"]
    office.run("ops", "promote", "v1")
    assert office.run(None, "audit", "--json").json["releases"][0]["approved_by"] == ["ops", "risk"]
    assert "approved by ops and risk" in office.run(None, "models").out


def test_leaving_the_keys_out_skips_no_approval(office, factory):
    factory.version()
    for who in (None, "ops"):
        assert "which no override skips" in office.refusal(who, "promote", "v1", "--override=x", trusting=False)


@pytest.mark.slow
def test_a_candidate_s_policy_cannot_lower_the_number_and_nor_can_a_rollback(office, factory):
    office.needs(0)
    office.run("ops", "promote", factory.version())
    office.needs(2)
    office.release()
    office.needs(0)
    assert "approvals is 0, not 2" in office.refusal("ops", "promote", factory.version())
    assert "needs the approval of 2" in office.refusal("ops", "promote", "v3", "--override=x")
    office.run("ops", "rollback")
    office.run(None, "audit")
    assert "needs the approval of 2" in office.refusal("ops", "promote", factory.version())
    office.run("qa", "approve", "v4")
    office.run("ops", "promote", "v4")
    office.run("ops", "promote", factory.version())


def test_an_approval_covers_one_decision_against_one_champion(office, factory):
    office.release()
    factory.version(0.3)
    assert "also approves an override" in office.run("risk", "approve", "v2").out
    office.run("ops", "promote", "v2", "--override=x", "--dry-run")
    office.release()
    assert "needs the approval" in office.refusal("ops", "promote", "v2", "--override=x")
    office.run("risk", "approve", "v2")
    cli("gate", "v2", code=3)
    assert "needs the approval" in office.refusal("ops", "promote", "v2", "--override=x")


@pytest.mark.slow
def test_a_version_that_was_rolled_back_needs_new_approvals(office):
    office.release()
    office.release()
    office.run("risk", "rollback", "--reason=it does harm")
    assert "has that of ops." in office.refusal("ops", "promote", "v2")
    office.run("qa", "approve", "v2")
    office.run("ops", "promote", "v2")
    releases = office.run(None, "audit", "--json").json["releases"]
    assert [entry["approved_by"] for entry in releases[1:]] == [["ops", "risk"], [], ["ops", "qa"]]


@pytest.mark.slow
def test_signing_after_a_first_release_that_was_undone_takes_one_key_and_lowers_no_number(office, factory, monkeypatch):
    office.release()
    with monkeypatch.context() as failed_rollout:
        office.ring.use(failed_rollout, "ops")
        log_of(factory).append(Change(action="rollback", champion=None)).mark_settled()
    cli("models", "--rebuild")
    office.run("ops", "sign")
    office.needs(0)
    assert "needs the approval of 2" in office.refusal("ops", "promote", factory.version())


@pytest.mark.slow
def test_a_copied_or_damaged_approval_counts_for_nothing(office, factory):
    decisions = [cli("audit", factory.version(), "--json").json["version"]["decision"] for _ in range(2)]
    office.run("risk", "approve", "v1")
    office.run("ops", "approve", "v2")

    def key(version, who):
        return f"approvals/{factory.name}/{decisions[version - 1]}/{office.ring.key(who).id}.json"

    for forged in (read(here().store, key(1, "risk")), read(here().store, key(2, "ops")), b"\xff"):
        here().store.write(key(2, "risk"), forged)
        assert "has that of ops." in office.refusal("ops", "promote", "v2")


@pytest.mark.slow
def test_a_promoter_s_own_idea_of_who_is_trusted_does_not_fool_a_reader(office, factory):
    factory.version()
    office.ring.trust("puppet")
    office.run("puppet", "approve", "v1")
    office.run("ops", "promote", "v1")
    office.run("ops", "sign")
    office.ring.distrust("puppet")
    assert "needs 2 trusted keys, and has only ops" in office.run(None, "audit", "--json", code=5).json["problems"][0]
    assert "needs the approval of 2" in office.refusal("ops", "sign")
    office.run("qa", "approve", "v1")
    office.run("ops", "sign")
    office.run(None, "audit")


@pytest.mark.slow
def test_sign_does_not_let_one_key_take_on_releases_that_needed_two(office, factory, monkeypatch):
    office.release()
    office.needs(0)
    with monkeypatch.context() as forger:
        forger.setattr("flexjudge.release.promotion.required_approvals", lambda *_: [])
        for _ in range(2):
            cli("promote", factory.version(), "--override=mine")
    assert "needs the approval of 2" in office.refusal("ops", "sign")


def test_a_pipeline_stops_and_says_whose_approval_it_needs(office, factory, monkeypatch):
    factory.version()
    office.ring.distrust("qa")
    office.ring.use(monkeypatch, "ops")
    result = Releaser(here(), ReleaseStage.of(load_params("laptop"))).promote(Promotion(model="v1", automatic=True))
    assert "Ask risk to run" in result.awaits and result.champion is None and not log_of(factory).entries


@pytest.mark.slow
def test_an_amendment_needs_approvals_of_its_own(office, factory):
    office.release()
    office.run("risk", "approve", "v1")
    office.needs(2, graded(40)[1:])
    assert "flexjudge approve v1" in office.run("ops", "amend", "--reason=x", "--json", code=5).json["awaits"]
    assert len(log_of(factory).entries) == 1
    assert '"item-0": removed' in office.run("risk", "approve", "v1").out
    office.needs(2, graded(40)[2:])
    office.run("ops", "amend", "--reason=x", code=5)
    office.run("qa", "approve", "v1")
    office.run("ops", "amend", "--reason=x")
    head = office.run(None, "audit", "--json").json["releases"][-1]
    assert (head["action"], head["approved_by"], len(head["corrections"])) == ("amend", ["ops", "qa"], 2)


def without_what_varies(text):
    return re.sub(r"[0-9a-f]{12,}|\d{4}-\d\d-\d\d \d\d:\d\d|:\d{4,5}\b", "...", text).splitlines()


@pytest.mark.slow
def test_the_manual_shows_what_an_auditor_sees(office, factory, monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_ACTOR", "root")
    monkeypatch.setenv("COLUMNS", "200")
    factory.configure(registry={"name": "flexjudge"})
    factory.name = "flexjudge"
    office.ring.distrust("qa")
    office.needs(0)
    factory.champion()
    office.run("ops", "sign")
    office.needs(2)
    office.release()
    with following(factory, Models()) as (client, _):
        real = without_what_varies(office.run(None, "audit", "--server", client.base_url).out)
    manual = (ROOT / "docs/releases.md").read_text()
    shown = without_what_varies(re.search(r"\$ flexjudge audit --server \S+\n(.*?)```", manual, re.DOTALL)[1])
    assert [line for line in real if line in shown] == shown


@pytest.mark.slow
def test_the_audit_names_the_decision_that_was_released_after_a_later_one(office):
    office.release()
    cli("gate", "v1")
    decisions = [line for line in office.run(None, "audit").out.splitlines() if "── pass: " in line]
    assert ["used by release 1" in line for line in decisions] == [True, False]
