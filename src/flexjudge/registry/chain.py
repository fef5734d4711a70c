"""An append-only, hash-chained log in the store. Entry N is created only if it is absent, so one writer wins."""

import hashlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Generic, Self, TypeVar

from flexjudge.errors import RefusedError
from flexjudge.records.base import Record
from flexjudge.records.releases import Entry
from flexjudge.store import Store, read
from flexjudge.store.workspace import Workspace

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Chain(Generic[E]):
    """The log as it stood when it was read."""

    workspace: Workspace
    folder: str
    kind: type[E]
    title: str
    entries: tuple[E, ...] = ()
    last_digest: str | None = None

    @property
    def store(self) -> Store:
        return self.workspace.store

    def caught_up(self, at_least: int = 0) -> Self:
        """With the entries that were appended since. `at_least` is a length that it is known to have had."""
        entries, last_digest = list(self.entries), self.last_digest
        for number in range(len(entries) + 1, max(at_least, self.stored_length()) + 1):
            line = self._line(number)
            entry = self.kind.decode(line, self.store.uri(self._key(number)))
            if (entry.number, entry.previous) != (number, last_digest):
                raise self._broken(number, "does not follow the entry before it")
            entries.append(entry)
            last_digest = _digest(line)
        return replace(self, entries=tuple(entries), last_digest=last_digest)

    def appended(self, content: Record) -> Self | None:
        """None where the log has grown since it was read."""
        number = len(self.entries) + 1
        entry = self.kind(
            number=number, previous=self.last_digest, actor=self.workspace.actor, time=now(), **dict(content)
        )
        line = entry.model_dump_json().encode()
        if not self.store.create(self._key(number), _sealed(line)):
            return None
        return replace(self, entries=(*self.entries, entry), last_digest=_digest(line))

    def stored_length(self) -> int:
        return highest_number(self.store, self.folder)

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
        return RefusedError(f"The {self.title} is broken: {self.store.uri(self._key(number))} {how}.")

    def _key(self, number: int) -> str:
        return f"{self.folder}/{number:06}.jsonl"


def highest_number(store: Store, folder: str) -> int:
    return max((int(name[:6]) for name in store.sizes(folder) if name[:6].isdigit()), default=0)


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _digest(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def _sealed(line: bytes) -> bytes:
    """An entry carries its own digest too, since nothing chains to the last one."""
    return b'%s\n{"sha256": "%s"}\n' % (line, _digest(line).encode())
