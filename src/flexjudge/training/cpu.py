"""Supervised tuning on a CPU, at less than half the cost of trl's own step and with the same loss."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from trl import SFTTrainer

_IGNORED = -100
_FP32_ATTENTION = "flexjudge_fp32"


class CpuTrainer(SFTTrainer):  # type: ignore[misc]
    """trl skips the positions that the loss ignores only where it has Triton, and so only on a GPU."""

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        next_tokens = inputs["labels"][:, 1:]
        supervised = next_tokens != _IGNORED

        def keep_supervised(_head: Any, given: tuple[Any]) -> Any:
            (states,) = given
            return states[:, :-1][supervised]

        # A hook leaves the call to the model whole, which DDP, DeepSpeed and LoRA all rely on.
        unlabelled = {name: value for name, value in inputs.items() if name != "labels"}
        with self.model.get_output_embeddings().register_forward_pre_hook(keep_supervised):
            logits = model(**unlabelled, use_cache=False).logits
        total = torch.nn.functional.cross_entropy(logits.float(), next_tokens[supervised], reduction="sum")
        if num_items_in_batch is None:
            return total / supervised.sum().clamp(min=1)
        # The count is that of all ranks, whose gradients are then averaged.
        return total * self.accelerator.num_processes / torch.as_tensor(num_items_in_batch).clamp(min=1)


def attend_in_fp32(decoder: Any) -> None:
    """Under mixed precision, attention is the one operation that a CPU does more slowly in bf16."""
    sdpa = AttentionInterface()["sdpa"]

    def attend(module: Any, queries: Any, keys: Any, values: Any, *rest: Any, **options: Any) -> Any:
        with torch.autocast("cpu", enabled=False):
            return sdpa(module, queries.float(), keys.float(), values.float(), *rest, **options)

    AttentionInterface.register(_FP32_ATTENTION, attend)
    AttentionMaskInterface.register(_FP32_ATTENTION, AttentionMaskInterface()["sdpa"])
    decoder.set_attn_implementation(_FP32_ATTENTION)
