"""Replies already made, keyed by weights, protocol, prompt and sample.

Each batch is one object named after its content, so writers never collide and a kill loses one batch at most.
"""

import hashlib
import json
from functools import lru_cache
from typing import Any

from flexjudge.store import Store, read


class ReplyCache:
    def __init__(self, store: Store, weights: str, protocol: str) -> None:
        self._store, self._folder = store, f"replies/{weights}/{protocol}"
        self._batch = lru_cache(maxsize=8)(self._read)
        self._batch_of = {
            key: name for name in sorted(store.sizes(self._folder), reverse=True) for key in self._batch(name)
        }

    def get(self, key: str) -> Any:
        return self._batch(self._batch_of[key]).get(key) if key in self._batch_of else None

    def add(self, replies: dict[str, Any]) -> None:
        data = json.dumps({"schema_version": 1, "replies": replies}).encode()
        name = _name(data)
        self._store.write(f"{self._folder}/{name}", data)
        self._batch_of |= dict.fromkeys(replies, name)

    def clear(self) -> None:
        for name in set(self._batch_of.values()):
            self._store.delete(f"{self._folder}/{name}")
        self._batch_of.clear()

    def _read(self, name: str) -> dict[str, Any]:
        """A damaged batch counts as absent, so its replies are made again."""
        data = read(self._store, f"{self._folder}/{name}")
        return json.loads(data)["replies"] if _name(data) == name else {}


def _name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:32]}.json"
