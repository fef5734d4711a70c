"""Checkpoints that differ only in their settings share one copy of the weights.

The first is stored whole. A later one has its settings files, and a manifest that lists all its files and names the
first. Its digest is that of a whole copy, so nothing that is keyed by it can tell the difference.
"""

import base64
import json
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.base import digest_of
from flexjudge.store.bundles import MANIFEST_FILE, Bundle, Manifest, assembled, files_in, is_settings_file
from flexjudge.store.workspace import Workspace

_HOLDERS = "holders"
"""The store's folder that lists, by the digest of all but the settings, the checkpoints that are stored whole."""
_COMPLETE = f"{_HOLDERS}/complete/mark"

# Linux allows one argument 128 KiB.
_LONGEST_ARGUMENT = 120_000


def put_checkpoint(workspace: Workspace, folder: Path) -> Bundle:
    """Store a sealed folder, without the weights where the store has them. Safe to repeat."""
    manifest = Manifest(files=Manifest.load(folder / MANIFEST_FILE).files)
    holder = _holder_for(workspace, manifest)
    if holder in (None, manifest.digest):
        _list_as_holder(workspace, manifest)
    else:
        bucket = None if workspace.store.path("") else workspace.store_location
        manifest = Manifest(schema_version=3, files=manifest.files, weights_in=holder, bucket=bucket)
    return Bundle.put(workspace, "checkpoints", files_in(folder), manifest)


def stored_manifests(workspace: Workspace) -> dict[str, Manifest]:
    """Of every checkpoint that was stored to its end, by digest."""
    found = {digest: _manifest(workspace, digest) for digest in workspace.store.names("checkpoints")}
    return {digest: manifest for digest, manifest in found.items() if manifest}


def whole_checkpoint(workspace: Workspace, folder: Path) -> Path:
    """A checkpoint's folder with its weights, where it is one that shares them, in the store or downloaded from it."""
    if not (folder / MANIFEST_FILE).is_file():
        return folder
    manifest = Manifest.load(folder / MANIFEST_FILE)
    if manifest.weights_in is None:
        return folder
    beside = folder.resolve().with_name(manifest.weights_in)
    if beside.is_dir():
        return assembled(_weights(beside) | files_in(folder), manifest)
    if manifest.bucket and not workspace.store_location:
        workspace = replace(workspace, store_location=manifest.bucket)
    if _manifest(workspace, manifest.weights_in) is None:
        raise InputError(
            f"{folder} holds only a version's settings. Its weights are the checkpoint {manifest.weights_in}, which "
            f"{workspace.store.uri('checkpoints')} lacks. Set FLEXJUDGE_STORE to the store that it came from."
        )
    return assembled(
        _weights(Bundle(workspace, "checkpoints", manifest.weights_in).folder()) | files_in(folder), manifest
    )


def packed_settings(checkpoint: Bundle) -> str | None:
    """The settings files as one argument, for a server that is given only the holder's folder. None for the holder.

    In base64, since Kubernetes expands `$(NAME)` in an argument and KServe `{{ name }}`, and a prompt may hold both.
    """
    manifest = checkpoint.manifest()
    if manifest.weights_in is None:
        return None
    # Latin-1 keeps every byte, and the digest depends on each.
    texts = {name: checkpoint.read(name).decode("latin-1") for name in manifest.files if is_settings_file(name)}
    packed = base64.urlsafe_b64encode(zlib.compress(json.dumps(texts).encode())).decode()
    if len(packed) > _LONGEST_ARGUMENT:
        raise InputError(f"The settings in {checkpoint.uri()} are too long for a pod's arguments. Shorten the prompt.")
    return packed


def with_settings(folder: Path, packed: str) -> Path:
    """The weights in a folder under other settings. Only the digest of the result shows that it is a version."""
    try:
        texts = json.loads(zlib.decompress(base64.urlsafe_b64decode(packed)))
        settings = {name: text.encode("latin-1") for name, text in texts.items()}
    except (ValueError, AttributeError, zlib.error):
        settings = {}
    if not settings or not all(map(is_settings_file, settings)):
        raise InputError("--settings is not as `flexjudge promote` wrote it. Promote the version again.")
    whole = assembled(_weights(folder))
    for name, data in settings.items():
        (whole / name).write_bytes(data)
    return whole


def _weights(folder: Path) -> dict[str, Path]:
    return {name: path for name, path in files_in(folder).items() if not is_settings_file(name)}


def _holder_for(workspace: Workspace, manifest: Manifest) -> str | None:
    """A checkpoint that is stored whole stays so, since others may share its weights."""
    if (stored := _manifest(workspace, manifest.digest)) and stored.weights_in is None:
        return manifest.digest
    if not any(name.endswith(".safetensors") for name in manifest.files):
        return None
    _list_older_holders(workspace)
    listed = workspace.store.names(_holders_of(manifest))
    # Checkpoints come and go, so the list only says where to look.
    for digest in [stored.weights_in, *listed] if stored and stored.weights_in else listed:
        found = _manifest(workspace, digest)
        if found and found.weights_in is None and _holders_of(found) == _holders_of(manifest):
            return digest
    return None


def _list_older_holders(workspace: Workspace) -> None:
    """Once for each store, since formats 1 and 2 kept no list."""
    if workspace.store.names(_COMPLETE.rpartition("/")[0]):
        return
    for manifest in stored_manifests(workspace).values():
        if manifest.weights_in is None:
            _list_as_holder(workspace, manifest)
    workspace.store.write(_COMPLETE, b"")


def _list_as_holder(workspace: Workspace, manifest: Manifest) -> None:
    workspace.store.write(f"{_holders_of(manifest)}/{manifest.digest}", b"")


def _holders_of(manifest: Manifest) -> str:
    weights = {name: digest for name, digest in manifest.files.items() if not is_settings_file(name)}
    return f"{_HOLDERS}/{digest_of(weights)}"


def _manifest(workspace: Workspace, digest: str) -> Manifest | None:
    with suppress(RefusedError):
        return Bundle(workspace, "checkpoints", digest).manifest()
    return None
