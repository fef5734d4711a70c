import json
import shutil
import subprocess
from base64 import b64decode, b64encode, urlsafe_b64encode
from pathlib import Path

import pytest

from flexjudge.errors import RefusedError
from flexjudge.signing.checkpoints import checkpoint_signatures, sign_checkpoint
from flexjudge.signing.proofs import Servable, check_proof, prove
from flexjudge.signing.statements import sign, verify
from flexjudge.store.bundles import Bundle, files_in
from flexjudge.store.workspace import Workspace
from tests.support.keys import Keyring

RELEASED = Servable(registry="judge", version=2, weights="a" * 64)


@pytest.fixture
def ring():
    return Keyring("ops", "risk")


def stored(weights=b"weights"):
    # As paths "a/b" sorts before "a.txt", and as text after it.
    contents = {"model.safetensors": weights, "a.txt": b"1", "a/b": b"2", "a/deep/größe.json": b"3", "empty": b""}
    for name, content in contents.items():
        Path("files", name).parent.mkdir(parents=True, exist_ok=True)
        Path("files", name).write_bytes(content)
    return Bundle.put(Workspace(Path("home"), str(Path("store").absolute())), "checkpoints", files_in(Path("files")))


def signature_of(checkpoint):
    [path] = Path("store").rglob(f"{checkpoint.digest}*.sig")
    return path


def test_a_proof_names_who_released_it_and_is_the_same_each_time(ring):
    proof = prove(RELEASED, ring.key("risk"))
    assert check_proof(proof, RELEASED, ring.trusted) == "risk"
    assert prove(RELEASED, ring.key("risk")) == proof


@pytest.mark.parametrize("field", list(Servable.model_fields))
def test_a_proof_holds_for_nothing_else(ring, field):
    found = RELEASED.model_copy(update={field: getattr(RELEASED, field) * 2})
    with pytest.raises(RefusedError, match=f"ops released .*{field}"):
        check_proof(prove(RELEASED, ring.key("ops")), found, ring.trusted)


def test_an_unknown_key_proves_nothing(ring):
    with pytest.raises(RefusedError, match="not in FLEXJUDGE_TRUSTED_KEYS"):
        check_proof(prove(RELEASED, ring.key("stranger")), RELEASED, ring.trusted)


@pytest.mark.parametrize("proof", [None, "", "?", "e30=", "größe"])
def test_a_missing_or_damaged_proof_is_refused(ring, proof):
    with pytest.raises(RefusedError, match=r"nothing proves|damaged"):
        check_proof(proof, RELEASED, ring.trusted)


def test_an_edited_statement_or_a_borrowed_name_is_refused(ring):
    honest, strange = sign(RELEASED, ring.key("ops")), sign(RELEASED, ring.key("stranger"))
    edited = b64encode(b64decode(honest.payload).replace(b'"version":2', b'"version":3')).decode()
    borrowed = strange.signatures[0].model_copy(update={"keyid": honest.key_id})
    for change in ({"payload": edited}, {"payload": "?"}, {"signatures": [borrowed]}):
        with pytest.raises(RefusedError, match="that ops did not make"):
            verify(honest.model_copy(update=change), Servable, ring.trusted, "It")


def test_a_checkpoint_s_signature_is_no_release(ring):
    checkpoint = stored()
    sign_checkpoint(checkpoint, ring.key("ops"))
    envelope = json.loads(signature_of(checkpoint).read_text())["dsseEnvelope"]
    proof = urlsafe_b64encode(json.dumps(envelope).encode()).decode()
    with pytest.raises(RefusedError, match="for another purpose"):
        check_proof(proof, RELEASED.model_copy(update={"weights": checkpoint.digest}), ring.trusted)


def test_each_key_s_signature_is_kept_where_a_download_by_prefix_misses_it(ring):
    checkpoint = stored()
    before = checkpoint.store.sizes("checkpoints")
    assert checkpoint_signatures(checkpoint, ring.trusted) == {}
    for name in ("ops", "risk", "stranger"):
        sign_checkpoint(checkpoint, ring.key(name))
    assert sorted(checkpoint_signatures(checkpoint, ring.trusted)) == ["ops", "risk"]
    assert checkpoint.store.sizes("checkpoints") == before


def test_another_checkpoint_s_signature_or_a_damaged_one_is_refused(ring):
    ours, other = stored(), stored(b"other weights")
    for checkpoint in (ours, other):
        sign_checkpoint(checkpoint, ring.key("ops"))
    shutil.copy(signature_of(other), signature_of(ours))
    with pytest.raises(RefusedError, match="signature of other files"):
        checkpoint_signatures(ours, ring.trusted)
    signature_of(ours).write_text("[]")
    with pytest.raises(RefusedError, match="not a model signature"):
        checkpoint_signatures(ours, ring.trusted)


@pytest.mark.slow
def test_model_signing_verifies_our_signature_on_nested_files_and_rejects_a_changed_byte(ring, monkeypatch):
    program = shutil.which("model_signing") or pytest.skip("model_signing is not on the path")
    checkpoint = stored()
    sign_checkpoint(checkpoint, ring.key("ops"))
    folder = checkpoint.store.path(checkpoint.key)
    Path("offline").mkdir()
    Path("offline/sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and os._exit(99))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path("offline").absolute()))

    def verified_by(name):
        key, signature = ring.folder / f"{name}.pem", signature_of(checkpoint)
        command = [program, "verify", "key", "--public_key", key, "--signature", signature, folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    assert verified_by("ops") == (0, "Verification succeeded\n")
    code, said = verified_by("risk")
    assert (code, "Key mismatch" in said) == (1, True)
    (folder / "a/deep/größe.json").write_bytes(b"4")
    code, said = verified_by("ops")
    assert (code, "Hash mismatch" in said) == (1, True)
