"""Run a decoder over many sequences, computing each distinct prefix once.

Prompts are merged into a tree of tokens, so an image or a question that they share is read once. While replies are
written, samples that have agreed so far are one branch, which splits when they part.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

# Tokens of the tree that are read in one pass. More would spend its time on attention that the mask then discards.
_CHUNK = 320


class _Cache:
    """Stands in for transformers' cache, of which an attention layer calls only `update`."""

    def __init__(self, store: Callable[[int, int, Any], Any]) -> None:
        self._store = store

    def update(self, keys: Any, values: Any, layer: int, *_: Any, **__: Any) -> tuple[Any, Any]:
        return self._store(layer, 0, keys), self._store(layer, 1, values)


def _forward(decoder: Any, vectors: Any, positions: Any, visible: Any, store: Callable[[int, int, Any], Any]) -> Any:
    mask = torch.zeros_like(visible, dtype=vectors.dtype).masked_fill(~visible, -torch.inf)
    return decoder(
        inputs_embeds=vectors, position_ids=positions, attention_mask=mask, cache=_Cache(store)
    ).last_hidden_state


class PrefixTree:
    def __init__(self, decoder: Any, rows: Sequence[Sequence[int]], embed: Callable[[Any], Any]) -> None:
        """`rows` hold one number for each distinct input vector, and `embed` turns such numbers into vectors."""
        self.decoder, self.device = decoder, decoder.device
        self.paths: list[list[int]] = [[] for _ in rows]
        """The node of each token of each row."""
        symbols, depths, ends = self._merge(rows)
        self.memory: dict[tuple[int, int], Any] = {}
        """Keys and values by layer, as (heads, nodes, width)."""
        self._size, nodes = len(symbols), torch.arange(len(symbols), device=self.device)
        self.states = torch.cat(
            [self._read(embed(symbols[chunk]), depths[chunk], chunk, ends) for chunk in nodes.split(_CHUNK)]
        )
        """The decoder's output at each node."""

    def _merge(self, rows: Sequence[Sequence[int]]) -> tuple[Any, Any, Any]:
        """Number the nodes depth first, so that a node's descendants are those from it up to its end."""
        symbols: list[int] = []
        depths: list[int] = []
        ends: dict[int, int] = {}
        path: list[int] = []
        for index in sorted(range(len(rows)), key=lambda index: list(rows[index])):
            row = rows[index]
            shared = next((d for d, node in enumerate(path) if d == len(row) or symbols[node] != row[d]), len(path))
            path = path[:shared] + list(range(len(symbols), len(symbols) + len(row) - shared))
            symbols += row[shared:]
            depths += range(shared, len(row))
            ends |= dict.fromkeys(path, len(symbols))
            self.paths[index] = path
        symbol, depth, end = (
            torch.tensor(values, device=self.device) for values in (symbols, depths, list(ends.values()))
        )
        return symbol, depth, end

    def _read(self, vectors: Any, positions: Any, chunk: Any, ends: Any) -> Any:
        start, stop = int(chunk[0]), int(chunk[-1]) + 1
        seen = (ends[:stop] > start).nonzero()[:, 0]

        def store(layer: int, part: int, new: Any) -> Any:
            if (layer, part) not in self.memory:
                self.memory[layer, part] = new.new_empty(new.shape[1], self._size, new.shape[3])
            self.memory[layer, part][:, start:stop] = new[0]
            return self.memory[layer, part].index_select(1, seen)[None]

        visible = (seen <= chunk[:, None]) & (chunk[:, None] < ends[seen])
        return _forward(self.decoder, vectors[None], positions[None], visible[None, None], store)[0]


class Branches:
    """The replies being written. Each branch holds a slot with its keys and values, and slots in use come first."""

    def __init__(self, tree: PrefixTree, steps: int) -> None:
        self._decoder, self._device = tree.decoder, tree.device
        distinct = {path[-1]: path for path in tree.paths}
        slots = {leaf: slot for slot, leaf in enumerate(distinct)}
        self.slot_of = {row: slots[path[-1]] for row, path in enumerate(tree.paths)}
        """For each row that is still being written."""
        self.states = tree.states[list(distinct)]
        self._used = max(map(len, tree.paths))
        nodes = torch.tensor([[0] * (self._used - len(path)) + path for path in distinct.values()], device=self._device)
        self._starts = torch.tensor([self._used - len(path) for path in distinct.values()], device=self._device)
        self._memory = {}
        while tree.memory:
            name, kept = tree.memory.popitem()
            self._memory[name] = kept.new_empty(len(tree.paths), kept.shape[0], self._used + steps, kept.shape[2])
            self._memory[name][: len(distinct), :, : self._used] = kept[:, nodes].transpose(0, 1)

    def extend(self, tokens: dict[int, int]) -> None:
        """Add a token to each of these rows. Rows that are left out have ended."""
        children = list(dict.fromkeys((self.slot_of[row], token) for row, token in tokens.items()))
        # A branch stays in its parent's slot where it can, so that only splits and gaps cost a copy.
        staying = {parent: (parent, token) for parent, token in children if parent < len(children)}
        moving = iter(child for child in children if staying.get(child[0]) != child)
        placed = [staying[slot] if slot in staying else next(moving) for slot in range(len(children))]
        parents = [parent for parent, _ in placed]
        if targets := [slot for slot, parent in enumerate(parents) if slot != parent]:
            for kept in self._memory.values():
                kept[targets, :, : self._used] = kept[[parents[slot] for slot in targets], :, : self._used]
        slots = {child: slot for slot, child in enumerate(placed)}
        self.slot_of = {row: slots[self.slot_of[row], token] for row, token in tokens.items()}
        self._starts = self._starts[parents]
        self._step(torch.tensor([[token] for _, token in placed], device=self._device))

    def _step(self, tokens: Any) -> None:
        def store(layer: int, part: int, new: Any) -> Any:
            kept = self._memory[layer, part][: len(tokens), :, : self._used + 1]
            kept[:, :, -1:] = new
            return kept

        visible = torch.arange(self._used + 1, device=self._device) >= self._starts[:, None]
        vectors, positions = self._decoder.get_input_embeddings()(tokens), (self._used - self._starts)[:, None]
        self.states = _forward(self._decoder, vectors, positions, visible[:, None, None], store)[:, 0]
        self._used += 1
