"""Throwaway keys."""

from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from flexjudge.signing.keys import SigningKey, TrustedKeys
from flexjudge.store.workspace import SIGNING_KEY, TRUSTED_KEYS


def private_pem(key, password=None):
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


def public_pem(key):
    return key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


class Keyring:
    """A key for any name, made on first use. Only the names that it is told to trust are in `folder`."""

    def __init__(self, *trusted, root="keys"):
        self._root = Path(root).absolute()
        self.folder = self._root / "trusted"
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in trusted:
            self.trust(name)

    def file(self, name):
        path = self._root / f"{name}.key"
        if not path.exists():
            path.write_bytes(private_pem(ec.generate_private_key(ec.SECP256R1())))
        return path

    def key(self, name):
        return SigningKey.load(self.file(name))

    def trust(self, name):
        (self.folder / f"{name}.pem").write_bytes(public_pem(self.key(name).private))

    def distrust(self, name):
        (self.folder / f"{name}.pem").unlink()

    @property
    def trusted(self):
        return TrustedKeys.load(self.folder)

    def variables(self, signer=None, trusting=True):
        """An empty value counts as unset."""
        return {
            SIGNING_KEY: str(self.file(signer)) if signer else "",
            TRUSTED_KEYS: str(self.folder) if trusting else "",
        }

    def use(self, monkeypatch, signer=None, trusting=True):
        for name, value in self.variables(signer, trusting).items():
            monkeypatch.setenv(name, value)
