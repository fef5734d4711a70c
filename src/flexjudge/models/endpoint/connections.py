"""Send requests to a host, with the secrets that are meant for it alone."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from queue import Empty, LifoQueue
from typing import Any

import httpx2

from flexjudge import __version__

# A shorter key is a placeholder such as "none", and an ordinary word in a reply.
_SHORTEST_REAL_KEY = 8
# A header's value is often a name, such as a team's, which a reply may well hold.
_SHORTEST_KEY_IN_A_HEADER = 16


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str
    headers: Mapping[str, str]
    """By their names in lower case."""

    def hidden_in_reply(self, text: str) -> str:
        """What an endpoint says is stored, and some quote the request's headers."""
        keys = self._values(_SHORTEST_KEY_IN_A_HEADER)
        return _hidden(text, [*keys, self.key] if len(self.key) >= _SHORTEST_REAL_KEY else keys)

    def hidden_in_error(self, text: str) -> str:
        return _hidden(text, [self.key, *self._values(_SHORTEST_REAL_KEY)])

    def _values(self, shortest: int) -> list[str]:
        return [value.removeprefix("Bearer ") for value in self.headers.values() if len(value) >= shortest]


def _hidden(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def deployment_in(url: str) -> str | None:
    """On Azure a URL names its model, and has no list of models under it."""
    found = re.search("/openai/deployments/([^/?]+)", url)
    return found[1] if found else None


class Connections:
    """A client for each request in flight. A shared one polls all its connections, under a lock, every time."""

    def __init__(self, url: str, credentials: Credentials, timeout: float) -> None:
        address, _, query = url.partition("?")
        # Hosts show their users the address of this route, rather than the base.
        self._base = httpx2.URL(address.rstrip("/").removesuffix("/chat/completions"))
        self._secrets = _key_header(credentials.key, is_azure=bool(query)) | dict(credentials.headers)
        self._idle: LifoQueue[httpx2.Client] = LifoQueue()
        self._options: dict[str, Any] = {
            "base_url": self._base,
            "params": query,
            "headers": {"user-agent": f"flexjudge/{__version__}"} | self._secrets,
            "timeout": httpx2.Timeout(timeout, connect=4),
            "verify": httpx2.create_ssl_context(),
            "follow_redirects": True,
            "event_hooks": {"request": [self._keep_secrets_to_the_host]},
        }

    def send(self, route: str, body: dict[str, Any] | None) -> httpx2.Response:
        try:
            client = self._idle.get_nowait()
        except Empty:
            client = httpx2.Client(**self._options)
        try:
            return client.request("POST" if body else "GET", route, json=body)
        finally:
            self._idle.put(client)

    def _keep_secrets_to_the_host(self, request: httpx2.Request) -> None:
        """After a redirect, httpx itself would leave out only `Authorization`."""
        places = (self._base.scheme, self._base.port), ("https", None)
        if request.url.host != self._base.host or (request.url.scheme, request.url.port) not in places:
            for name in self._secrets:
                request.headers.pop(name, None)


def _key_header(key: str, is_azure: bool) -> dict[str, str]:
    """Azure takes a key in a header of its own, and only a token of Entra's, which is a JWT, as a bearer's."""
    if is_azure and key and not key.startswith("eyJ"):
        return {"api-key": key}
    return {"authorization": f"Bearer {key or 'none'}"}
