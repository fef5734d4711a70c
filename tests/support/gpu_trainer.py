"""A training process that takes a GPU's path on a CPU: trl's own trainer and fused head, bf16 and recomputed layers."""

import sys
from pathlib import Path

import torch
import trl

from flexjudge.training import trainers, worker

if __name__ == "__main__":
    trainers.CpuTrainer = trl.SFTTrainer
    trainers.attend_in_fp32 = lambda _: None
    configure, load = trl.SFTConfig, trainers.load
    trl.SFTConfig = lambda **given: configure(**given | {"bf16": True, "activation_checkpointing": True})

    def load_in_bf16(*given):
        model, processor = load(*given)
        return model.to(torch.bfloat16), processor

    trainers.load = load_in_bf16
    worker.main(Path(sys.argv[1]))
