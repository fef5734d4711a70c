"""A signed statement, in the Dead Simple Signing Envelope (DSSE) that in-toto and Sigstore use."""

from typing import Literal

from pydantic import Field

from flexjudge.records.base import Record


class Signature(Record):
    keyid: str
    """The SHA-256 of the public key's PEM. It only says which key to try."""
    sig: str
    """ECDSA on P-256 with SHA-256, in base64."""


class Envelope(Record):
    payload: str
    """An in-toto statement, in base64."""
    payloadType: Literal["application/vnd.in-toto+json"] = "application/vnd.in-toto+json"
    signatures: list[Signature] = Field(min_length=1, max_length=1)

    @property
    def key_id(self) -> str:
        return self.signatures[0].keyid
