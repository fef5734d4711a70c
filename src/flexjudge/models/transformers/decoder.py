"""One pass of a transformers decoder, where the caller keeps the keys and values and says who attends to whom."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from transformers import AttentionInterface

CachePart = tuple[int, Literal["keys", "values"]]
"""A layer's keys, or its values."""

Remember = Callable[[CachePart, Any], Any]
"""Stores the keys or values of the new tokens, and returns those of all the tokens that they may attend to."""

Attend = Callable[[Any, Any, Any], Any]
"""From the new tokens' queries, and the keys and values that `Remember` returns, to what those tokens read."""


def take_over_attention(decoder: Any) -> None:
    """From here on, the decoder works only through `run_decoder`."""
    AttentionInterface.register("flexjudge", _through_the_caller)
    decoder.config._attn_implementation = "flexjudge"


def run_decoder(decoder: Any, vectors: Any, positions: Any, remember: Remember, attend: Attend) -> Any:
    """The output for each new token."""
    output = decoder(inputs_embeds=vectors, position_ids=positions, use_cache=False, remember=remember, attend=attend)
    return output.last_hidden_state


def attention(queries: Any, keys: Any, values: Any, visible: Any = None) -> Any:
    """Each is (rows, heads, tokens, width), but for `visible`, which is (rows, new tokens, tokens).

    Heads that share their keys are read as one head with more tokens, so the keys are neither copied nor read again.
    """
    rows, heads, _, width = keys.shape
    together = queries.reshape(rows, heads, -1, width)
    mask = None if visible is None else visible.repeat(1, queries.shape[1] // heads, 1)[:, None]
    return torch.nn.functional.scaled_dot_product_attention(together, keys, values, mask).reshape(queries.shape)


def _through_the_caller(
    layer: Any, queries: Any, keys: Any, values: Any, *_: Any, remember: Remember, attend: Attend, **__: Any
) -> tuple[Any, None]:
    keys, values = remember((layer.layer_idx, "keys"), keys), remember((layer.layer_idx, "values"), values)
    return attend(queries, keys, values).transpose(1, 2), None
