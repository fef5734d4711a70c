"""The release log: append-only, hash-chained, and the only truth about which version is the champion.

MLflow aliases have no compare-and-set, so racing promoters would all win. Here entry N is created only if absent.
"""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from flexjudge.errors import RefusedError
from flexjudge.records.environment import actor
from flexjudge.records.releases import Release, Released
from flexjudge.store import Store, read


@dataclass(frozen=True)
class ReleaseLog:
    """The log as it stood when read. Appending fails if it has grown since."""

    store: Store
    name: str
    entries: tuple[Release, ...] = ()
    last_digest: str | None = None

    @classmethod
    def read(cls, store: Store, name: str) -> "ReleaseLog":
        log = cls(store, name)
        for number in range(1, log._stored_length() + 1):
            key = log._key(number)
            try:
                data = read(store, key)
            except FileNotFoundError:
                raise RefusedError(f"The release log is broken: {store.uri(key)} is missing.") from None
            line = data.partition(b"\n")[0]
            if data != _sealed(line):
                raise RefusedError(f"The release log is broken: {store.uri(key)} has changed.")
            entry = Release.decode(line, store.uri(key))
            if (entry.number, entry.previous) != (number, log.last_digest):
                raise RefusedError(f"The release log is broken: {store.uri(key)} does not follow the entry before it.")
            log = cls(store, name, (*log.entries, entry), hashlib.sha256(line).hexdigest())
        return log

    @property
    def head(self) -> Release | None:
        return self.entries[-1] if self.entries else None

    @property
    def champion(self) -> Released | None:
        return self.head.champion if self.head else None

    @property
    def version(self) -> int | None:
        """The champion's number."""
        return self.champion.version if self.champion else None

    @property
    def canary(self) -> int | None:
        return self.head.canary if self.head else None

    @property
    def standing(self) -> list[Released]:
        """The releases that were not rolled back, oldest first. The last is the champion."""
        stack: list[Released] = []
        for entry in self.entries:
            if entry.action == "rollback":
                stack.pop()
            elif entry.champion and (not stack or stack[-1].version != entry.champion.version):
                stack.append(entry.champion)
        return stack

    def append(self, **fields: Any) -> "ReleaseLog":
        number, now = len(self.entries) + 1, datetime.now(UTC).replace(microsecond=0)
        entry = Release(number=number, previous=self.last_digest, actor=actor(), time=now, **fields)
        line = entry.model_dump_json().encode()
        if not self.store.create(self._key(number), _sealed(line)):
            raise RefusedError("Another release was made at the same moment, and won. See `flexjudge models`.")
        return ReleaseLog(self.store, self.name, (*self.entries, entry), hashlib.sha256(line).hexdigest())

    def is_current(self) -> bool:
        return self._stored_length() == len(self.entries)

    def is_settled(self) -> bool:
        """Whether the alias and serving were brought into line with the last entry."""
        return not self.entries or f"{len(self.entries):06}" in self.store.sizes(f"releases/{self.name}/settled")

    def mark_settled(self) -> None:
        self.store.write(f"releases/{self.name}/settled/{len(self.entries):06}", b'{"schema_version": 1}\n')

    def _stored_length(self) -> int:
        # The marks are listed first, so that each has its entry even while another process appends.
        names = [name for part in ("settled", "log") for name in self.store.sizes(f"releases/{self.name}/{part}")]
        return max((int(name[:6]) for name in names if name[:6].isdigit()), default=0)

    def _key(self, number: int) -> str:
        return f"releases/{self.name}/log/{number:06}.jsonl"


def _sealed(line: bytes) -> bytes:
    """An entry carries its own digest too, since nothing chains to the last one."""
    return b'%s\n{"sha256": "%s"}\n' % (line, hashlib.sha256(line).hexdigest().encode())
