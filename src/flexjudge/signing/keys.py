"""The private key that signs, and the public keys whose signatures count."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from flexjudge.errors import InputError, RefusedError
from flexjudge.store.workspace import SIGNING_KEY, TRUSTED_KEYS, Workspace

_MAKE_PRIVATE = "Make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out NAME.key`."
_MAKE_PUBLIC = "Write one with `openssl pkey -in NAME.key -pubout -out NAME.pem`."


@dataclass(frozen=True)
class SigningKey:
    private: ec.EllipticCurvePrivateKey = field(repr=False)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            data = path.read_bytes()
        except OSError as error:
            # The path is not quoted, since the variable may hold the key itself by mistake.
            raise InputError(f"{SIGNING_KEY} must name a private key's file: {error.strerror}.") from None
        try:
            key = serialization.load_pem_private_key(data, password=None)
        except TypeError:
            raise InputError(
                f"{path} is encrypted, and nothing here asks for a password. "
                "Write a plain copy with `openssl pkey -in ENCRYPTED -out NAME.key`, where only its owner can read it."
            ) from None
        except (ValueError, UnsupportedAlgorithm):
            raise InputError(f"{path} is not a P-256 private key in PEM. {_MAKE_PRIVATE}") from None
        if not (isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1)):
            raise InputError(f"{path} is another kind of key than P-256. {_MAKE_PRIVATE}")
        return cls(key)

    @property
    def id(self) -> str:
        return _id_of(self.private.public_key())

    def sign(self, message: bytes) -> bytes:
        # Signing again gives the same bytes, so a repeated step rewrites no file and restarts no pod.
        return self.private.sign(message, ec.ECDSA(hashes.SHA256(), deterministic_signing=True))


@dataclass(frozen=True)
class TrustedKeys:
    by_id: Mapping[str, tuple[str, ec.EllipticCurvePublicKey]]
    """Each key with its holder's name."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Every `NAME.pem` in the folder. One that cannot be used is an error, never a key less."""
        try:
            # Kubernetes mounts a ConfigMap as links into hidden folders, which hold the same files again.
            paths = sorted(path for path in folder.iterdir() if path.suffix == ".pem" and not path.name.startswith("."))
        except OSError as error:
            raise RefusedError(f"{TRUSTED_KEYS} must name a folder of public keys: {error.strerror}.") from None
        if not paths:
            raise RefusedError(f"{folder} holds no NAME.pem, so no signature can be trusted. {_MAKE_PUBLIC}")
        by_id: dict[str, tuple[str, ec.EllipticCurvePublicKey]] = {}
        for path in paths:
            key = _public_key(path)
            first, _ = by_id.setdefault(_id_of(key), (path.stem, key))
            if first != path.stem:
                raise RefusedError(f"{first}.pem and {path.name} in {folder} are one key under two names. Remove one.")
        return cls(by_id)

    @property
    def names(self) -> list[str]:
        return sorted(name for name, _ in self.by_id.values())

    def name_of(self, key_id: str) -> str | None:
        return self.by_id[key_id][0] if key_id in self.by_id else None

    def is_valid(self, key_id: str, signature: bytes, message: bytes) -> bool:
        try:
            self.by_id[key_id][1].verify(signature, message, ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class Keys:
    """Where the keys are. Each is read when it is first needed, so a reader never opens the private one."""

    signing_file: Path | None = None
    trusted_folder: Path | None = None

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        return cls(workspace.signing_key, workspace.trusted_keys)

    @cached_property
    def signing(self) -> SigningKey | None:
        return SigningKey.load(self.signing_file) if self.signing_file else None

    @property
    def trusted(self) -> TrustedKeys | None:
        """Read afresh each time, so that a server that follows the champion sees keys come and go."""
        return TrustedKeys.load(self.trusted_folder) if self.trusted_folder else None

    def signer(self) -> SigningKey | None:
        """The key for a new record. With trusted keys it must be one of them, or no reader would accept that."""
        trusted = self.trusted
        if trusted and not self.signing:
            raise RefusedError(f"{TRUSTED_KEYS} is set, so this must be signed. Set {SIGNING_KEY} to your key's file.")
        if trusted and self.signing and not trusted.name_of(self.signing.id):
            raise RefusedError(
                f"The key in {SIGNING_KEY} is none of those in {self.trusted_folder}: {', '.join(trusted.names)}."
            )
        return self.signing

    def required_key(self) -> SigningKey:
        if key := self.signer():
            return key
        raise InputError(f"Set {SIGNING_KEY} to your private key's file. {_MAKE_PRIVATE}")

    def own_name(self) -> str | None:
        """That of the signing key among the trusted ones."""
        trusted = self.trusted
        return trusted.name_of(self.signing.id) if trusted and self.signing else None


def _public_key(path: Path) -> ec.EllipticCurvePublicKey:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise RefusedError(f"{path}: {error.strerror}.") from None
    if b"PRIVATE KEY-----" in data:
        raise RefusedError(f"{path} holds a private key, and this folder is for public ones. {_MAKE_PUBLIC}")
    if data.count(b"-----BEGIN") > 1:
        raise RefusedError(f"{path} holds several keys. Give each a file of its own.")
    try:
        key = serialization.load_pem_public_key(data)
    except (ValueError, UnsupportedAlgorithm):
        raise RefusedError(f"{path} is not a P-256 public key in PEM. {_MAKE_PUBLIC}") from None
    if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)):
        raise RefusedError(f"{path} is another kind of key than P-256. {_MAKE_PRIVATE}")
    return key


def _id_of(key: ec.EllipticCurvePublicKey) -> str:
    """As `model-signing` works it out. The PEM is written again, so a key has one id however its file spells it."""
    pem = key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(pem).hexdigest()
