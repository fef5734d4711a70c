"""Recorded requests in the store. An object's name says enough to cap, expire and erase it without reading it."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import digest_of
from flexjudge.records.files import PARTIAL, medium_name
from flexjudge.records.traffic import RecordedRequest
from flexjudge.store import Store, read

FOLDER = "traffic"

_NAME = re.compile(
    r"(?P<stem>(?P<time>\d{8}T\d{12})-(?P<expires>\d{8}T\d{12})-(?P<task>[a-z]+)-(?P<weights>\w+)-(?P<id>\w+)-"
    r"(?P<sent_as>\w*))\.\w+"
)
_TIME = "%Y%m%dT%H%M%S%f"
_READ_AT_ONCE = 8
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class TrafficEntry:
    """One request's objects: its record, and one for each medium."""

    time: datetime
    expires: datetime
    task: str
    weights: str
    """The start of the digest."""
    id: str
    sent_as: str
    """A digest of the id that the caller gave, if any."""
    sizes: Mapping[str, int]
    """By the ending of each object's name."""

    @property
    def stem(self) -> str:
        return f"{self.time:{_TIME}}-{self.expires:{_TIME}}-{self.task}-{self.weights}-{self.id}-{self.sent_as}"

    @property
    def size(self) -> int:
        return sum(self.sizes.values())

    @property
    def identity(self) -> tuple[str, str, str]:
        """The same for a request that is sent again to the same version."""
        return self.weights, self.id, self.sent_as


@dataclass(frozen=True)
class NewEntry:
    entry: TrafficEntry
    contents: Mapping[str, bytes]

    @classmethod
    def of(cls, request: RecordedRequest, media: Iterable[bytes], sent_as: str | None, days: float) -> "NewEntry":
        # The record comes last, so that whoever finds it finds its media too.
        contents = {medium_name(content): content for content in media} | {"json": request.encode()}
        verdict = request.verdict
        entry = TrafficEntry(
            time=verdict.time,
            expires=verdict.time + timedelta(days=days),
            task=verdict.task,
            weights=request.weights[:12],
            id=verdict.id,
            sent_as=_hidden(sent_as) if sent_as else "",
            sizes={ending: len(content) for ending, content in contents.items()},
        )
        return cls(entry, contents)


class Names:
    """Ids that find a request: that of its content, or the one that it was sent with."""

    def __init__(self, ids: Set[str]) -> None:
        self._ids, self._hidden = ids, set(map(_hidden, ids))

    def __contains__(self, entry: TrafficEntry) -> bool:
        return entry.id in self._ids or entry.sent_as in self._hidden


class Traffic:
    """That of one registered model."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._folder = store, f"{FOLDER}/{name}"

    @classmethod
    def all_in(cls, store: Store) -> list["Traffic"]:
        return [cls(store, name) for name in store.names(FOLDER)]

    @property
    def uri(self) -> str:
        return self._store.uri(self._folder)

    def entries(self) -> list[TrafficEntry]:
        """Oldest first. Also those that have expired, and those whose writing never ended."""
        found: dict[str, re.Match[str]] = {}
        sizes: dict[str, dict[str, int]] = defaultdict(dict)
        for name, size in self._store.sizes(self._folder).items():
            if parts := _NAME.fullmatch(name):
                found[parts["stem"]] = parts
                sizes[parts["stem"]][name.partition(".")[2]] = size
        return [_entry(found[stem], sizes[stem]) for stem in sorted(found)]

    def add(self, new: NewEntry) -> None:
        for ending, content in new.contents.items():
            self._store.write(self._key(new.entry, ending), content)

    def remove(self, entries: Iterable[TrafficEntry]) -> None:
        self._store.delete_all([self._key(entry, ending) for entry in entries for ending in entry.sizes])

    def kept_and_over(
        self, erased: Names, moment: datetime, days: float | None = None
    ) -> tuple[list[TrafficEntry], list[TrafficEntry]]:
        """A request is over once it is erased, has expired, or is older than `days`."""
        kept, over = list[TrafficEntry](), list[TrafficEntry]()
        for entry in self.entries():
            is_old = days is not None and entry.time + timedelta(days=days) <= moment
            (over if is_old or entry.expires <= moment or entry in erased else kept).append(entry)
        return kept, over

    def sweep(self, over: Iterable[TrafficEntry]) -> None:
        """Also removes drafts. A server that is killed while it writes to a folder leaves one, which has no expiry."""
        self.remove(over)
        folder = self._store.path(self._folder)
        for draft in folder.glob(f".*{PARTIAL}") if folder else ():
            with suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    draft.unlink()

    def requests(self, entries: Sequence[TrafficEntry]) -> Iterator[tuple[TrafficEntry, RecordedRequest]]:
        """In the order given. Those that a server has removed meanwhile are left out."""
        with ThreadPoolExecutor(_READ_AT_ONCE) as readers:
            for start in range(0, len(entries), 16 * _READ_AT_ONCE):
                some = entries[start : start + 16 * _READ_AT_ONCE]
                progress.tick("recorded requests", start, len(entries))
                found = zip(some, readers.map(self._request, some), strict=True)
                yield from ((entry, request) for entry, request in found if request)

    def medium(self, entry: TrafficEntry, name: str) -> bytes | None:
        """None where it is gone, or is not what was recorded."""
        with suppress(FileNotFoundError):
            if name in entry.sizes and medium_name(content := read(self._store, self._key(entry, name))) == name:
                return content
        return None

    def _request(self, entry: TrafficEntry) -> RecordedRequest | None:
        key = self._key(entry, "json")
        try:
            return RecordedRequest.decode(read(self._store, key), key)
        except FileNotFoundError:
            return None
        except InputError:
            # The cause may quote what was judged.
            progress.note(f"leaving out {self._store.uri(key)}, which is damaged or from a newer flexjudge")
            return None

    def _key(self, entry: TrafficEntry, ending: str) -> str:
        return f"{self._folder}/{entry.stem}.{ending}"


def now() -> datetime:
    return datetime.now(UTC)


def _hidden(sent_as: str) -> str:
    """A caller's id may be a person's address, or anything else that no object's name should be."""
    return digest_of(sent_as.strip())[:16]


def _entry(parts: re.Match[str], sizes: Mapping[str, int]) -> TrafficEntry:
    recorded, expires = (datetime.strptime(parts[name], _TIME).replace(tzinfo=UTC) for name in ("time", "expires"))
    return TrafficEntry(recorded, expires, parts["task"], parts["weights"], parts["id"], parts["sent_as"], sizes)
