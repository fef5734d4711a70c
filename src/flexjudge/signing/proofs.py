"""A release's proof: one argument with which a server that has no store can tell that its folder was released."""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from flexjudge.errors import RefusedError
from flexjudge.records.signatures import Envelope
from flexjudge.signing.keys import SigningKey, TrustedKeys
from flexjudge.signing.statements import Predicate, sign, verify
from flexjudge.store.workspace import TRUSTED_KEYS

_FIELDS = {"registry": "the registry", "version": "version", "weights": "the weights and settings"}


class Servable(Predicate):
    """This version was released as a champion. An earlier release's proof stays valid, which a rollback needs."""

    predicate_type = "urn:flexjudge:servable:v1"

    registry: str
    version: int
    weights: str
    """The digest of the checkpoint's files, its settings among them."""

    def subject(self) -> tuple[str, str]:
        return f"{self.registry}/v{self.version}", self.weights


def prove(released: Servable, key: SigningKey) -> str:
    """Let the result out only with a release that is in the log, never in a dry run or a rehearsal."""
    return urlsafe_b64encode(sign(released, key).model_dump_json().encode()).decode()


def check_proof(proof: str | None, found: Servable, trusted: TrustedKeys) -> str:
    """Who released what the server found. Its digest must come from the very files that it will load."""
    if not proof:
        raise RefusedError(
            f"{TRUSTED_KEYS} is set, but nothing proves that this checkpoint was released. "
            "Promote it with a trusted key, or run `flexjudge sign` if it is the champion."
        )
    try:
        envelope = Envelope.model_validate_json(urlsafe_b64decode(proof))
    except ValueError:
        raise RefusedError("The release's proof is damaged, or is something else.") from None
    signer, released = verify(envelope, Servable, trusted, "The release's proof")
    for field, title in _FIELDS.items():
        signed, present = getattr(released, field), getattr(found, field)
        if signed != present:
            raise RefusedError(f"{signer} released {title} {signed}, but this server was given {present}.")
    return signer
