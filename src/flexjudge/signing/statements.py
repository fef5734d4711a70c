"""Sign a claim as an in-toto statement, and check one."""

import json
from base64 import b64decode, b64encode
from typing import ClassVar, TypeVar

from flexjudge.errors import RefusedError
from flexjudge.records.base import Record
from flexjudge.records.signatures import Envelope, Signature
from flexjudge.signing.keys import SigningKey, TrustedKeys
from flexjudge.store.workspace import TRUSTED_KEYS

SHORT_ID = 12


class Predicate(Record):
    """What a key's holder puts their name to. Its type is signed too, so that one kind never passes for another."""

    predicate_type: ClassVar[str]

    def subject(self) -> tuple[str, str]:
        """The name and the SHA-256 of what the claim is about."""
        raise NotImplementedError


C = TypeVar("C", bound=Predicate)


def sign(claim: Predicate, key: SigningKey) -> Envelope:
    name, digest = claim.subject()
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": name, "digest": {"sha256": digest}}],
        "predicateType": claim.predicate_type,
        "predicate": claim.model_dump(mode="json"),
    }
    payload = json.dumps(statement, sort_keys=True, separators=(",", ":")).encode()
    signature = Signature(keyid=key.id, sig=b64encode(key.sign(_message(payload))).decode())
    return Envelope(payload=b64encode(payload).decode(), signatures=[signature])


def verify(envelope: Envelope, kind: type[C], trusted: TrustedKeys, what: str) -> tuple[str, C]:
    """Who signed, and what they claimed. The caller must still hold the claim against the thing that it is about."""
    signer = trusted.name_of(envelope.key_id)
    if signer is None:
        raise RefusedError(
            f"{what} is signed by the key {envelope.key_id[:SHORT_ID]!r}, which is not in {TRUSTED_KEYS}."
        )
    try:
        payload = b64decode(envelope.payload, validate=True)
        is_valid = trusted.is_valid(envelope.key_id, b64decode(envelope.signatures[0].sig), _message(payload))
    except ValueError:
        is_valid = False
    if not is_valid:
        raise RefusedError(f"{what} has a signature that {signer} did not make, or was changed after signing.")
    try:
        statement = json.loads(payload)
        if statement["predicateType"] == kind.predicate_type:
            return signer, kind.model_validate(statement["predicate"])
    except (ValueError, LookupError, TypeError):
        raise RefusedError(f"{what} has a statement by {signer} that this flexjudge cannot read.") from None
    raise RefusedError(f"{what} has a signature that {signer} made for another purpose.")


def _message(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = Envelope.model_fields["payloadType"].default.encode()
    return b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)
