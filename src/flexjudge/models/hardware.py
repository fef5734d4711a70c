"""The GPUs of this machine."""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flexjudge.errors import FlexjudgeError

# vLLM cuts each of these into equal parts, one for each GPU.
_HEADS = ("num_attention_heads", "num_heads", "encoder_attention_heads")
_WIDTHS = ("intermediate_size", "moe_intermediate_size", "shared_expert_intermediate_size", "encoder_ffn_dim")
_VOCABULARIES = ("vocab_size", "vocab_size_per_layer_input")
_VOCABULARY_PADDING = 64


def tensor_parallel(folder: Path, gpus: int) -> int:
    """The most GPUs among which vLLM can share out the model."""
    from flexjudge.models.pretrained import judging_config

    sizes = list(_sizes(judging_config(folder).to_dict()))
    return max(count for count in range(1, gpus + 1) if all(_splits(name, size, count) for name, size in sizes))


def _sizes(config: dict[str, Any]) -> Iterator[tuple[str, int]]:
    """Each whole number of a configuration and its towers, by name. Some come as a list, with one for each layer."""
    for name, value in config.items():
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, dict):
                yield from _sizes(entry)
            elif isinstance(entry, int):
                yield name, entry


def _splits(name: str, size: int, gpus: int) -> bool:
    if name in _HEADS + _WIDTHS:
        return size % gpus == 0
    if name in _VOCABULARIES:
        return math.ceil(size / _VOCABULARY_PADDING) * _VOCABULARY_PADDING % gpus == 0
    if name == "num_key_value_heads":
        # With more GPUs than heads, each head is copied to an equal number of them.
        return size % gpus == 0 or gpus % size == 0
    return True


def require_gpu(setting: str) -> None:
    """A pod can start without the GPU that it asked for, and would then run for days."""
    import torch

    if not torch.cuda.is_available():
        raise FlexjudgeError(
            f"The profile sets {setting}, but no GPU is visible. On a cluster, check the accelerator type."
        )


@contextmanager
def gpu_memory_advice(advice: str) -> Iterator[None]:
    """torch's own error names none of our settings."""
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise FlexjudgeError(f"The GPU ran out of memory. {advice}\n{error}") from None


def release_gpu_memory() -> None:
    """torch keeps what it has freed for itself, where no other process can use it."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()
