"""Let threads share a model that takes one batch at a time."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

_Work = TypeVar("_Work")
Done = TypeVar("Done")

_MOST_PAUSES = 10


class Batcher(Generic[_Work, Done]):
    """Whichever caller finds the model free runs the oldest waiting jobs, its own and others' alike."""

    def __init__(self, run: Callable[[list[_Work]], list[Done]], size: int, pause: float = 0) -> None:
        """A batch starts once it is full, or no job has come for `pause` seconds."""
        self._run, self._size, self._pause = run, size, pause
        self._waiting: deque[tuple[_Work, Future[Done]]] = deque()
        self._changed = threading.Condition()
        self._busy = False

    def __call__(self, jobs: list[_Work]) -> list[Done]:
        futures: list[Future[Done]] = [Future() for _ in jobs]
        try:
            with self._changed:
                self._waiting.extend(zip(jobs, futures, strict=True))
            while self._take_turn(futures):
                self._run_batch()
            return [future.result() for future in futures]
        finally:
            # After a failure or Ctrl-C, nobody wants the rest.
            with self._changed:
                self._waiting = deque(entry for entry in self._waiting if entry[1] not in futures)

    def _take_turn(self, futures: Sequence[Future[Done]]) -> bool:
        """Wait until the model is free, and claim it. False where others settled these jobs meanwhile."""

        def settled() -> bool:
            done = [future for future in futures if future.done()]
            return len(done) == len(futures) or any(future.exception() for future in done)

        with self._changed:
            self._changed.wait_for(lambda: settled() or not self._busy)
            if settled():
                return False
            self._busy = True
            return True

    def _run_batch(self) -> None:
        batch: list[tuple[_Work, Future[Done]]] = []
        try:
            batch = self._gathered()
            for (_, future), done in zip(batch, self._run([job for job, _ in batch]), strict=True):
                future.set_result(done)
        except BaseException as error:
            for _, future in batch:
                future.set_exception(error)
            if not isinstance(error, Exception):
                raise
        finally:
            with self._changed:
                self._busy = False
                self._changed.notify_all()

    def _gathered(self) -> list[tuple[_Work, Future[Done]]]:
        for _ in range(_MOST_PAUSES if self._pause else 0):
            before = len(self._waiting)
            if before >= self._size:
                break
            time.sleep(self._pause)
            if len(self._waiting) == before:
                break
        with self._changed:
            return [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
