"""A checkpoint's signature in OpenSSF's model signing format. It says whose files these are, and is no release."""

import hashlib
import json
from typing import Literal

from flexjudge.errors import RefusedError
from flexjudge.records.base import Record
from flexjudge.records.signatures import Envelope
from flexjudge.signing.keys import SigningKey, TrustedKeys
from flexjudge.signing.statements import SHORT_ID, Predicate, sign, verify
from flexjudge.store import read
from flexjudge.store.bundles import MANIFEST_FILE, Bundle


class _File(Record):
    name: str
    algorithm: Literal["sha256"] = "sha256"
    digest: str


class _Files(Predicate):
    predicate_type = "https://model_signing/signature/v1.0"

    resources: list[_File]
    serialization: dict[str, str | bool] = {"method": "files", "hash_type": "sha256", "allow_symlinks": False}

    def subject(self) -> tuple[str, str]:
        joined = b"".join(bytes.fromhex(file.digest) for file in self.resources)
        return "checkpoint", hashlib.sha256(joined).hexdigest()


def sign_checkpoint(checkpoint: Bundle, key: SigningKey) -> None:
    """Signs the digests in the manifest, which the checkpoint's name vouches for, so no weights are read."""
    for folder in _folders(checkpoint):
        sigstore_bundle = {
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": {"publicKey": {"hint": key.id}, "tlogEntries": []},
            "dsseEnvelope": sign(_files_of(folder), key).model_dump(),
        }
        folder.store.write(_key(folder, key.id), json.dumps(sigstore_bundle, indent=2).encode() + b"\n")


def checkpoint_signatures(checkpoint: Bundle, trusted: TrustedKeys) -> dict[str, list[str]]:
    """The addresses of its signatures, by each trusted signer of all its folders. One that does not hold is refused."""
    found = [_signatures_of(folder, trusted) for folder in _folders(checkpoint)]
    return {name: [uris[name] for uris in found] for name in trusted.names if all(name in uris for uris in found)}


def _folders(checkpoint: Bundle) -> list[Bundle]:
    """A signature covers one folder, and a checkpoint that shares its weights lies in two."""
    holder = checkpoint.holder
    return [checkpoint] if holder.digest == checkpoint.digest else [holder, checkpoint]


def _signatures_of(checkpoint: Bundle, trusted: TrustedKeys) -> dict[str, str]:
    found = {}
    for key_id in trusted.by_id:
        uri = checkpoint.store.uri(_key(checkpoint, key_id))
        try:
            envelope = Envelope.model_validate(
                json.loads(read(checkpoint.store, _key(checkpoint, key_id)))["dsseEnvelope"]
            )
        except FileNotFoundError:
            continue
        except (ValueError, LookupError, TypeError):
            raise RefusedError(f"{uri} is not a model signature.") from None
        signer, files = verify(envelope, _Files, trusted, uri)
        if files != _files_of(checkpoint):
            raise RefusedError(f"{uri} is the signature of other files than those of {checkpoint.uri()}.")
        found[signer] = uri
    return found


def _files_of(checkpoint: Bundle) -> _Files:
    """The manifest lies among the files, and a verifier refuses any file that is not listed."""
    manifest = checkpoint.manifest()
    own = {
        name: digest for name, digest in manifest.files.items() if checkpoint.key_of(name).startswith(checkpoint.key)
    }
    digests = own | {MANIFEST_FILE: hashlib.sha256(manifest.encode()).hexdigest()}
    return _Files(resources=[_File(name=name, digest=digest) for name, digest in sorted(digests.items())])


def _key(checkpoint: Bundle, key_id: str) -> str:
    # Not `checkpoints/DIGEST.sig`: KServe downloads by prefix, and would put that among the checkpoint's files.
    return f"signatures/{checkpoint.digest}.{key_id[:SHORT_ID]}.sig"
