"""Where the server listens, and who may call it there."""

import os
import re
import socket
from ipaddress import ip_address

from flexjudge.errors import InputError

TOKEN_VARIABLE = "FLEXJUDGE_SERVE_TOKEN"


def token() -> str | None:
    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    if given and not re.fullmatch(r"[!-~]+", given):
        raise InputError(f"{TOKEN_VARIABLE} must be ASCII, with no spaces, so that a header can carry it.")
    return given or None


def bound(host: str, port: int, callers_are_checked: bool) -> socket.socket:
    """The port is claimed before the model loads, so that a clash shows at once. Nothing listens on it yet."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise InputError(f"--host {host} is not an address: {error}") from None
    if not (callers_are_checked or ip_address(address[0]).is_loopback):
        raise InputError(
            f"Anyone who can reach {host} could call the judge. Set {TOKEN_VARIABLE}, or give --behind-gateway "
            "if something in front of this server checks callers."
        )
    claimed = socket.socket(family, kind, protocol)
    claimed.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        claimed.bind(address)
    except OSError as error:
        claimed.close()
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    return claimed
