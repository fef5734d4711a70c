"""The GPUs of this machine."""

from flexjudge.errors import FlexjudgeError


def require_gpu(setting: str) -> None:
    """A pod can start without the GPU that it asked for, and would then run for days."""
    import torch

    if not torch.cuda.is_available():
        raise FlexjudgeError(
            f"The profile sets {setting}, but no GPU is visible. On a cluster, check the accelerator type."
        )
