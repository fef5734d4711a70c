"""How long to go on trying a request."""

import random
import time
from collections.abc import Callable
from threading import Event
from typing import TypeVar

from flexjudge import progress
from flexjudge.models.endpoint.faults import Fault, FaultKind

T = TypeVar("T")

RETRIES = 5
FIRST_WAIT = 0.5
# Limits are set by the minute. One that lets nothing through for longer is not about to lift.
RATE_LIMIT_SECONDS = 90.0
_LONGEST_OWN_WAIT = 8
_LONGEST_ASKED_WAIT = 600


class Retry:
    """One for each endpoint, since a rate limit is worth waiting out for as long as any request gets through."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._last_success = 0.0
        self._has_noted_limit = False

    def call(self, attempt: Callable[[], T], stop: Event, retries: int = RETRIES) -> T:
        """Raises the last Fault once trying again is pointless, or once `stop` is set."""
        started = time.monotonic()
        failures = limits = 0
        while True:
            try:
                result = attempt()
            except Fault as fault:
                if fault.kind == FaultKind.LIMITED and self._is_worth_waiting(started):
                    limits += 1
                    self._note_limit()
                elif fault.kind in (FaultKind.BROKEN, FaultKind.DOWN) and failures < retries:
                    failures += 1
                else:
                    raise
                if fault.wait and fault.wait > _LONGEST_ASKED_WAIT:
                    raise Fault(FaultKind.DOWN, f"it asks for a pause of {fault.wait:,.0f} s. {fault.cause}") from None
                if stop.wait(_pause(fault, failures + limits)):
                    raise Fault(FaultKind.DOWN, fault.cause) from None
            else:
                self._last_success = time.monotonic()
                return result

    def _is_worth_waiting(self, started: float) -> bool:
        return time.monotonic() - max(started, self._last_success) < RATE_LIMIT_SECONDS

    def _note_limit(self) -> None:
        if not self._has_noted_limit:
            self._has_noted_limit = True
            progress.note(f"{self._url} limits our rate, so some requests wait")


def _pause(fault: Fault, tries: int) -> float:
    """Doubles with each try, and varies so that requests which failed together do not return together."""
    own = min(FIRST_WAIT * 2.0 ** min(tries - 1, 10), _LONGEST_OWN_WAIT) * random.uniform(0.75, 1)
    # An endpoint that keeps asking for no pause at all still gets a short one.
    return own if fault.wait is None else max(fault.wait, own / 100)
