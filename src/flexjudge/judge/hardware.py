"""The GPUs of this machine."""

import json
import math
from pathlib import Path

from flexjudge.errors import FlexjudgeError

_HEADS = ("num_attention_heads", "num_heads", "encoder_attention_heads")


def tensor_parallel(folder: Path, gpus: int) -> int:
    """The most GPUs among which each of the model's towers can share out its attention heads."""
    heads = [0]

    def note(section: dict[str, object]) -> None:
        heads.extend(n for key, n in section.items() if key in _HEADS and isinstance(n, int))

    json.loads((folder / "config.json").read_bytes(), object_hook=note)
    return max(count for count in range(1, gpus + 1) if math.gcd(*heads) % count == 0)


def require_gpu(setting: str) -> None:
    """A pod can start without the GPU that it asked for, and would then run for days."""
    import torch

    if not torch.cuda.is_available():
        raise FlexjudgeError(
            f"The profile sets {setting}, but no GPU is visible. On a cluster, check the accelerator type."
        )
