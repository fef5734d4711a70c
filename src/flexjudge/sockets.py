"""Claim a port, for the verdict server and for the labelling page."""

import socket
from typing import Any

from flexjudge.errors import InputError


def bound_to(family: socket.AddressFamily, address: tuple[Any, ...]) -> socket.socket:
    """Nothing listens on it yet."""
    # asyncio turns off Nagle's delay, of 40 ms a reply, only where the socket names its protocol.
    claimed = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    claimed.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        claimed.bind(address)
    except OSError as error:
        claimed.close()
        host, port, *_ = address
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Give another --port.") from None
    return claimed
