"""Which loaded version answers, and how another takes its place without a request being dropped."""

import threading
from collections import Counter
from collections.abc import Callable
from functools import partial

from flexjudge.errors import ServiceError
from flexjudge.judge.batching import Caller
from flexjudge.server.engine import TIMEOUT
from flexjudge.server.loading import Loaded
from flexjudge.server.served import Served


class Visit(Caller):
    """One request."""

    answered_by: str | None = None
    """The label of the version that it was given to."""


class Switch:
    """A request is answered whole by the version that it was first given to."""

    def __init__(self, served: Served, load: Callable[[Served], Loaded]) -> None:
        self._load = load
        self.current = load(served)
        self.problem: str | None = None
        """Why this may not be the version that was asked for. Any caller may read it."""
        self._users: Counter[Loaded] = Counter()
        self._is_paused = self._is_broken = False
        self._changed = threading.Condition()

    def hold(self, visit: Visit) -> Loaded:
        """The current version, which stays loaded until the visit ends."""
        with visit.interrupting(self._wake), self._changed:
            self._changed.wait_for(lambda: not self._is_paused or visit.is_gone)
            visit.require_present()
            if self._is_broken:
                raise ServiceError("No version is loaded.")
            loaded = self.current
            self._users[loaded] += 1
        visit.answered_by = loaded.served.label
        visit.on_leaving(partial(self._release, loaded))
        return loaded

    def failure(self) -> str | None:
        """Why nothing can be answered any more."""
        if self._is_broken:
            return f"{self.current.served.label} could not be loaded again. The log above says why."
        if self.current.served.engine == "vllm" and (code := self.current.engine.exit_code()) is not None:
            return f"The model's engine exited with {code}. Its log is above."
        return None

    def must_pause_for(self, served: Served) -> bool:
        """vLLM claims nearly all of each GPU, so no other model can be loaded beside it."""
        return "vllm" in (served.engine, self.current.served.engine)

    def change_to(self, served: Served) -> None:
        """Where the new version fails to load, this raises and the old one answers."""
        if self.must_pause_for(served):
            self._change_in_a_pause(served)
            return
        new = self._load(served)
        with self._changed:
            old, self.current = self.current, new
        threading.Thread(target=self._close_when_unused, args=(old,), daemon=True).start()

    def _change_in_a_pause(self, served: Served) -> None:
        old = self.current
        with self._changed:
            self._is_paused = True
        try:
            # A caller who never reads a streamed reply must not keep all others waiting.
            self._close_when_unused(old, TIMEOUT)
            try:
                self.current = self._load(served)
            except Exception:
                self.current = self._load(old.served)
                raise
        finally:
            with self._changed:
                self._is_broken = self.current is old
                self._is_paused = False
                self._changed.notify_all()

    def _close_when_unused(self, loaded: Loaded, timeout: float | None = None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: loaded not in self._users, timeout)
        loaded.close()

    def _release(self, loaded: Loaded) -> None:
        with self._changed:
            self._users -= Counter([loaded])
            self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
