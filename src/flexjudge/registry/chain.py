"""An append-only, hash-chained log in the store. Entry N is created only if it is absent, so one writer wins.

A *pack* holds all of a log's entries in one object, so that reading takes a few requests however long the log is. It is
only a cache: the newest entries come from their own files, and their chain of hashes vouches for the rest.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Generic, Self, TypeVar

from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.records.base import Record
from flexjudge.records.releases import Entry, Head
from flexjudge.store import Store, read
from flexjudge.store.workspace import Workspace

E = TypeVar("E", bound=Entry)

_FROM_THEIR_FILES = 4
_SUFFIX = ".jsonl"


@dataclass(frozen=True)
class Chain(Generic[E]):
    """The log as it stood when it was read."""

    workspace: Workspace
    folder: str
    kind: type[E]
    title: str
    entries: tuple[E, ...] = ()
    lines: tuple[bytes, ...] = ()
    """Each entry as it is stored and hashed."""

    @property
    def store(self) -> Store:
        return self.workspace.store

    @property
    def head(self) -> Head:
        return Head(number=len(self.lines), digest=self.digest_at(len(self.lines)))

    def digest_at(self, number: int) -> str | None:
        """It stands for that entry and all before it."""
        return _digest(self.lines[number - 1]) if number else None

    def caught_up(self, at_least: int = 0) -> Self:
        """With the entries that were appended since. `at_least` is a length that it is known to have had."""
        known = self if self.entries else self._unpacked()
        length = max(at_least, known._stored_length())
        # A pack alone proves nothing, so at least one entry must follow it.
        if known.entries and length >= len(known.entries) + (known is not self):
            with suppress(RefusedError):
                return known._read_to(length)
        unread = replace(self, entries=(), lines=())
        return unread._read_to(max(at_least, unread._stored_length()) if known.entries else length)

    def appended(self, content: Record, finished: Callable[[E], E] = lambda entry: entry) -> Self | None:
        """None where the log has grown since it was read. `finished` may sign the entry, once it has its place."""
        head = self.head
        entry = self.kind(
            number=head.number + 1, previous=head.digest, actor=self.workspace.actor, time=now(), **dict(content)
        )
        entry = finished(entry)
        line = entry.model_dump_json().encode()
        if not self.store.create(self._key(entry.number), _sealed(line)):
            return None
        longer = replace(self, entries=(*self.entries, entry), lines=(*self.lines, line))
        longer._pack()
        return longer

    def is_current(self) -> bool:
        return self._stored_length() == len(self.entries)

    def problems(self) -> list[str]:
        """Read every entry from its own file, and name each that is not the one in the chain."""
        found = []
        for number, line in enumerate(self.lines, 1):
            try:
                if self._line(number) != line:
                    raise self._broken(number, "has changed")
            except RefusedError as error:
                found.append(str(error))
        return found

    def _stored_length(self) -> int:
        """0 where it has become shorter."""
        return highest_number(self.store, self.folder, len(self.entries), _SUFFIX)

    def _read_to(self, length: int) -> Self:
        numbers = range(len(self.entries) + 1, length + 1)
        longer = self._followed_by(map(self._line, numbers))
        if len(numbers) > _FROM_THEIR_FILES:
            longer._pack()
        return longer

    def _followed_by(self, more: Iterable[bytes]) -> Self:
        entries, lines = list(self.entries), list(self.lines)
        for number, line in enumerate(more, len(lines) + 1):
            entry = self.kind.decode(line, self.store.uri(self._key(number)))
            if (entry.number, entry.previous) != (number, _digest(lines[-1]) if lines else None):
                raise self._broken(number, "does not follow the entry before it")
            entries.append(entry)
            lines.append(line)
        return replace(self, entries=tuple(entries), lines=tuple(lines))

    def _unpacked(self) -> Self:
        with suppress(FileNotFoundError, RefusedError, InputError):
            return self._followed_by(read(self.store, self._pack_key).split(b"\n"))
        return self

    def _pack(self) -> None:
        if len(self.lines) > _FROM_THEIR_FILES and not self.workspace.read_only:
            # Someone who may only read gets the same entries, in more requests.
            with suppress(OSError, ServiceError):
                self.store.write(self._pack_key, b"\n".join(self.lines[:-_FROM_THEIR_FILES]))

    def _line(self, number: int) -> bytes:
        try:
            data = read(self.store, self._key(number))
        except FileNotFoundError:
            raise self._broken(number, "is missing") from None
        line = data.partition(b"\n")[0]
        if data != _sealed(line):
            raise self._broken(number, "has changed")
        return line

    def _broken(self, number: int, how: str) -> RefusedError:
        place = self.store.uri(self._key(number))
        return RefusedError(f"The {self.title} is broken: {place} {how}. Restore the log from a backup.")

    def _key(self, number: int) -> str:
        return f"{self.folder}/{number:06}{_SUFFIX}"

    @property
    def _pack_key(self) -> str:
        return f"packs/{self.folder}.pack"


def highest_number(store: Store, folder: str, start: int, suffix: str = "") -> int:
    """Of the numbered files from `start` on, or 0. Any other name is someone else's file."""
    names = store.names(folder, after=f"{start - 1:06}{suffix}" if start else "")
    return max((int(name[:6]) for name in names if re.fullmatch(f"[0-9]{{6}}{re.escape(suffix)}", name)), default=0)


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _digest(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def _sealed(line: bytes) -> bytes:
    """An entry carries its own digest too, since nothing chains to the last one."""
    return b'%s\n{"sha256": "%s"}\n' % (line, _digest(line).encode())
