"""Keep what the decoder made of a picture, so that a later batch about it reads only the words that follow."""

from collections.abc import Hashable, Iterator
from typing import Any

from cachetools import LRUCache

from flexjudge.models.transformers.decoder import CachePart
from flexjudge.models.transformers.prefixes import Known, PrefixTree, Reading

# The laptop judge needs 6 MB for a photo, and 14 MB for a clip.
KEPT_BYTES = 500 * 10**6

Opening = tuple[Hashable, int]
"""A prompt up to the end of its last picture: what tells it from any other, and its number of tokens."""


class Openings:
    def __init__(self) -> None:
        self._kept: LRUCache[Opening, dict[CachePart, Any]] = LRUCache(KEPT_BYTES, getsizeof=_bytes_of)

    def known(self, openings: list[Opening], tree: PrefixTree) -> list[Known]:
        """There is an opening for each of the tree's prompts."""
        return [
            (nodes, self._kept[opening]) for opening, nodes in _distinct(openings, tree.paths) if opening in self._kept
        ]

    def keep(self, openings: list[Opening], reading: Reading) -> None:
        for opening, nodes in _distinct(openings, reading.paths):
            if opening not in self._kept and _bytes_of(memory := reading.memory_of(nodes)) <= KEPT_BYTES:
                self._kept[opening] = memory


def _distinct(openings: list[Opening], paths: list[list[int]]) -> Iterator[tuple[Opening, list[int]]]:
    for opening, path in dict(zip(openings, paths, strict=True)).items():
        _, length = opening
        if length:
            yield opening, path[:length]


def _bytes_of(memory: dict[CachePart, Any]) -> int:
    return sum(part.nbytes for part in memory.values())
