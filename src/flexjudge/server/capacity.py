"""The bounds on what a server holds at once. What does not fit is refused at once, unless its caller cannot retry."""

import threading
from functools import partial

from flexjudge.judge.batching import Caller
from flexjudge.server.failures import StatusError

MOST_PATIENT = 1024
"""Requests at a time that may wait for room. Each holds a thread."""


class Capacity:
    """So many of something. Each caller's share comes free when that caller is answered, or hangs up."""

    def __init__(self, size: float) -> None:
        self.size, self.taken = size, 0
        self._freed = threading.Condition()

    def reserve(self, amount: int, caller: Caller, seconds: float = 0) -> None:
        """Waits that long for room."""
        with caller.interrupting(partial(self._release, 0)), self._freed:
            self._freed.wait_for(lambda: self.taken + amount <= self.size or caller.is_gone, seconds)
            if self.taken + amount > self.size:
                raise StatusError(429, "The server is full. Try again shortly.")
            self.taken += amount
        caller.on_leaving(partial(self._release, amount))

    def _release(self, amount: int) -> None:
        with self._freed:
            self.taken -= amount
            self._freed.notify_all()


class ReplyQueue:
    """Counts the replies that the model has been asked for, since one item may take one or a thousand.

    A request for over half of the queue would shut others out, or never fit. One such at a time is taken beside it.
    """

    def __init__(self, pairs: int) -> None:
        self.pairs, self.size = pairs, 2 * pairs
        self._usual, self._large = Capacity(self.size), Capacity(1)
        self.replies, self.items = Capacity(float("inf")), Capacity(float("inf"))
        """The totals of both."""
        self._patient = Capacity(MOST_PATIENT)

    def reserve(self, replies: int, items: int, caller: Caller, seconds: float = 0) -> None:
        if seconds:
            self._patient.reserve(1, caller)
        if replies > self.size / 2:
            self._large.reserve(1, caller, seconds)
        else:
            self._usual.reserve(replies, caller, seconds)
        self.replies.reserve(replies, caller)
        self.items.reserve(items, caller)
