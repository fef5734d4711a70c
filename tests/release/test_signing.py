"""Signed releases, against someone who can write to the store and has no trusted key."""

import json
import shutil
from base64 import b64decode
from pathlib import Path

import pytest

from flexjudge.errors import RefusedError
from flexjudge.registry.versions import Registry
from flexjudge.release.opening import find_released
from flexjudge.server.served import find_served
from tests.support.commands import cli, shell
from tests.support.here import here
from tests.support.keys import Keyring
from tests.support.state import entry_in, lose_mlflow, mlflow_down, mlflow_of, write_entry

pytestmark = pytest.mark.usefixtures("embedded")


@pytest.fixture
def ring(monkeypatch):
    ring = Keyring("ops", "risk")
    ring.use(monkeypatch, "ops")
    return ring


def key_of(factory, number):
    return f"releases/{factory.name}/log/{number:06}.jsonl"


def log_of(factory):
    return Registry(here(), factory.name).log()


def served(factory, model="@champion"):
    return find_served(here(), model, factory.name, None, None).version


def is_refused_everywhere(factory, why):
    """With MLflow down too, so that it is the signature that shows it."""
    length = len(log_of(factory).entries)
    cli("promote", "v1", "--override=x", code=5)
    with mlflow_down():
        assert why in " ".join(cli("audit", "--json", code=5).json["problems"])
        assert why in " ".join(cli("rollback", code=5).err.split())
        for model in ("@champion", "v1"):
            with pytest.raises(RefusedError, match=why):
                served(factory, model)
        with pytest.raises(RefusedError, match=why):
            find_released(here(), factory.name, "@champion")
    return len(log_of(factory).entries) == length


@pytest.mark.slow
def test_with_no_keys_the_audit_says_that_nothing_is_signed(factory):
    factory.champion()
    assert "nothing is signed" in cli("audit").out
    assert "Set FLEXJUDGE_SIGNING_KEY" in cli("sign", code=2).err
    assert "Set FLEXJUDGE_SIGNING_KEY" in cli("approve", "v1", code=2).err


def test_a_release_is_signed_with_its_decision_its_policy_and_its_override(factory, ring, monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_ACTOR", "the director")
    ring.use(monkeypatch, "ops", trusting=False)
    factory.champion()
    cli("promote", factory.version(0.3), "--override=a drill")
    assert "signatures: not checked" in cli("audit").out
    ring.use(monkeypatch)
    found = cli("audit", "--json").json
    head = found["releases"][-1]
    signed = json.loads(b64decode(head["signature"]["payload"]))["predicate"]
    assert (signed["champion"]["decision"], signed["reason"]) == (found["version"]["decision"], "a drill")
    assert signed["policy"] == found["evidence"]["policy"] and "did not pass" in signed["overrides"]
    assert (head["actor"], head["signed_by"], list(found["signatures"])) == ("ops", "ops", ["ops"])
    assert "director" not in cli("audit").out + cli("models").out and served(factory) == "v2"


@pytest.mark.slow
def test_another_actor_and_a_hidden_override_are_caught_and_cannot_be_signed_over(factory, ring):
    factory.champion()
    cli("promote", factory.version(0.3), "--override=a drill")
    write_entry(key_of(factory, 2), entry_in(key_of(factory, 2)) | {"actor": "risk", "overrides": None, "reason": None})
    assert is_refused_everywhere(factory, "was changed after ops signed it")
    assert "risk (unverified)" in cli("audit", code=5).out
    cli("sign", code=5)


def test_every_field_of_an_entry_is_signed(factory, ring):
    factory.champion()
    honest = entry_in(key_of(factory, 1))
    edits = {
        "schema_version": 2,
        "actor": "risk",
        "time": "2020-01-01T00:00:00Z",
        "action": "amend",
        "champion": honest["champion"] | {"version": 2},
        "reason": "x",
        "overrides": "x",
        "canary": 5,
        "service": "a/b",
        "anchors": [],
        "corrections": [{"suite": "text", "item": "x", "old_label": "a", "old_content": None}],
        "suites": {"a": "b"},
        "quorum": 1,
        "approvals": [honest["signature"]],
        "proof": None,
        "signature": None,
    }
    assert honest.keys() - edits.keys() == {"number", "previous"}
    for field, value in edits.items():
        write_entry(key_of(factory, 1), honest | {field: value})
        assert log_of(factory).objection(), field
    write_entry(key_of(factory, 1), honest)
    assert log_of(factory).objection() is None


@pytest.mark.slow
@pytest.mark.parametrize(("forger", "why"), [(None, "is not signed"), ("stranger", "not in FLEXJUDGE_TRUSTED_KEYS")])
def test_nobody_signs_on_top_of_an_appended_entry(factory, ring, monkeypatch, forger, why):
    factory.champion()
    bad = factory.version(0.3)
    ring.use(monkeypatch, forger, trusting=False)
    cli("promote", bad, "--override=mine")
    ring.use(monkeypatch, "ops")
    assert is_refused_everywhere(factory, why)


@pytest.mark.slow
def test_a_signer_who_could_not_check_the_log_does_not_make_a_forged_entry_good(factory, ring, monkeypatch):
    factory.champion()
    ring.use(monkeypatch, trusting=False)
    assert "will refuse the log" in " ".join(cli("promote", factory.version(0.3), "--override=mine").err.split())
    factory.champion()
    ring.use(monkeypatch, "ops", trusting=False)
    cli("rollback")
    assert log_of(factory).version == 2 and log_of(factory).proof is None
    ring.use(monkeypatch, "ops")
    assert is_refused_everywhere(factory, "Release 3 of")


@pytest.mark.slow
def test_mlflow_does_not_follow_a_forged_rollback(factory, ring, monkeypatch):
    factory.champion()
    factory.champion()
    ring.use(monkeypatch, trusting=False)
    with mlflow_down():
        cli("rollback")
    ring.use(monkeypatch)
    factory.version()
    cli("models", "--rebuild")
    assert mlflow_of(factory).pointers().alias == 2


@pytest.mark.slow
def test_a_signature_does_not_move_to_another_entry_or_registry(factory, ring):
    factory.champion()
    factory.champion()
    first, second = entry_in(key_of(factory, 1)), entry_in(key_of(factory, 2))
    write_entry("releases/other/log/000001.jsonl", first)
    with pytest.raises(RefusedError, match=f"signature of release 1 of {factory.name}"):
        find_released(here(), "other", "@champion")
    write_entry(key_of(factory, 2), first | {"number": 2, "previous": second["previous"]})
    assert is_refused_everywhere(factory, "signature of release 1")


@pytest.mark.slow
def test_a_log_that_has_lost_its_newest_entry_is_caught_by_the_witness(factory, ring):
    factory.champion()
    factory.champion()
    here().store.delete_all([key_of(factory, 2), f"releases/{factory.name}/settled/000002"])
    assert "MLflow has seen release 2" in " ".join(cli("audit", "--json", code=5).json["problems"])
    for words in (["promote", "v2"], ["rollback"], ["sign"], ["amend", "--reason=x"]):
        assert "MLflow has seen release 2" in cli(*words, code=5).err


@pytest.mark.slow
def test_an_edited_ledger_is_caught_with_no_mlflow(factory, ring, empty_database):
    factory.champion()
    key = f"versions/{factory.name}/{len(Registry(here(), factory.name).ledger().chain.entries):06}.jsonl"
    write_entry(key, entry_in(key) | {"actor": "risk"})
    lose_mlflow(empty_database)
    assert "not the one on which ops made release 1" in " ".join(cli("audit", "--json", code=5).json["problems"])


def test_a_release_needs_a_trusted_key_and_a_dry_run_signs_nothing(factory, ring, monkeypatch):
    factory.version()
    cli("promote", "v1", "--dry-run")
    for signer, why in ((None, "must be signed"), ("stranger", "is none of those")):
        ring.use(monkeypatch, signer)
        assert why in " ".join(cli("promote", "v1", code=5).err.split())
    assert not log_of(factory).entries and not here().store.sizes("signatures")


@pytest.mark.slow
def test_a_server_takes_only_what_was_released(factory, ring):
    factory.champion()
    factory.champion()
    factory.version()
    assert [served(factory, model) for model in ("v1", "v2")] == ["v1", "v2"]
    with pytest.raises(RefusedError, match="v3 was never released"):
        served(factory, "v3")


@pytest.mark.slow
def test_sign_starts_the_use_of_keys_and_says_what_it_takes_on(factory, monkeypatch):
    factory.champion()
    factory.champion()
    Keyring("ops").use(monkeypatch, "ops")
    assert is_refused_everywhere(factory, "is not signed")
    cli("sign", "--dry-run")
    assert not here().store.sizes("signatures")
    changes = cli("sign", "--json").json["changes"]
    assert [change[:11] for change in changes[:3]] == ["takes on 1.", "takes on 2.", "release 3: "]
    assert not cli("sign", "--json").json["changes"]
    assert "A later signer answers for them" in " ".join(cli("audit", "--json").json["notes"])
    assert list(cli("audit", "v1", "--json").json["signatures"]) == ["ops"]
    assert cli("rollback", "--json").json["champion"] == 1 and served(factory) == "v1"
    cli("audit")


@pytest.mark.slow
def test_a_key_is_rotated_by_signing_with_the_new_one(factory, ring, monkeypatch):
    factory.champion()
    factory.champion()
    old_proof = log_of(factory).proof
    ring.trust("ops-2")
    ring.use(monkeypatch, "ops-2")
    assert "takes on" not in cli("sign").out
    ring.distrust("ops")
    assert log_of(factory).proof != old_proof and served(factory) == "v2"
    assert list(cli("audit", "--json").json["signatures"]) == ["ops-2"]
    cli("rollback")
    cli("audit")


def test_a_lost_checkpoint_signature_fails_the_audit_until_it_is_made_again(factory, ring):
    factory.champion()
    shutil.rmtree(here().store.path("signatures"))
    assert "has no signature" in cli("audit", "--json", code=5).json["problems"][0]
    cli("sign")
    cli("audit")


@pytest.mark.slow
def test_model_signing_verifies_each_folder_of_a_release_that_shares_its_weights(factory, ring):
    program = shutil.which("model_signing") or pytest.skip("model_signing is not on the path")
    factory.champion()
    cli("promote", f"v{cli('import', 'v1', '--set=judge.decoding.max_new_tokens=999', '--json').json['version']}")
    signatures = [Path(uri.removeprefix("file://")) for uri in cli("audit", "--json").json["signatures"]["ops"]]
    assert len(signatures) == 2
    for signature in signatures:
        folder = here().store.path(f"checkpoints/{signature.name.partition('.')[0]}")
        shell(program, "verify", "key", "--public_key", ring.folder / "ops.pem", "--signature", signature, folder)


def test_a_manifest_has_a_proof_only_once_its_release_is_in_the_log(factory, ring):
    def arguments(*options):
        made = cli("promote", "v1", "--manifest", "--set=serving.store_uri=s3://b/store", "--json", *options).json
        return made["manifest"]["spec"]["predictor"]["model"]["args"]

    factory.version()
    assert "--proof" not in " ".join(arguments("--dry-run"))
    assert arguments()[-1] == f"--proof={log_of(factory).proof}"
