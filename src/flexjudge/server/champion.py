"""Keep a server on the champion, through promotions and rollbacks. Only the store is asked."""

import math
import time
from collections.abc import Callable

from flexjudge import progress
from flexjudge.errors import FAILURES, explained
from flexjudge.registry.releases import ReleaseLog
from flexjudge.server.served import Served
from flexjudge.server.switch import Switch

# Each try hashes all the weights, so the pause doubles.
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 15, 3600


class ChampionWatch:
    def __init__(self, switch: Switch, read_log: Callable[[], ReleaseLog], find_champion: Callable[[], Served]) -> None:
        """`find_champion` verifies what it finds, as at the server's start."""
        self._switch, self._read_log, self._find_champion = switch, read_log, find_champion
        self._tried = 0
        """The length of the log at the last try."""
        self._retry_at, self._pause = 0.0, 0.0
        self._failure = ""

    def look(self) -> None:
        """Never raises. Whatever goes wrong, the version that is loaded goes on serving."""
        try:
            log = self._read_log()
        except Exception as error:
            self._report("The release log could not be read", error)
            return
        if log.champion and log.champion.weights == self._switch.current.served.weights:
            self._switch.problem = None
        elif len(log.entries) != self._tried:
            self._tried, self._pause = len(log.entries), _FIRST_RETRY_SECONDS
            self._try(log)
        elif time.monotonic() >= self._retry_at:
            self._pause = min(2 * self._pause, _LAST_RETRY_SECONDS)
            self._try(log)
        else:
            self._switch.problem = self._failure

    def _try(self, log: ReleaseLog) -> None:
        pauses_service = False
        try:
            served = self._find_champion()
            pauses_service = self._switch.must_pause_for(served)
            progress.note(f"Loading {served.label}, which is now the champion")
            self._switch.change_to(served)
        except Exception as error:
            # A try that holds up every request is not repeated until the next release.
            self._retry_at = math.inf if pauses_service else time.monotonic() + self._pause
            what = f"The champion, v{log.version}, could not be loaded" if log.champion else "There is no champion"
            self._failure = self._report(what, error)
        else:
            self._switch.problem, self._retry_at = None, 0
            progress.note(f"Serving {served.label} on {served.engine}")

    def _report(self, what: str, error: Exception) -> str:
        """The cause names paths and buckets, so it goes only to the log, and only once."""
        problem = f"{what}, so {self._switch.current.served.label} goes on serving."
        if problem != self._switch.problem:
            kind = "" if isinstance(error, FAILURES) else f"{type(error).__name__}: "
            progress.log.error(f"{problem} {kind}{explained(error)}")
        self._switch.problem = problem
        return problem
