"""Supervised fine-tuning with trl."""

import math
import tempfile
from collections.abc import Sequence
from typing import Any

import torch
from datasets import Dataset, disable_progress_bars
from transformers import PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from flexjudge import progress
from flexjudge.errors import FlexjudgeError, InputError
from flexjudge.judge.pretrained import encoder_parameters, tokenizer_of
from flexjudge.params.profile import TrainParams
from flexjudge.records.base import quoted
from flexjudge.records.lineage import TrainingRow


class _Losses(TrainerCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self.values: list[float] = []

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" not in logs:
            return
        loss = float(logs["loss"])
        # A first loss of zero means that no token is supervised. Later it can be a rounded, honest zero.
        if not math.isfinite(loss) or (loss == 0 and not self.values):
            raise FlexjudgeError(f"The loss was {loss} at step {state.global_step}. Check train.learning_rate.")
        self.values.append(loss)
        progress.tick(f"loss {loss:.3f}, step", state.global_step, state.max_steps)


def fine_tune(model: Any, processor: Any, rows: Sequence[TrainingRow], params: TrainParams) -> list[float]:
    """Train the language model in place, with the loss on completions only. Returns the loss of each step."""
    frozen = list(encoder_parameters(model).values())
    if not params.embeddings:
        frozen += [*model.get_input_embeddings().parameters(), *model.get_output_embeddings().parameters()]
    for tensor in frozen:
        tensor.requires_grad_(False)
    tokenizer_of(processor).padding_side = "right"
    disable_progress_bars()
    gpu, losses = torch.cuda.is_available(), _Losses()
    with tempfile.TemporaryDirectory() as scratch:
        config = SFTConfig(
            output_dir=scratch,
            learning_rate=params.learning_rate,
            lr_scheduler_type=params.schedule,
            warmup_steps=params.warmup,
            num_train_epochs=params.epochs,
            per_device_train_batch_size=params.batch_size,
            gradient_accumulation_steps=params.accumulation,
            weight_decay=params.weight_decay,
            seed=params.seed,
            completion_only_loss=True,
            max_length=None,
            use_cpu=not gpu,
            bf16=gpu,
            activation_checkpointing=gpu,
            logging_steps=1,
            logging_nan_inf_filter=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        dataset = Dataset.from_list([row.model_dump(include={"prompt", "completion"}) for row in rows])
        trainer = SFTTrainer(model, config, train_dataset=dataset, processing_class=processor, callbacks=[losses])
        trainer.remove_callback(PrinterCallback)
        context = model.config.get_text_config().max_position_embeddings
        for row, tokens in zip(rows, trainer.train_dataset["input_ids"], strict=True):
            if len(tokens) > context:
                raise InputError(f"Row {quoted(row.id)} has {len(tokens):,} tokens, but the model reads {context:,}.")
        trainer.train()
    return losses.values
