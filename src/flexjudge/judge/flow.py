"""Keep a fixed number of requests in flight, so that a slow one holds up no other, and hand the replies on in order."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Generic, TypeVar

from flexjudge.errors import FAILURES

Job = TypeVar("Job")
Result = TypeVar("Result")

# Results wait in memory behind a slow one. With this many for each worker, only a stuck request stalls the others.
_BACKLOG = 100
# After a failure, requests in flight are already paid for, and get this long to arrive.
_GRACE_SECONDS = 20


def flow(
    jobs: Iterable[Job],
    work: Callable[[Job, Event], Result],
    concurrency: int,
    known: Callable[[Job], Result | None] = lambda _: None,
    keep: Callable[[list[tuple[Job, Result]]], None] | None = None,
) -> Generator[tuple[Job, Result]]:
    """Each job with its result, from `known` or else from `work`, which should give up once its event is set.

    `keep` is given new results as they arrive, before more work starts. So a kill loses only the work in flight.
    """
    line = _Line(work, keep)
    try:
        for job in jobs:
            line.add(job, known(job))
            yield from line.finished()
            while line.running >= concurrency or len(line.places) >= _BACKLOG * concurrency:
                line.collect()
                yield from line.finished()
        while line.places:
            line.collect()
            yield from line.finished()
    except Exception:
        line.wind_up(_GRACE_SECONDS if keep else 0)
        raise
    finally:
        line.wind_up(0)


@dataclass
class _Place(Generic[Job, Result]):
    job: Job
    result: Result | None


class _Line(Generic[Job, Result]):
    def __init__(
        self, work: Callable[[Job, Event], Result], keep: Callable[[list[tuple[Job, Result]]], None] | None
    ) -> None:
        self.places: deque[_Place[Job, Result]] = deque()
        self.running = 0
        self._work, self._keep = work, keep
        self._stop = Event()
        self._arrivals: SimpleQueue[tuple[_Place[Job, Result], Result | BaseException]] = SimpleQueue()

    def add(self, job: Job, result: Result | None) -> None:
        place = _Place(job, result)
        self.places.append(place)
        if result is None:
            # Not a thread pool, whose workers Python waits for at exit. Ctrl-C must not wait for a slow reply.
            Thread(target=self._run, args=(place,), daemon=True).start()
            self.running += 1

    def finished(self) -> Iterator[tuple[Job, Result]]:
        """Those at the head of the line."""
        while self.places and (result := self.places[0].result) is not None:
            yield self.places.popleft().job, result

    def collect(self, timeout: float | None = None) -> None:
        """Wait for an arrival, and take in all that are there."""
        arrivals = [self._arrivals.get(timeout=timeout)]
        while not self._arrivals.empty():
            arrivals.append(self._arrivals.get())
        self.running -= len(arrivals)
        errors, made = [], []
        for place, outcome in arrivals:
            if isinstance(outcome, BaseException):
                errors.append(outcome)
            else:
                place.result = outcome
                made.append((place.job, outcome))
        if made and self._keep:
            self._keep(made)
        if errors:
            raise errors[0]

    def wind_up(self, seconds: float) -> None:
        """Keep what still arrives. The failure that ended the flow is the one to report, not those that follow."""
        self._stop.set()
        deadline = time.monotonic() + seconds
        with suppress(Empty):
            while self.running:
                with suppress(*FAILURES):
                    self.collect(max(0, deadline - time.monotonic()))

    def _run(self, place: _Place[Job, Result]) -> None:
        try:
            self._arrivals.put((place, self._work(place.job, self._stop)))
        except BaseException as error:
            self._arrivals.put((place, error))
