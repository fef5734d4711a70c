"""Prepare each medium once, for the threads that ask about it."""

import os
from collections.abc import Callable
from functools import lru_cache
from threading import Lock
from typing import Generic, TypeVar

from flexjudge.records.files import reading
from flexjudge.records.items import Media

_Prepared = TypeVar("_Prepared")

# An item's orders and votes follow one another, so a few entries are enough.
_ENTRIES = 16


class MediaCache(Generic[_Prepared]):
    def __init__(self, prepare: Callable[[Media], _Prepared]) -> None:
        self._prepared = lru_cache(_ENTRIES)(lambda media, _version: prepare(media))
        self._turns = [Lock() for _ in range(min(os.cpu_count() or 1, 8))]

    def get(self, media: Media) -> _Prepared:
        # A program may write each new picture over the last one.
        with reading(media.path):
            status = media.path.stat()
        # Threads that want the same medium wait for the first, and only a few decode at a time.
        with self._turns[hash(media) % len(self._turns)]:
            return self._prepared(media, (status.st_mtime_ns, status.st_size))
