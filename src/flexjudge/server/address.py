"""Where the server listens, and who may call it there."""

import os
import re
import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from flexjudge.errors import InputError
from flexjudge.judge.limits import PROXIED_AUTHORIZATION
from flexjudge.server.failures import StatusError
from flexjudge.sockets import bound_to

TOKEN_VARIABLE = "FLEXJUDGE_SERVE_TOKEN"

OPEN_ROUTES = ("/health",)
"""A readiness probe sends no token."""


@dataclass(frozen=True)
class Access:
    host: str
    token: str | None = None
    behind_gateway: bool = False

    @property
    def checks_callers(self) -> bool:
        """Where nothing does, only programs on this machine may call."""
        return self.behind_gateway or self.token is not None

    def require(self, route: str, headers: Mapping[str, str]) -> None:
        if self.token and route not in OPEN_ROUTES:
            _require_token(headers.get(PROXIED_AUTHORIZATION) or headers.get("Authorization", ""), self.token)
        # Any web page can point its own name at 127.0.0.1, and then call us from the user's browser.
        if not (self.checks_callers or self._is_this_machine(headers.get("Host", self.host))):
            raise StatusError(
                421,
                f"This server has no token, so it answers only as localhost. To call it by another name, start it "
                f"with {TOKEN_VARIABLE} set, or with --behind-gateway if a proxy in front checks callers.",
            )

    def _is_this_machine(self, authority: str) -> bool:
        try:
            name = (urlsplit(f"//{authority}").hostname or "").removesuffix(".")
            is_named = name in (self.host.lower(), "localhost") or name.endswith(".localhost")
            return is_named or ip_address(name).is_loopback
        except ValueError:
            return False


def _require_token(header: str, token: str) -> None:
    scheme, _, given = header.partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), token.encode()):
        raise StatusError(401, "Send the server's token in the header Authorization: Bearer TOKEN.")


def token() -> str | None:
    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    if given and not re.fullmatch(r"[!-~]+", given):
        raise InputError(f"{TOKEN_VARIABLE} must be ASCII, with no spaces, so that a header can carry it.")
    return given or None


def bound(access: Access, port: int) -> socket.socket:
    """The port is claimed before the model loads, so that a clash shows at once. Nothing listens on it yet."""
    host = access.host
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise InputError(f"--host {host} is not an address: {error}") from None
    if not (access.checks_callers or ip_address(address[0]).is_loopback):
        raise InputError(
            f"Anyone who can reach {host} could call the judge. Set {TOKEN_VARIABLE}, or give --behind-gateway "
            "if something in front of this server checks callers."
        )
    return bound_to(family, address)
