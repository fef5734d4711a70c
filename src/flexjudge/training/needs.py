"""The least disk and memory that a training takes, from the model's sizes alone. Activations come on top."""

from dataclasses import dataclass
from typing import Any

from flexjudge.params.profile import TrainParams
from flexjudge.training.selection import tuned_tensors, tunes_in_fp32

# Bytes for each parameter.
_BF16, _FP32, _ADAM = 2, 4, 8
_STATES_ON_DISK = 2
"""The last one stays until the next is whole."""


@dataclass(frozen=True)
class TrainingNeeds:
    """In bytes."""

    each_gpu: int
    memory: int
    work: int
    """On disk, for the saved states and the trained tensors."""
    export: int


def needs_of(model: Any, params: TrainParams) -> TrainingNeeds:
    """`params` has its `processes` spelt out."""
    ranks, total = params.processes or 1, model.num_parameters()
    changed = sum(tensor.numel() for tensor in tuned_tensors(model, params))
    # Adapters are too small to count.
    optimized = 0 if params.lora else changed
    precision = _FP32 if tunes_in_fp32(params) else _BF16
    weights, result = precision * total, precision * changed
    if params.zero:
        state = (_FP32 + _ADAM) * optimized
        offloaded = state + _FP32 * optimized if params.offload_optimizer else 0
        optimizer = 0 if offloaded else state // ranks
        each_gpu = (weights // ranks if params.zero == 3 else weights) + optimizer
    else:
        state = 0 if params.lora else weights + _ADAM * optimized
        offloaded, each_gpu = 0, weights + (_FP32 + _ADAM) * optimized
    states = _STATES_ON_DISK * state if params.save_steps else 0
    return TrainingNeeds(each_gpu, memory=offloaded + result, work=max(states, result), export=_BF16 * total)
