"""Keep a fixed number of requests in flight, so that a slow one holds up no other, and hand the replies on in order."""

import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Generic, TypeVar

from flexjudge.errors import FAILURES

_Input = TypeVar("_Input")
_Output = TypeVar("_Output")

# Results wait in memory behind a slow one. With this many for each worker, only a stuck request stalls the others.
_BACKLOG = 100
# After a failure, requests in flight are already paid for, and get this long to arrive.
_GRACE_SECONDS = 20


def ordered_map(
    jobs: Iterable[_Input],
    work: Callable[[_Input, Event], _Output],
    concurrency: int,
    known: Callable[[_Input], _Output | None] = lambda _: None,
    keep: Callable[[list[tuple[_Input, _Output]]], None] | None = None,
    key: Callable[[_Input], Hashable] | None = None,
) -> Generator[tuple[_Input, _Output]]:
    """Each job with its result, from `known` or else from `work`, which should give up once its event is set.

    `keep` is given new results as they arrive, so a kill loses little more than the work in flight. Jobs in the
    line that have the same `key` are worked on once.
    """
    line = _Line(work, keep, concurrency)
    try:
        for job in jobs:
            line.add(job, known(job), key(job) if key else None)
            yield from line.finished()
            while line.is_full():
                line.collect()
                yield from line.finished()
        while line.places:
            line.collect()
            yield from line.finished()
    except Exception:
        line.wind_up(_GRACE_SECONDS if keep else 0)
        yield from line.finished()
        raise
    finally:
        line.wind_up(0)


@dataclass
class _Place(Generic[_Input, _Output]):
    job: _Input
    result: _Output | None
    key: Hashable


class _Line(Generic[_Input, _Output]):
    def __init__(
        self,
        work: Callable[[_Input, Event], _Output],
        keep: Callable[[list[tuple[_Input, _Output]]], None] | None,
        concurrency: int,
    ) -> None:
        self.places: deque[tuple[_Input, _Place[_Input, _Output]]] = deque()
        self._by_key: dict[Hashable, _Place[_Input, _Output]] = {}
        self._work, self._keep, self._concurrency = work, keep, concurrency
        self._workers = 0
        self._outstanding = 0
        """Jobs that have been handed to the workers, and not yet collected."""
        self._stop = Event()
        self._waiting: SimpleQueue[_Place[_Input, _Output] | None] = SimpleQueue()
        self._arrivals: SimpleQueue[tuple[_Place[_Input, _Output], _Output | BaseException | None]] = SimpleQueue()

    def add(self, job: _Input, result: _Output | None, key: Hashable) -> None:
        twin = self._by_key.get(key)
        place = twin or _Place(job, result, key)
        self.places.append((job, place))
        if twin or result is not None:
            return
        if key is not None:
            self._by_key[key] = place
        self._waiting.put(place)
        self._outstanding += 1
        if self._workers < self._concurrency:
            # Not a ThreadPoolExecutor, whose workers Python waits for at exit. Ctrl-C must not wait for a slow reply.
            Thread(target=self._serve, daemon=True).start()
            self._workers += 1

    def is_full(self) -> bool:
        """Each worker has its next job ready, so that none waits while results are being stored or used."""
        return self._outstanding >= 2 * self._concurrency or len(self.places) >= _BACKLOG * self._concurrency

    def finished(self) -> Iterator[tuple[_Input, _Output]]:
        """Those at the head of the line."""
        while self.places and (result := self.places[0][1].result) is not None:
            job, place = self.places.popleft()
            self._by_key.pop(place.key, None)
            yield job, result

    def collect(self, timeout: float | None = None) -> None:
        """Wait for an arrival, and take in all that are there."""
        arrivals = [self._arrivals.get(timeout=timeout)]
        while not self._arrivals.empty():
            arrivals.append(self._arrivals.get())
        self._outstanding -= len(arrivals)
        errors, made = [], []
        for place, outcome in arrivals:
            if isinstance(outcome, BaseException):
                errors.append(outcome)
            elif outcome is not None:
                place.result = outcome
                made.append((place.job, outcome))
        if made and self._keep:
            self._keep(made)
        if errors:
            raise errors[0]

    def wind_up(self, seconds: float) -> None:
        """Keep what still arrives. The failure that ended the map is the one to report, not those that follow."""
        self._stop.set()
        for _ in range(self._workers):
            self._waiting.put(None)
        deadline = time.monotonic() + seconds
        with suppress(Empty):
            while self._outstanding:
                with suppress(*FAILURES):
                    self.collect(max(0, deadline - time.monotonic()))

    def _serve(self) -> None:
        """A worker. Once the map has stopped, it hands its jobs back undone."""
        while place := self._waiting.get():
            try:
                self._arrivals.put((place, None if self._stop.is_set() else self._work(place.job, self._stop)))
            except BaseException as error:
                self._arrivals.put((place, error))
                self._stop.set()
