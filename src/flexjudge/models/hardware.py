"""The GPUs and the memory of this machine."""

import gc
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from flexjudge.errors import FlexjudgeError

# vLLM cuts each of these into equal parts, one for each GPU.
_HEADS = ("num_attention_heads", "num_heads", "encoder_attention_heads")
_WIDTHS = ("intermediate_size", "moe_intermediate_size", "shared_expert_intermediate_size", "encoder_ffn_dim")
_VOCABULARIES = ("vocab_size", "vocab_size_per_layer_input")
_VOCABULARY_PADDING = 64
_EXPERTS = ("num_experts", "moe_num_experts", "n_routed_experts", "num_local_experts")

# torch only counts the devices when asked whether there are any, so a driver that is too old shows at their first use.
_MULTIPLY = """
import torch
cards = range(torch.cuda.device_count())
for card in cards:
    ones = torch.ones(64, 64, dtype=torch.bfloat16, device=f"cuda:{card}")
    assert (ones @ ones == 64).all(), f"GPU {card} multiplies wrongly"
print("\\n", len(cards), min(torch.cuda.get_device_properties(card).total_memory for card in cards))
"""
_DRIVER = "CUDA 13 needs NVIDIA's driver 580 or later. `nvidia-smi` shows the version."
# What loads each library's compiled parts, and the way out where that fails.
_LIBRARIES = {
    "triton": (
        "from triton.runtime import driver; driver.active.get_current_target()",
        "It needs gcc and Python's headers.",
    ),
    "deepspeed": ("import deepspeed", "Install flexjudge's extra `deepspeed`."),
    "vllm": ("from vllm import LLM; import vllm.platforms.cuda", "Install flexjudge's extra `vllm`."),
}
# A container's limit, under version 2 and version 1 of control groups.
_MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@dataclass(frozen=True)
class Cards:
    count: int
    memory: int
    """Of the smallest, in bytes."""


def tensor_parallel(folder: Path, gpus: int) -> int:
    """The most GPUs among which vLLM can share out the model."""
    from flexjudge.models.pretrained import judging_config

    sizes = list(_sizes(judging_config(folder).to_dict()))
    return max(count for count in range(1, gpus + 1) if all(_splits(name, size, count) for name, size in sizes))


def data_parallel(folder: Path, gpus: int, each: int) -> int:
    """The most engines of `each` GPUs. vLLM cuts an expert among the GPUs of all its engines together."""
    from flexjudge.models.pretrained import judging_config

    sizes = dict(_sizes(judging_config(folder).get_text_config().to_dict()))
    if not any(map(sizes.get, _EXPERTS)):
        return gpus // each
    width = sizes.get("moe_intermediate_size") or sizes["intermediate_size"]
    return max(count for count in range(1, gpus // each + 1) if width % (count * each) == 0)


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


def prove_gpus(setting: str, library: str) -> Cards:
    """Use each GPU and load the library, in child processes, since vLLM cannot fork from one that has used CUDA."""
    import torch

    # A pod can start without the GPU that it asked for, and would then run for days.
    if not torch.cuda.is_available():
        raise FlexjudgeError(
            f"The profile sets {setting}, but no GPU is visible. On a cluster, check the accelerator type."
        )
    count, memory = _run(_MULTIPLY, f"The profile sets {setting}, but the GPU cannot be used", _DRIVER).split()[-2:]
    code, advice = _LIBRARIES[library]
    _run(code, f"The profile sets {setting}, but {library} does not load", advice)
    return Cards(int(count), int(memory))


def _run(code: str, failure: str, advice: str) -> str:
    done = _outcome(code)
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit code {done.returncode}"]
        # torch follows a CUDA error with lines of hints.
        cause = next((line for line in reversed(lines) if "Error: " in line), lines[-1])
        raise FlexjudgeError(f"{failure}: {cause}\n{advice}")
    return done.stdout


@cache
def _outcome(code: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, errors="replace")


def main_memory() -> int:
    """In bytes. In a container, the machine's may be far more than the container is allowed."""
    limits = [path.read_text().strip() for path in _MEMORY_LIMITS if path.exists()]
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *(int(limit) for limit in limits if limit != "max")])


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
