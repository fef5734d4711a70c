"""One pass of a transformers decoder, where the caller keeps the keys and values and says who attends to whom."""

from collections.abc import Callable
from typing import Any, Literal

import torch

CachePart = tuple[int, Literal["keys", "values"]]
"""A layer's keys, or its values."""

Remember = Callable[[CachePart, Any], Any]
"""Stores the keys or values of the new tokens, and returns those of all the tokens that they may attend to."""


def run_decoder(decoder: Any, vectors: Any, positions: Any, visible: Any, remember: Remember) -> Any:
    """The output for each new token. `visible` is (rows, new tokens, the tokens that `remember` returns)."""
    mask = torch.zeros_like(visible, dtype=vectors.dtype).masked_fill(~visible, -torch.inf)
    for_all_heads = mask.unsqueeze(1)
    output = decoder(
        inputs_embeds=vectors, position_ids=positions, attention_mask=for_all_heads, cache=_Cache(remember)
    )
    return output.last_hidden_state


class _Cache:
    """Stands in for transformers' cache, of which an attention layer calls only `update`."""

    def __init__(self, remember: Remember) -> None:
        self._remember = remember

    def update(self, keys: Any, values: Any, layer: int, *_: Any, **__: Any) -> tuple[Any, Any]:
        return self._remember((layer, "keys"), keys), self._remember((layer, "values"), values)
