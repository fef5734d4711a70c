"""Read many prompts, computing each distinct prefix once.

The prompts are merged into a tree with a node for each token. "a b c", "a b d" and "a e" become five nodes:

    a ─ b ─ c      node   0 1 2 3 4
    │   └── d      token  a b c d e
    └── e          depth  0 1 2 2 1
                   end    5 4 3 4 5

Nodes are numbered depth first, so a node's descendants are the nodes after it and before its end. The decoder reads the
nodes as one sequence, in which each has its depth as its position and attends only to itself and its ancestors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from flexjudge.models.transformers.decoder import CachePart, attention, run_decoder

# Nodes that are read in one pass. More would spend its time on attention that the mask then discards.
_CHUNK = 320
# Exact attention costs twice as much.
_EXACT_CHUNK = 128

Known = tuple[list[int], dict[CachePart, Any]]
"""The first nodes of a prompt, and their keys and values from an earlier reading."""


@dataclass
class PrefixTree:
    paths: list[list[int]]
    """For each prompt, the node of each of its tokens."""
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)


def merge(prompts: Sequence[list[int]]) -> PrefixTree:
    tree = PrefixTree(paths=[[] for _ in prompts])
    previous: list[int] = []
    path: list[int] = []
    # In sorted order, no earlier prompt shares more with a prompt than the one just before it.
    for index, prompt in sorted(enumerate(prompts), key=lambda numbered: numbered[1]):
        path = path[: _shared_length(previous, prompt)]
        for depth in range(len(path), len(prompt)):
            path.append(len(tree.tokens))
            tree.tokens.append(prompt[depth])
            tree.depths.append(depth)
            tree.ends.append(0)
        for node in path:
            tree.ends[node] = len(tree.tokens)
        tree.paths[index] = path
        previous = prompt
    return tree


def _shared_length(first: list[int], second: list[int]) -> int:
    for length, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return length
    return min(len(first), len(second))


class Reading:
    """What a decoder makes of a tree."""

    def __init__(
        self, decoder: Any, tree: PrefixTree, embed: Callable[[Any], Any], exact: bool, known: Sequence[Known]
    ) -> None:
        """`embed` turns a tensor of the tree's tokens into the decoder's input vectors."""
        self.exact = exact
        """Whether a prompt must come out the same to the last bit in any batch. Rounding to int8 magnifies that bit."""
        self.decoder = decoder
        self.paths = tree.paths
        self.memory: dict[CachePart, Any] = {}
        """The keys and values of every node, as (heads, nodes, width)."""
        self._embed = embed
        self._tokens = torch.tensor(tree.tokens, device=decoder.device)
        self._depths = torch.tensor(tree.depths, device=decoder.device)
        self._ends = torch.tensor(tree.ends, device=decoder.device)
        is_new = torch.ones_like(self._tokens, dtype=torch.bool)
        for nodes, memory in known:
            is_new[nodes] = False
            places = torch.tensor(nodes, device=decoder.device)
            for part, by_node in memory.items():
                self._store(part, places, by_node)
        new = is_new.nonzero()[:, 0]
        read = torch.cat([self._read(chunk) for chunk in new.split(_EXACT_CHUNK if exact else _CHUNK)])
        self.states = read.new_full((len(tree.tokens), read.shape[1]), torch.nan).index_copy_(0, new, read)
        """The decoder's output at each node that was not known."""

    def memory_of(self, nodes: list[int]) -> dict[CachePart, Any]:
        places = torch.tensor(nodes, device=self.decoder.device)
        return {part: by_node.index_select(1, places) for part, by_node in self.memory.items()}

    def _store(self, part: CachePart, nodes: Any, by_node: Any) -> None:
        if part not in self.memory:
            heads, _, width = by_node.shape
            self.memory[part] = by_node.new_empty(heads, len(self._tokens), width)
        self.memory[part].index_copy_(1, nodes, by_node)

    def _read(self, chunk: Any) -> Any:
        start, stop = int(chunk[0]), int(chunk[-1]) + 1
        # The nodes from the chunk's first to its last, and the earlier ones that have descendants among those.
        context = (self._ends[:stop] > start).nonzero()[:, 0]
        node = chunk[:, None]
        is_ancestor = (context <= node) & (node < self._ends[context])

        def remember(part: CachePart, new: Any) -> Any:
            self._store(part, chunk, new[0])
            return self.memory[part].index_select(1, context)[None]

        def attend(queries: Any, keys: Any, values: Any) -> Any:
            if not self.exact:
                return attention(queries, keys, values, is_ancestor[None])
            # The other nodes change the order of a sum. In float64, that does not reach the bits that float32 keeps.
            return attention(queries.double(), keys.double(), values.double(), is_ancestor[None]).float()

        vectors = self._embed(self._tokens[chunk])
        return run_decoder(self.decoder, vectors[None], self._depths[chunk][None], remember, attend)[0]
