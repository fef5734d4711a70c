"""Compute a layer a second time only where its activations do not fit on the GPU.

Recomputing every layer, as trl does, adds a whole forward pass to each batch. The gradients are the same either way.
"""

from typing import Any

import torch

from flexjudge.training.selection import decoder_layers

# The rest is for the output head, for the layers that are recomputed, and for the allocator's gaps.
_SHARE_OF_FREE_MEMORY = 0.5


def keep_what_fits(model: Any) -> None:
    """In each batch, layers keep their activations until those have filled their share of the free memory."""
    layers = decoder_layers(model)
    gradients = sum(tensor.nbytes for tensor in model.parameters() if tensor.requires_grad)
    limit = 0.0

    def decide(layer: Any, _given: Any) -> None:
        nonlocal limit
        held = torch.cuda.memory_stats_as_nested_dict()["allocated_bytes"]["all"]["current"]
        if layer is layers[0]:
            free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - held
            limit = held + (free - gradients) * _SHARE_OF_FREE_MEMORY
        layer.gradient_checkpointing = held >= limit

    for layer in layers:
        layer.register_forward_pre_hook(decide)
