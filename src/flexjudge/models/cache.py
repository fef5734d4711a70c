"""Replies already made, keyed by weights, protocol, prompt and sample.

Each batch is one object named after its content, so writers never collide and a kill loses only unsaved replies. Small
objects are merged as they pile up, so that a cache on S3 opens in about one request for each thousand replies.
"""

import hashlib
import json
import os
import tempfile
import weakref
from collections.abc import Callable, Sequence
from threading import RLock
from typing import Any

from flexjudge.errors import ServiceError
from flexjudge.models.backend import Reply
from flexjudge.records.usage import Usage
from flexjudge.store import Store, read

# Objects are merged until they hold this many replies, and those again. So no reply is written more than three times.
_SIZES = (32, 1024)
_ROOT = "replies"

CachedReplies = dict[str, Any]


def folder_of(identity: str, protocol: str) -> str:
    return f"{_ROOT}/{identity}/{protocol}"


class ReplyCache:
    def __init__(self, store: Store, folder: str, own: str | None = None, outdated: Sequence[str] = ()) -> None:
        """Reads all that is under `folder`, and writes to the folder `own` if there is one.

        The `outdated` objects are not read. They are deleted once there is a new reply to take their place.
        """
        self._store, self._folder, self._own = store, folder, own or folder
        self._outdated = list(outdated)
        self._lock = RLock()
        self._replies = _Shelf()
        self._small: dict[int, dict[str, CachedReplies]] = {size: {} for size in _SIZES}
        """By the size that they fall short of: the objects that are yet to be merged."""
        self._may_merge = True
        self._is_loaded = False

    def load(self, may_merge: bool = True) -> None:
        """Happens at first use. Without `may_merge`, it and later reads write nothing."""
        with self._lock:
            if not self._is_loaded:
                self._may_merge = may_merge
                self._read_all(self._folder)
                self._is_loaded = True

    def count(self) -> int:
        """Of the replies that have been loaded or added."""
        return len(self._replies)

    def get(self, key: str) -> Any:
        self.load()
        with self._lock:
            return self._replies.get(key)

    def add(self, replies: CachedReplies) -> None:
        if not replies:
            return
        self.load()
        with self._lock:
            self._store.delete_all(self._outdated)
            self._outdated = []
            name = _write(self._store, self._own, replies)
            self._replies.add(replies)
            self._merge_when_due(name, replies)

    def _read_all(self, folder: str) -> None:
        """An object that vanishes has been merged by another process, into one that a second listing shows."""
        seen = set(self._outdated)
        complete = False
        while not complete:
            complete = True
            for name in sorted({f"{folder}/{name}" for name in self._store.sizes(folder)} - seen):
                seen.add(name)
                try:
                    replies = _read(self._store, name)
                except FileNotFoundError:
                    complete = False
                    continue
                self._replies.add(replies)
                self._merge_when_due(name, replies)
        # What is left may belong to a writer that is still at work, and will merge it too.
        for objects in self._small.values():
            objects.clear()

    def _merge_when_due(self, name: str, replies: CachedReplies) -> None:
        size = next((size for size in _SIZES if len(replies) < size), None)
        if size is None or not replies or not self._may_merge:
            return
        objects = self._small[size]
        objects[name] = replies
        # Of two replies under one key, the first stays.
        together: CachedReplies = {}
        for held in reversed(objects.values()):
            together |= held
        if len(together) < size:
            return
        try:
            # In this order, and into a larger object than any that it replaces, so that no kill or race loses a reply.
            merged = _write(self._store, self._own, together)
            self._store.delete_all(list(objects))
        except (OSError, ServiceError):
            # A store that may only be read, or added to, still serves as a cache.
            self._may_merge = False
            return
        objects.clear()
        self._merge_when_due(merged, together)


def stored_reply(reply: Reply, item: str) -> list[Any]:
    """With its item's id, by which an erasure finds it."""
    usage = reply.usage and reply.usage.model_dump(exclude_defaults=True)
    return [reply.text, reply.cut_off, reply.failure, usage, item]


def restored_reply(stored: list[Any] | None) -> Reply | None:
    """The first format had only the text and whether it was cut off."""
    if not stored:
        return None
    text, cut_off, *later = stored
    failure, usage = [*later, None, None][:2]
    return Reply(text, cut_off, failure, None if usage is None else Usage(**usage))


def forget_replies(store: Store, is_unwanted: Callable[[str, str | None], bool], drop_damaged: bool) -> None:
    """Take replies out of all caches. Each is judged by its text and its item's id, which older formats lack."""

    def is_kept(stored: list[Any] | None) -> bool:
        # A probe's answer is a list of numbers.
        if not (stored and isinstance(stored[0], str)):
            return True
        return not is_unwanted(stored[0], stored[4] if len(stored) > 4 else None)

    for name in [f"{_ROOT}/{name}" for name in store.sizes(_ROOT)]:
        replies = _read(store, name)
        kept = {key: stored for key, stored in replies.items() if is_kept(stored)}
        if kept and kept != replies:
            _write(store, name.rpartition("/")[0], kept)
        if kept != replies or (drop_damaged and not replies):
            store.delete(name)


def _write(store: Store, folder: str, replies: CachedReplies) -> str:
    data = json.dumps({"schema_version": 1, "replies": replies}).encode()
    name = f"{folder}/{_file_name(data)}"
    store.write(name, data)
    return name


def _read(store: Store, name: str) -> CachedReplies:
    """A damaged object counts as absent, so its replies are made again."""
    data = read(store, name)
    return json.loads(data)["replies"] if name.endswith(f"/{_file_name(data)}") else {}


class _Shelf:
    """Replies in a temporary file, so that the store is read once and only their keys take memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as the shelf)
        weakref.finalize(self, self._file.close)
        self._end = 0
        self._places: dict[str, tuple[int, int]] = {}

    def __len__(self) -> int:
        return len(self._places)

    def add(self, replies: CachedReplies) -> None:
        for key, reply in replies.items():
            if key not in self._places:
                length = self._file.write(json.dumps(reply).encode())
                self._places[key] = self._end, length
                self._end += length
        self._file.flush()

    def get(self, key: str) -> Any:
        if key not in self._places:
            return None
        start, length = self._places[key]
        return json.loads(os.pread(self._file.fileno(), length, start))


def _file_name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:32]}.json"
