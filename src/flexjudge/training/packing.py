"""Train without padding: inside the decoder, a batch's rows lie end to end, and each attends only to itself.

The rows are joined as they enter the decoder and padded again as they leave it. So collators, towers and losses see the
usual batch, whether it has images or preferences, on a CPU or a GPU.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

# Decoders whose tokens meet only in causal attention. A recurrent layer would carry one row into the next, and a
# router's loss counts on the batch's shape.
_FAMILIES = {"llama", "qwen2", "qwen3", "qwen2_5_vl_text", "qwen2_5_omni_text", "qwen3_vl_text"}
# Not cuDNN's, which builds a plan for each length that it meets.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# The decoder's arguments that have an entry for each token.
_BY_TOKEN = ("input_ids", "inputs_embeds", "visual_pos_masks")


@dataclass(frozen=True)
class _Rows:
    shape: tuple[int, int]
    """Of the padded batch."""
    places: Any
    """Where the real tokens lie in the padded batch, once that is flat."""
    lengths: list[int]


def drop_padding(decoder: Any) -> None:
    """A decoder of another family, or with sliding windows, is left as it is."""
    config = decoder.config
    if config.model_type not in _FAMILIES or "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        return
    decoder.set_attn_implementation(_row_by_row(config._attn_implementation))
    decoder.register_forward_pre_hook(_join, with_kwargs=True)
    decoder.register_forward_hook(_pad, with_kwargs=True)


def _row_by_row(implementation: str) -> str:
    """No mask is registered under the new name, so none is built, and each row's attention is causal."""
    attend = AttentionInterface()[implementation]

    def attend_to_own_row(module: Any, queries: Any, keys: Any, values: Any, _mask: Any, **options: Any) -> Any:
        lengths = options.pop("rows").lengths
        rows = zip(*(states.split(lengths, dim=2) for states in (queries, keys, values)), strict=True)
        with sdpa_kernel(_KERNELS):
            return torch.cat([attend(module, *row, None, **options)[0] for row in rows], dim=1), None

    AttentionInterface.register(name := f"flexjudge_rows_{implementation}", attend_to_own_row)
    return name


def _join(_decoder: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
    real = named["attention_mask"].bool()
    rows = _Rows(real.shape, real.flatten().nonzero()[:, 0], real.sum(1).tolist())
    joined = {name: named[name].flatten(0, 1)[rows.places][None] for name in _BY_TOKEN if named.get(name) is not None}
    positions = named.get("position_ids")
    if positions is None:
        positions = torch.arange(real.shape[1], device=real.device)[None]
    # Qwen's have one more dimension in front, for time, height and width.
    positions = positions.expand(*positions.shape[:-2], *real.shape).flatten(-2)[..., None, rows.places]
    return given, named | joined | {"position_ids": positions, "attention_mask": None, "rows": rows}


def _pad(_decoder: Any, _given: tuple[Any, ...], named: dict[str, Any], output: Any) -> Any:
    rows, (states,) = named["rows"], output.last_hidden_state
    padded = states.new_zeros(rows.shape[0] * rows.shape[1], states.shape[-1]).index_copy(0, rows.places, states)
    output.last_hidden_state = padded.unflatten(0, rows.shape)
    return output
