"""The bounds on what a server holds at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flexjudge.server.failures import StatusError


class Capacity:
    """So many items, or so many bytes. What does not fit is refused at once, and never made to wait."""

    def __init__(self, size: int) -> None:
        self.size, self.taken = size, 0
        self._lock = threading.Lock()

    @contextmanager
    def reserve(self, amount: int) -> Iterator[None]:
        with self._lock:
            if self.taken + amount > self.size:
                raise StatusError(429, "The server is full. Try again shortly.")
            self.taken += amount
        try:
            yield
        finally:
            with self._lock:
                self.taken -= amount
