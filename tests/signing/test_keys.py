from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from flexjudge.errors import InputError, RefusedError
from flexjudge.signing.keys import Keys, SigningKey, TrustedKeys
from flexjudge.store.workspace import SIGNING_KEY
from tests.support.here import here
from tests.support.keys import Keyring, private_pem, public_pem

P256 = ec.generate_private_key(ec.SECP256R1())
P384 = ec.generate_private_key(ec.SECP384R1())
ED25519 = ed25519.Ed25519PrivateKey.generate()


def test_with_no_variables_there_are_no_keys():
    keys = Keys.of(here())
    assert (keys.signing, keys.trusted) == (None, None)


def test_a_key_is_known_by_the_name_of_its_public_file(monkeypatch):
    Keyring("ops", "risk.2027").use(monkeypatch, "risk.2027")
    keys = Keys.of(here())
    assert keys.trusted.names == ["ops", "risk.2027"]
    assert keys.trusted.name_of(keys.signing.id) == "risk.2027"


def test_a_key_that_was_removed_stops_counting_in_a_running_process():
    ring = Keyring("ops", "risk")
    keys = Keys(trusted_folder=ring.folder)
    assert keys.trusted.names == ["ops", "risk"]
    ring.distrust("ops")
    assert keys.trusted.names == ["risk"]


def test_a_config_map_mount_is_read_once():
    ring, mount = Keyring("ops"), Path("mount")
    mount.mkdir()
    ring.folder.rename(mount / "..2027_01_01_00_00_00.1")
    (mount / "..data").symlink_to("..2027_01_01_00_00_00.1")
    (mount / "ops.pem").symlink_to("..data/ops.pem")
    assert TrustedKeys.load(mount).names == ["ops"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (private_pem(P384), "another kind of key than P-256"),
        (private_pem(ED25519), "another kind of key than P-256"),
        (private_pem(P256, b"password"), "is encrypted"),
        (public_pem(P256), "not a P-256 private key"),
        (b"", "not a P-256 private key"),
    ],
    ids=["P-384", "Ed25519", "encrypted", "public", "empty"],
)
def test_a_private_key_that_cannot_sign_is_explained(content, said):
    Path("ops.key").write_bytes(content)
    with pytest.raises(InputError, match=f"ops.key .*{said}.*openssl"):
        SigningKey.load(Path("ops.key"))


def test_the_older_spelling_of_a_private_key_is_the_same_key():
    sec1 = P256.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    Path("ops.key").write_bytes(sec1)
    assert SigningKey.load(Path("ops.key")).id == SigningKey(P256).id


@pytest.mark.parametrize("with_header", [True, False])
def test_a_key_pasted_into_the_variable_is_never_printed(monkeypatch, with_header):
    lines = private_pem(P256).decode().splitlines()
    monkeypatch.setenv(SIGNING_KEY, "\n".join(lines if with_header else lines[1:-1]))
    with pytest.raises(InputError, match=SIGNING_KEY) as refused:
        Keys.of(here()).signing.sign(b"")
    assert lines[2] not in str(refused.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (public_pem(P384), "another kind of key than P-256"),
        (public_pem(ED25519), "another kind of key than P-256"),
        (private_pem(P256), "holds a private key"),
        (public_pem(P256) + public_pem(P384), "several keys"),
        (b"ssh-ed25519 AAAA", "not a P-256 public key"),
    ],
    ids=["P-384", "Ed25519", "private", "two", "ssh"],
)
def test_one_unusable_public_key_refuses_the_folder(content, said):
    ring = Keyring("ops")
    (ring.folder / "risk.pem").write_bytes(content)
    with pytest.raises(RefusedError, match=f"risk.pem .*{said}"):
        TrustedKeys.load(ring.folder)


def test_a_missing_or_empty_folder_trusts_nobody():
    with pytest.raises(RefusedError, match="must name a folder"):
        TrustedKeys.load(Path("absent"))
    with pytest.raises(RefusedError, match=r"holds no NAME\.pem"):
        TrustedKeys.load(Keyring().folder)


def test_one_key_under_two_names_is_refused_however_it_is_spelled():
    ring = Keyring("ops")
    (ring.folder / "risk.pem").write_bytes((ring.folder / "ops.pem").read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(RefusedError, match=r"ops\.pem and risk\.pem .* one key under two names"):
        TrustedKeys.load(ring.folder)
