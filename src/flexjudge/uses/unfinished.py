"""Work on its way to a file of results. It lies beside that file, so whatever ends the process loses none of it."""

import errno
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from flexjudge import progress
from flexjudge.errors import FAILURES, InputError, RefusedError
from flexjudge.judge.resuming import lasting_identity
from flexjudge.models.cache import ReplyCache, folder_of
from flexjudge.models.session import Session
from flexjudge.records.base import digest_of
from flexjudge.records.files import check_output, row_line, write_rows
from flexjudge.store.folder import FolderStore
from flexjudge.store.workspace import locked

M = TypeVar("M", bound=BaseModel)


class Unfinished:
    """Results come in order, so one slow request holds up many. Resuming therefore goes by the replies."""

    def __init__(self, out: Path, resume: bool, *inputs: Path | str | None) -> None:
        self._out, self._resume = out, resume
        check_output(out, *inputs)
        self._rows, self._replies = out.with_suffix(".unfinished.jsonl"), out.with_suffix(".unfinished.replies")
        check_output(self._rows, *inputs)

    def finish(self, judge: Session, results: Iterable[M]) -> list[M]:
        """Write the results that `judge` is about to give. Only a whole file takes the name that was asked for."""
        with self._alone():
            caches = self._take_up(judge)
            try:
                done = self._collected(results)
                write_rows(self._out, done)
            except (*FAILURES, KeyboardInterrupt):
                self._account_for(sum(cache.count() for cache in caches))
                raise
            self._rows.unlink(missing_ok=True)
            shutil.rmtree(self._replies)
        return done

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with ExitStack() as held:
            try:
                held.enter_context(locked(self._replies / "lock", wait=False))
            except BlockingIOError:
                raise RefusedError(f"Another command is writing {self._out}. Wait for it, or name another.") from None
            yield

    def _take_up(self, judge: Session) -> list[ReplyCache]:
        """Give the judge a cache here, and likewise the fallback of a cascade."""
        store = FolderStore(self._replies)
        if self._resume and self._has_replies() and not store.sizes(_folder_for(judge)):
            raise InputError(
                f"{self._replies} is the work of another judge, or of other settings. "
                "Give those again, or leave out --resume."
            )
        if not self._resume and self._has_replies():
            progress.note(f"starting afresh. Only --resume uses what an unfinished run left in {self._replies}.")
        caches = []
        for session in filter(None, (judge, judge.fallback)):
            folder = _folder_for(session)
            # The cache takes the first reply that it reads, so the latest attempt sorts first.
            own = f"{folder}/{2**63 - time.time_ns()}"
            session.cache = ReplyCache(store, folder if self._resume else own, own)
            caches.append(session.cache)
        return caches

    def _has_replies(self) -> bool:
        return any(self._replies.rglob("*.json"))

    def _collected(self, results: Iterable[M]) -> list[M]:
        """An earlier attempt's rows stay until this one has more."""
        earlier, done = self._row_count(), []
        for result in results:
            done.append(result)
            if len(done) == earlier + 1:
                write_rows(self._rows, done)
            elif len(done) > earlier:
                _append(self._rows, row_line(result))
        return done

    def _row_count(self) -> int:
        return self._rows.read_bytes().count(b"\n") if self._rows.exists() else 0

    def _account_for(self, replies: int) -> None:
        if count := self._row_count():
            progress.note(f"The first {count:,} results are in {self._rows}.")
        if replies:
            progress.note(f"{replies:,} replies are kept. If the model is still the same, go on with --resume.")
        if not self._has_replies():
            shutil.rmtree(self._replies)


def _folder_for(session: Session) -> str:
    model = session.model
    return folder_of(lasting_identity(model) or digest_of([model.name, model.revision]), session.protocol)


def _append(path: Path, line: bytes) -> None:
    """A full disk leaves no half row."""
    with path.open("ab", buffering=0) as file:
        start = file.tell()
        try:
            if file.write(line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            file.truncate(start)
            error.filename = str(path)
            raise
