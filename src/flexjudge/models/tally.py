"""Watch the replies of one piece of work, for what no single reply can show."""

from collections import Counter
from threading import Lock

from flexjudge.errors import ServiceError
from flexjudge.models.backend import FAILED, FILTERED, TIMED_OUT, Reply, Request
from flexjudge.records.base import quoted
from flexjudge.records.usage import Usage

# A server that breaks on this many items in a row is partly down, and its failures say nothing about the judge.
_LONGEST_STREAK = 8


class Tally:
    def __init__(self, name: str) -> None:
        self.usage: Usage | None = None
        self.failures: Counter[str] = Counter()
        self._name = name
        self._served_model: str | None = None
        self._has_reply = False
        self._streak: set[str] = set()
        self._lock = Lock()

    def require_same_model(self, reply: Reply) -> None:
        if not (reply.usage and reply.usage.served_model):
            return
        with self._lock:
            self._served_model = self._served_model or reply.usage.served_model
        if reply.usage.served_model != self._served_model:
            raise ModelChangedError(
                f"{self._name} answered as {quoted(self._served_model)} and then as "
                f"{quoted(reply.usage.served_model)}, so its replies are not one model's. "
                "Start afresh, without --resume and with a new revision if you set one."
            )

    def add(self, request: Request, reply: Reply) -> None:
        """Call this in the order of the requests."""
        self.require_same_model(reply)
        with self._lock:
            if reply.usage:
                self.usage = self.usage + reply.usage if self.usage else reply.usage
            if reply.failure:
                self.failures[reply.failure] += 1
            else:
                self._has_reply = True
            self._streak = self._streak | {request.item.id} if reply.failure in (FAILED, TIMED_OUT) else set()
            if len(self._streak) >= _LONGEST_STREAK:
                self._streak = set()
                raise FailureStreakError(
                    f"{self._name} gave no reply to {_LONGEST_STREAK} items in a row, up to "
                    f"{quoted(request.item.id)} ({reply.failure}). It still answers other requests."
                )

    def require_a_reply(self) -> None:
        """Where every request fails, the settings are at fault rather than the items."""
        if not self._has_reply and self.failures.keys() - {FILTERED}:
            raise ServiceError(f"{self._name} gave no reply to any request: {self.failures_in_words()}.")

    def failures_in_words(self) -> str:
        return ", ".join(f"{count:,} {cause}" for cause, count in self.failures.most_common())


class FailureStreakError(ServiceError):
    """The endpoint is up, and breaks on item after item of this work."""


class ModelChangedError(ServiceError):
    """Another model has taken the place of the one that began the work."""
