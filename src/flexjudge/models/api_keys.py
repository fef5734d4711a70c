"""Which key goes to which host. A key for one service must not reach another."""

import hashlib
import os
import re
import secrets
from functools import cache
from urllib.parse import urlsplit

from flexjudge.errors import InputError
from flexjudge.store import Store, read
from flexjudge.store.locations import open_store, unless_read_only

_GENERAL = "FLEXJUDGE_API_KEY"
_FOLDER = "key-hosts"

_hosts_in_this_process: dict[tuple[str, str], str] = {}


def key_for(url: str, any_key: bool = True) -> str:
    """The host's own key, or with `any_key` the general one. Never OPENAI_API_KEY. Empty where there is none."""
    host = urlsplit(url).hostname or ""
    own = f"{_GENERAL}_{re.sub('[^A-Z0-9]', '_', host.upper())}"
    if own in os.environ or not any_key:
        return _key_in(own)
    key = _key_in(_GENERAL)
    if not key:
        return ""
    store = open_store()
    first_host = _first_host(store, key, host)
    if first_host != host:
        raise InputError(
            f"{_GENERAL} has gone to {first_host}, so it is not sent to {host}. Put that host's key in {own}, which "
            f"may be empty. If {first_host} was a mistake, remove {store.uri(_FOLDER)}."
        )
    return key


def _key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or another character that no key has. Copy the key again.")
    return key


def _first_host(store: Store, key: str, host: str) -> str:
    """Stages run in processes and pods of their own, and share only the store."""
    try:
        salt = _first_written(store, f"{_FOLDER}/salt", secrets.token_hex(16))
        return _first_written(store, f"{_FOLDER}/{_tag(key, salt)}", host)
    except FileNotFoundError:
        # The workspace is read-only, and has no note of this key.
        return _hosts_in_this_process.setdefault((store.uri(_FOLDER), key), host)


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
