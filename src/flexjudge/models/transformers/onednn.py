"""Faster linear layers on a CPU."""

from functools import partial
from typing import Any

import torch


def use_onednn(model: Any) -> None:
    """torch multiplies fp32 matrices with MKL, which takes twice as long as oneDNN on AMD's CPUs with AVX-512.

    Every product goes this one way, whatever its size, so that a batch's size does not choose the arithmetic.
    """
    if model.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(_linear, layer.weight, layer.bias)


def _linear(weight: Any, bias: Any, vectors: Any) -> Any:
    # The input's layout picks the library. The weights stay as they are, and so are not held twice.
    return torch.nn.functional.linear(vectors.to_mkldnn(), weight, bias).to_dense()
