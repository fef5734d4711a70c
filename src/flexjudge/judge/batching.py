"""Let callers take turns at a model that runs one batch at a time, and drop the work of those who have gone."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from flexjudge.errors import ServiceError

_Work = TypeVar("_Work")
_Done = TypeVar("_Done")

_MOST_PAUSES = 10
# The two orders of a pair follow each other, and share the work on their image if they are in one batch.
_JOBS_IN_A_TURN = 2


class CallerGoneError(ServiceError):
    """Nobody waits for the result any more."""


class Caller:
    """Whoever waits for a result. Any thread may say that they have left."""

    def __init__(self) -> None:
        self.is_gone = False
        self._on_leaving: list[Callable[[], None]] = []
        self._lock = threading.RLock()

    def leave(self) -> None:
        with self._lock:
            self.is_gone = True
            while self._on_leaving:
                self._on_leaving.pop()()

    def on_leaving(self, action: Callable[[], None]) -> None:
        """The action runs once: at once, where the caller has already left."""
        with self._lock:
            self._on_leaving.append(action)
            if self.is_gone:
                self.leave()

    @contextmanager
    def interrupting(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Run `interrupt` if the caller leaves during the block."""
        self.on_leaving(interrupt)
        try:
            yield
        finally:
            with self._lock:
                if not self.is_gone:
                    self._on_leaving.remove(interrupt)

    def require_present(self) -> None:
        if self.is_gone:
            raise CallerGoneError("The caller has gone.")


@dataclass(eq=False)
class _Call(Generic[_Work, _Done]):
    caller: Caller
    waiting: deque[_Work]
    running: list[_Work] = field(default_factory=list)
    done: list[_Done] = field(default_factory=list)
    error: BaseException | None = None

    @property
    def wants_more(self) -> bool:
        return bool(self.waiting) and self.error is None and not self.caller.is_gone

    @property
    def is_over(self) -> bool:
        """Never while its jobs run, since their files go when it returns."""
        return not (self.wants_more or self.running)


class Batcher(Generic[_Work, _Done]):
    """Whichever thread finds the model free runs the next batch, which is dealt from all the calls in turn."""

    def __init__(self, run: Callable[[list[_Work]], Sequence[_Done]], size: int, pause: float = 0) -> None:
        """A batch starts once it is full, or no job has come for `pause` seconds."""
        self._run, self._size, self._pause = run, size, pause
        self._turns: deque[_Call[_Work, _Done]] = deque()
        self._changed = threading.Condition()
        self._busy = False

    def __call__(self, jobs: Sequence[_Work], caller: Caller) -> list[_Done]:
        call: _Call[_Work, _Done] = _Call(caller, deque(jobs))
        try:
            with self._changed:
                self._turns.append(call)
            with caller.interrupting(self._wake):
                while self._claim_model(call):
                    self._run_batch()
        finally:
            # After a failure or Ctrl-C, nobody wants the rest.
            with self._changed:
                self._turns.remove(call)
        caller.require_present()
        if call.error:
            raise call.error
        return call.done

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _claim_model(self, call: _Call[_Work, _Done]) -> bool:
        """Wait until the model is free. False where the call came to its end meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: call.is_over or not self._busy)
            if call.is_over:
                return False
            self._busy = True
            return True

    def _run_batch(self) -> None:
        calls: list[_Call[_Work, _Done]] = []
        try:
            self._await_more()
            calls = self._dealt()
            if calls:
                self._isolating(calls)
        except BaseException as error:
            for call in calls:
                call.error = error
            if not isinstance(error, Exception):
                raise
        finally:
            with self._changed:
                for call in calls:
                    call.running = []
                self._busy = False
                self._changed.notify_all()

    def _await_more(self) -> None:
        for _ in range(_MOST_PAUSES if self._pause else 0):
            before = self._waiting()
            if before >= self._size:
                return
            time.sleep(self._pause)
            if self._waiting() == before:
                return

    def _waiting(self) -> int:
        with self._changed:
            return sum(len(call.waiting) for call in self._turns if call.wants_more)

    def _dealt(self) -> list[_Call[_Work, _Done]]:
        """The calls that have jobs in the next batch. Each goes to the back of the line after its turn."""
        room = self._size
        with self._changed:
            while room and (call := next((each for each in self._turns if each.wants_more), None)):
                count = min(_JOBS_IN_A_TURN, room, len(call.waiting))
                call.running += [call.waiting.popleft() for _ in range(count)]
                room -= count
                self._turns.remove(call)
                self._turns.append(call)
            return [call for call in self._turns if call.running]

    def _isolating(self, calls: list[_Call[_Work, _Done]]) -> None:
        """A batch that fails is halved until the call at fault stands alone, since the others are strangers'."""
        try:
            results = deque(self._run([job for call in calls for job in call.running]))
        except ServiceError:
            raise
        except Exception as error:
            if len(calls) == 1:
                calls[0].error = error
                return
        else:
            for call in calls:
                call.done += [results.popleft() for _ in call.running]
            return
        half = len(calls) // 2
        self._isolating(calls[:half])
        self._isolating(calls[half:])
