"""The bounds on what a server holds at once. What does not fit is refused at once, and never made to wait."""

import threading
from functools import partial

from flexjudge.judge.batching import Caller
from flexjudge.server.failures import StatusError


class Capacity:
    """So many of something. Each caller's share comes free when that caller is answered, or hangs up."""

    def __init__(self, size: float) -> None:
        self.size, self.taken = size, 0
        self._lock = threading.Lock()

    def reserve(self, amount: int, caller: Caller) -> None:
        with self._lock:
            if self.taken + amount > self.size:
                raise StatusError(429, "The server is full. Try again shortly.")
            self.taken += amount
        caller.on_leaving(partial(self._release, amount))

    def _release(self, amount: int) -> None:
        with self._lock:
            self.taken -= amount


class ReplyQueue:
    """Counts the replies that the model has been asked for, since one item may take one or a thousand.

    A request for over half of the queue would shut others out, or never fit. One such at a time is taken beside it.
    """

    def __init__(self, pairs: int) -> None:
        self.pairs, self.size = pairs, 2 * pairs
        self._usual, self._large = Capacity(self.size), Capacity(1)
        self.replies, self.items = Capacity(float("inf")), Capacity(float("inf"))
        """The totals of both."""

    def reserve(self, replies: int, items: int, caller: Caller) -> None:
        if replies > self.size / 2:
            self._large.reserve(1, caller)
        else:
            self._usual.reserve(replies, caller)
        self.replies.reserve(replies, caller)
        self.items.reserve(items, caller)
