"""Which key goes to which host. A key for one service must not reach another."""

import hashlib
import os
import re
import secrets
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from flexjudge.errors import InputError
from flexjudge.store import Store, read
from flexjudge.store.workspace import Workspace, unless_read_only

_GENERAL = "FLEXJUDGE_API_KEY"
_HEADER = "FLEXJUDGE_HEADER"
_FOLDER = "key-hosts"
_THIS_MACHINE = {"localhost", "127.0.0.1", "::1"}

_hosts_in_this_process: dict[tuple[Path, str], str] = {}


def own_key(url: str) -> str:
    """The key that is set for this host alone. Empty where there is none."""
    return _key_in(_variable(_GENERAL, _host_of(url)))


def key_for(workspace: Workspace, url: str) -> str:
    """The host's own key, or else the general one. Never OPENAI_API_KEY. Empty where there is none."""
    return _secret_for(workspace, _host_of(url), _GENERAL)


def headers_for(workspace: Workspace, url: str, names: Sequence[str]) -> dict[str, str]:
    """Any value may be a key, so each is kept to one host as a key is."""
    headers = {}
    for name in names:
        variable = _variable(_HEADER, name)
        headers[name] = _secret_for(workspace, _host_of(url), variable)
        if not headers[name]:
            raise InputError(f"The settings name the header {name}, so put its value in {variable}.")
    return headers


def _secret_for(workspace: Workspace, host: str, general: str) -> str:
    own = _variable(general, host)
    if own in os.environ:
        return _key_in(own)
    key = _key_in(general)
    if not key:
        return ""
    noted = _noted_host(workspace, key) if workspace.read_only else _note_host(workspace.store, key, host)
    first_host = noted or _hosts_in_this_process.setdefault((workspace.path, key), host)
    if first_host != host and not {first_host, host} <= _THIS_MACHINE:
        undo = f"remove {workspace.store.uri(_FOLDER)}" if noted else "start the program again"
        may_be_empty = ", which may be empty" if general == _GENERAL else ""
        raise InputError(
            f"{general} has gone to {first_host}, so it is not sent to {host}. Put that host's key in {own}"
            f"{may_be_empty}. If {first_host} was a mistake, {undo}."
        )
    return key


def _host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def _variable(prefix: str, name: str) -> str:
    return f"{prefix}_{re.sub('[^A-Z0-9]', '_', name.upper())}"


def _key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or another character that no key has. Copy the key again.")
    return key


def _note_host(store: Store, key: str, host: str) -> str | None:
    """The key's first host. Stages run in processes and pods of their own, and share only the store."""
    try:
        salt = _first_written(store, f"{_FOLDER}/salt", secrets.token_hex(16))
        return _first_written(store, f"{_FOLDER}/{_tag(key, salt)}", host)
    except FileNotFoundError:
        # The store cannot be written to, and has no note of this key.
        return None


def _noted_host(workspace: Workspace, key: str) -> str | None:
    """The same for a client, which heeds a workspace's notes, but makes neither a note nor a workspace."""
    if not (workspace.store_location or (workspace.path / "store").exists()):
        return None
    try:
        salt = read(workspace.store, f"{_FOLDER}/salt").decode()
        return read(workspace.store, f"{_FOLDER}/{_tag(key, salt)}").decode()
    except FileNotFoundError:
        return None


def _first_written(store: Store, name: str, text: str) -> str:
    try:
        return read(store, name).decode()
    except FileNotFoundError:
        with unless_read_only():
            store.create(name, text.encode())
        return read(store, name).decode()


@cache
def _tag(key: str, salt: str) -> str:
    """Tells a team's few keys apart, but is too short to confirm a guess: one text in 65,536 has the same tag."""
    return hashlib.scrypt(key.encode(), salt=salt.encode(), n=1 << 14, r=8, p=1, dklen=2).hex()
