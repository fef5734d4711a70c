"""Write many replies a token at a time, computing only once for those that are still the same.

A *row* is one reply. Rows with the same prompt and tokens so far are one *branch*, which splits when they part.
Each branch has a *slot*, its place in the decoder's batch. Slots in use come first, so the batch is a view and no copy.
"""

from functools import partial
from typing import Any, NamedTuple

import torch

from flexjudge.models.transformers.decoder import CachePart, attention, run_decoder
from flexjudge.models.transformers.prefixes import Reading


class _Child(NamedTuple):
    """A branch after one more token."""

    parent_slot: int
    token: int


class Branches:
    def __init__(self, reading: Reading, steps: int) -> None:
        """Takes over the reading's memory, and makes room for `steps` more tokens."""
        self._decoder, self._device = reading.decoder, reading.decoder.device
        self._exact = reading.exact
        # Equal prompts end in the same node.
        distinct = list({path[-1]: path for path in reading.paths}.values())
        slot_of_leaf = {path[-1]: slot for slot, path in enumerate(distinct)}
        self.slot_of = {row: slot_of_leaf[path[-1]] for row, path in enumerate(reading.paths)}
        """For each row that is still being written."""
        self.states = reading.states[list(slot_of_leaf)]
        """The decoder's latest output, by slot."""

        # Prompts are padded on the left, so that every branch writes its next token in the same column.
        self._columns = max(len(path) for path in distinct)
        padded = self._tensor([[0] * (self._columns - len(path)) + path for path in distinct])
        self._padding = self._tensor([self._columns - len(path) for path in distinct])
        self._memory: dict[CachePart, Any] = {}
        while reading.memory:
            part, by_node = reading.memory.popitem()
            heads, _, width = by_node.shape
            by_slot = by_node.new_empty(len(reading.paths), heads, self._columns + steps, width)
            # Slot by slot, since one selection for all would first be built whole in memory of its own.
            for slot, nodes in enumerate(padded):
                by_slot[slot, :, : self._columns] = by_node.index_select(1, nodes)
            self._memory[part] = by_slot

    def extend(self, tokens: dict[int, int]) -> None:
        """Add a token to each of these rows. Rows that are left out have ended."""
        child_of = {row: _Child(self.slot_of[row], token) for row, token in tokens.items()}
        children = _in_slots(list(dict.fromkeys(child_of.values())))
        slot_of_child = {child: slot for slot, child in enumerate(children)}
        self.slot_of = {row: slot_of_child[child] for row, child in child_of.items()}
        self._inherit([child.parent_slot for child in children])
        self._step(self._tensor([[child.token] for child in children]))

    def _inherit(self, parent_slots: list[int]) -> None:
        """Give each slot the past of its parent."""
        self._padding = self._padding[parent_slots]
        targets = [slot for slot, parent in enumerate(parent_slots) if slot != parent]
        if not targets:
            return
        sources = [parent_slots[slot] for slot in targets]
        for by_slot in self._memory.values():
            by_slot[targets, :, : self._columns] = by_slot[sources, :, : self._columns]

    def _step(self, tokens: Any) -> None:
        slots = len(tokens)

        def remember(part: CachePart, new: Any) -> Any:
            in_use = self._memory[part][:slots, :, : self._columns + 1]
            in_use[:, :, -1:] = new
            return in_use

        vectors = self._decoder.get_input_embeddings()(tokens)
        padding = self._padding[:, None]
        positions = self._columns - padding
        if self._exact:
            attend = partial(_attention_by_slot, self._padding.tolist())
        else:
            visible = torch.arange(self._columns + 1, device=self._device) >= padding
            attend = partial(attention, visible=visible[:, None])
        self.states = run_decoder(self._decoder, vectors, positions, remember, attend)[:, 0]
        self._columns += 1

    def _tensor(self, values: object) -> Any:
        return torch.tensor(values, device=self._device)


def _attention_by_slot(paddings: list[int], queries: Any, keys: Any, values: Any) -> Any:
    """Each slot alone and without its padding, so that its sums are the same in any batch."""
    slots = [(slice(slot, slot + 1), slice(start, None)) for slot, start in enumerate(paddings)]
    return torch.cat([attention(queries[one], keys[one, :, own], values[one, :, own]) for one, own in slots])


def _in_slots(children: list[_Child]) -> list[_Child]:
    """A branch stays in its parent's slot where it can, so that only splits and gaps cost a copy."""
    staying = {child.parent_slot: child for child in children if child.parent_slot < len(children)}
    moving = iter(child for child in children if staying.get(child.parent_slot) != child)
    return [staying[slot] if slot in staying else next(moving) for slot in range(len(children))]
