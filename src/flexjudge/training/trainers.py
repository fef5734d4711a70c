"""trl's trainers, set up for a job: supervised tuning on rows, or DPO on preferences."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import torch
import trl
from datasets import Dataset, disable_progress_bars

from flexjudge.errors import InputError
from flexjudge.models import pretrained
from flexjudge.models.special_tokens import SpecialTokens
from flexjudge.params.profile import TrainParams
from flexjudge.records.base import quoted
from flexjudge.sources.media import load_image
from flexjudge.sources.tables import read_table
from flexjudge.training.cpu import CpuTrainer, attend_in_fp32
from flexjudge.training.jobs import TrainingJob
from flexjudge.training.packing import drop_padding
from flexjudge.training.selection import tunes_in_fp32


def configuration(job: TrainingJob, gpu: bool) -> Any:
    params = job.params
    shared = {
        "output_dir": str(job.work),
        "learning_rate": params.learning_rate,
        "lr_scheduler_type": params.schedule,
        "warmup_steps": params.warmup,
        "num_train_epochs": params.epochs,
        "per_device_train_batch_size": params.batch_size,
        "gradient_accumulation_steps": params.accumulation,
        "adam_beta1": params.betas[0],
        "adam_beta2": params.betas[1],
        "weight_decay": params.weight_decay,
        "seed": params.seed,
        # Truncation would cut the verdict off, so a row that is too long is refused instead.
        "max_length": None,
        "use_cpu": not gpu,
        # Mixed precision halves a step on a CPU with bf16 instructions, and is many times slower on any other.
        "bf16": gpu or (not params.zero and torch.cpu.get_capabilities().get("avx512_bf16", False)),
        "activation_checkpointing": gpu,
        "ddp_backend": "gloo" if "RANK" in os.environ and not gpu else None,
        "deepspeed": _deepspeed(params) if params.zero else None,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "save_strategy": "steps" if params.save_steps else "no",
        "save_steps": params.save_steps or 1,
        "report_to": "none",
        "disable_tqdm": True,
    }
    if job.dpo_beta:
        return trl.DPOConfig(**shared, beta=job.dpo_beta)
    return trl.SFTConfig(**shared, completion_only_loss=True)


def load(job: TrainingJob, config: Any) -> tuple[Any, Any]:
    """The base and its processor."""
    model, processor = pretrained.load(job.base, job.media, full_precision=tunes_in_fp32(job.params))
    if config.use_cpu and config.bf16:
        attend_in_fp32(model.get_decoder())
    drop_padding(model.get_decoder())
    return model, processor


def trainer(job: TrainingJob, model: Any, processor: Any, config: Any) -> Any:
    disable_progress_bars()
    columns = ("prompt", "chosen", "rejected") if job.dpo_beta else ("prompt", "completion")
    rows = [row for _, row in read_table(job.rows, columns)]
    special = SpecialTokens(pretrained.tokenizer_of(processor))
    examples: list[dict[str, Any]] = [{column: _inert(row[column], special) for column in columns} for row in rows]
    if any(row.get("images") for row in rows):
        for example, row in zip(examples, rows, strict=True):
            example["images"] = [
                load_image(job.rows.parent / Path(name), job.media.image_edge) for name in row.get("images") or ()
            ]
    kind = _trainer_class(job, config)
    if job.dpo_beta and not job.params.lora:
        # trl would load the class that the folder names, which for an omni model is not the part that writes.
        kind = partial(kind, ref_model=load(job, config)[0])
    made = kind(model, args=config, train_dataset=Dataset.from_list(examples), processing_class=processor)
    context = model.config.get_text_config().max_position_embeddings
    if "input_ids" in made.train_dataset.column_names:
        for row, tokens in zip(rows, made.train_dataset["input_ids"], strict=True):
            if len(tokens) > context:
                raise InputError(
                    f"Row {quoted(row['id'])} has {len(tokens):,} tokens, but the model reads {context:,}."
                )
    return made


def _inert(messages: list[dict[str, str]], special: SpecialTokens) -> list[dict[str, str]]:
    return [message | {"content": special.broken_up(message["content"])} for message in messages]


def _trainer_class(job: TrainingJob, config: Any) -> Any:
    if job.dpo_beta:
        return trl.DPOTrainer
    return CpuTrainer if config.use_cpu else trl.SFTTrainer


def _deepspeed(params: TrainParams) -> dict[str, Any]:
    zero: dict[str, Any] = {"stage": params.zero}
    if params.offload_optimizer:
        zero["offload_optimizer"] = {"device": "cpu", "pin_memory": True}
    automatic = (
        "train_batch_size",
        "train_micro_batch_size_per_gpu",
        "gradient_accumulation_steps",
        "gradient_clipping",
    )
    # With torch's own Adam, offloading needs no compiler in the image.
    return dict.fromkeys(automatic, "auto") | {
        "bf16": {"enabled": "auto"},
        "zero_optimization": zero,
        "zero_force_ds_cpu_optimizer": False,
    }
