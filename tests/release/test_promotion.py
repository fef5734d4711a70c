"""Promotion and rollback."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from flexjudge.registry.versions import Registry
from tests.support.commands import cli
from tests.support.here import here
from tests.support.state import mlflow_of


def state(factory):
    """The champion by the log, which the alias must agree with."""
    registry = Registry(here(), factory.name)
    champion = registry.log().champion
    assert mlflow_of(factory).pointers().alias == (champion and champion.version)
    return champion and f"v{champion.version}"


def test_promote_and_roll_back(each_store, factory):
    for _ in range(3):
        factory.champion()
    assert "would be the champion" in cli("rollback", "--dry-run").out and state(factory) == "v3"
    cli("rollback", "--reason", "slow")
    assert state(factory) == "v2"
    cli("rollback")
    assert "no earlier release" in cli("rollback", code=5).err and state(factory) == "v1"
    assert "alias champion: v1 to v2" in cli("promote", "v2", "--dry-run").out and state(factory) == "v1"
    cli("promote", "v2")
    cli("promote", "v2")
    listed = cli("models", "--json").json
    assert [(entry["action"][0], entry["champion"]["version"]) for entry in listed["releases"]] == list(
        zip("ppprrp", (1, 2, 3, 2, 1, 2), strict=True)
    )
    assert "rollback to v2. slow" in cli("models").out


@pytest.mark.usefixtures("embedded")
class TestOnTheEmbeddedStore:
    @pytest.mark.slow
    def test_a_decision_against_an_earlier_champion_must_be_made_again(self, factory):
        factory.champion()
        late = factory.version()
        factory.champion()
        message = "v2 was gated against v1, but the champion is now v3. Run `flexjudge gate v2` again."
        assert message in cli("promote", late, code=5).err
        assert cli("gate", late, "--json").json["champion"]["version"] == 3
        cli("promote", late)
        assert state(factory) == late and cli("audit", late, "--json").json["ok"]

    @pytest.mark.slow
    def test_gating_again_keeps_the_versions_own_policy_unless_told_otherwise(self, factory):
        factory.champion()
        factory.configure(gate={"policy": "default"})
        strict = factory.version()
        factory.configure(gate={"policy": "laptop"})
        cli("gate", strict, code=4)
        cli("gate", strict, "--profile", "laptop")
        assert "stored in it" in cli("gate", strict, "--set", "judge.decoding.temperature=1", code=2).err

    @pytest.mark.slow
    def test_an_override_needs_a_reason_and_shows_in_every_later_audit(self, factory, monkeypatch):
        factory.champion()
        blocked = factory.version(0.6)
        assert "did not pass the gate" in cli("promote", blocked, code=5).err
        assert "needs a reason" in cli("promote", blocked, "--override", " ", code=2).err
        monkeypatch.setenv("FLEXJUDGE_ACTOR", "release-bot")
        cli("promote", blocked, "--override", "the suite is mislabelled")
        later = factory.champion()
        for version in (blocked, later):
            assert (
                "release-bot: promote to v2. OVERRIDE, because: the suite is mislabelled" in cli("audit", version).out
            )
        assert "by override" in cli("audit", blocked, "--format", "card").out

    @pytest.mark.slow
    def test_a_digest_mismatch_cannot_be_overridden_or_rolled_back_to(self, factory):
        first, _ = factory.champion(), factory.champion()
        registry = Registry(here(), factory.name)
        (registry.checkpoint(registry.find(first)).folder() / "model.safetensors").write_bytes(b"other")
        for words in (["promote", first, "--override", "hurry"], ["rollback"], ["serve", first]):
            assert "model.safetensors has changed" in cli(*words, code=5).err
        assert state(factory) == "v2"

    def test_changed_training_rows_or_another_source_in_mlflow_stop_a_promotion(self, factory):
        version, registry = factory.version(), Registry(here(), factory.name)
        rows = registry.training(registry.find(version)).folder() / "rows.jsonl"
        rows.rename("aside")
        assert "rows.jsonl is missing" in cli("promote", version, "--override=hurry", code=5).err
        Path("aside").rename(rows)
        with closing(sqlite3.connect(".flexjudge/mlflow.db")) as database, database:
            database.execute("UPDATE model_versions SET source = 'elsewhere'")
        assert "which is not its checkpoint" in cli("promote", version, code=5).err

    @pytest.mark.slow
    def test_editing_tags_in_mlflow_does_not_unblock_a_version(self, factory):
        good, blocked = factory.version(), factory.version(0.4)
        registry = Registry(here(), factory.name)
        with mlflow_of(factory).tracking.client() as client:
            client.set_model_version_tag(factory.name, blocked[1:], "flexjudge.outcome", "pass")
            assert "did not pass the gate" in cli("promote", blocked, code=5).err
            client.set_model_version_tag(factory.name, blocked[1:], "flexjudge.decision", registry.find(good).decision)
            assert "did not pass the gate" in cli("promote", blocked, code=5).err
        assert "MLflow marks v2 as pass" in cli("audit", blocked, code=5).out
        cli("models", "--rebuild")
        cli("audit", blocked)

    def test_rows_changed_after_training_are_not_registered(self, factory):
        factory.gated()
        with Path("build/curate/rows.jsonl").open("a") as file:
            file.write("\n")
        assert "was not trained on the rows" in cli("register", code=5).err

    def test_unknown_versions_are_bad_input(self, factory):
        assert "has no champion yet" in cli("audit", code=2).err
        factory.version()
        assert 'no version "v9". Its versions are v1.' in cli("promote", "v9", code=2).err

    def test_gitops_users_get_the_manifest_alone(self, factory):
        version = factory.version()
        assert "cannot read this machine's disk" in cli("promote", version, "--manifest", code=2).err and not state(
            factory
        )
        manifest = YAML().load(
            cli("promote", version, "--manifest", "--set", "serving.store_uri=pvc://models/store").out
        )
        weights = cli("models", "--json").json["versions"][0]["weights"]
        assert manifest["spec"]["predictor"]["model"]["storageUri"] == f"pvc://models/store/checkpoints/{weights}"
        assert state(factory) == version
