"""HTTP connections to one endpoint, kept open between requests."""

from queue import Empty, LifoQueue
from typing import Any

import httpx2

from flexjudge import __version__


class Connections:
    """A client for each request in flight. A shared one polls all its connections, under a lock, every time."""

    def __init__(self, url: str, key: str, timeout: float) -> None:
        self._idle: LifoQueue[httpx2.Client] = LifoQueue()
        self._options: dict[str, Any] = {
            "base_url": url,
            "headers": {"Authorization": f"Bearer {key or 'none'}", "User-Agent": f"flexjudge/{__version__}"},
            "timeout": httpx2.Timeout(timeout, connect=4),
            "verify": httpx2.create_ssl_context(),
            # httpx leaves the key out where a redirect goes to another host.
            "follow_redirects": True,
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
