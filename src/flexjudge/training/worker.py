"""One training process: `python -m flexjudge.training.worker JOB` under torchrun."""

import math
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from transformers import MODEL_MAPPING, PrinterCallback, TrainerCallback
from transformers.core_model_loading import revert_weight_conversion

from flexjudge.errors import FlexjudgeError
from flexjudge.models import pretrained
from flexjudge.models.hardware import gpu_memory_advice
from flexjudge.training import trainers
from flexjudge.training.jobs import ERROR_MARK, STEP_MARK, Step, TrainingJob, TrainingResult

_COMPLETE = "complete"


class _Watcher(TrainerCallback):  # type: ignore[misc]
    def __init__(self, on_step: Callable[[Step], None]) -> None:
        self._on_step = on_step

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" not in logs:
            return
        loss = float(logs["loss"])
        if not math.isfinite(loss) or loss == 0:
            cause = "no token is supervised" if loss == 0 else "train.learning_rate may be too high"
            raise FlexjudgeError(f"The loss was {loss} at step {state.global_step}: {cause}.")
        if state.is_world_process_zero:
            self._on_step(Step(number=state.global_step, total=state.max_steps, loss=loss))

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """A state counts only once every rank has written its part, since a kill can come in the middle."""
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
        Path(args.output_dir, f"checkpoint-{state.global_step}", _COMPLETE).touch()


@gpu_memory_advice("Lower train.batch_size, set train.lora, or set train.zero=3 with train.offload_optimizer.")
def work(job: TrainingJob, on_step: Callable[[Step], None]) -> None:
    params, gpu = job.params, torch.cuda.is_available()
    if params.zero:
        import deepspeed

        # On CPUs, DeepSpeed would spend minutes compiling a collective that only its inference uses.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed("nccl" if gpu else "gloo")
        _import_parts(job.base)
    # Made before the model is loaded, so that ZeRO-3 shards it as it loads.
    config = trainers.configuration(job, gpu)
    model, processor = trainers.load(job)
    # The trainer saves Qwen's tensors under their older names, and on resuming skips those without a word.
    model.save_pretrained = partial(model.save_pretrained, save_original_format=False)
    pretrained.tokenizer_of(processor).padding_side = "right"
    trainer = trainers.trainer(job, _trainable(model, job), processor, config)
    if params.zero:
        # DeepSpeed's own state has the weights. Under ZeRO-3, saving the model would write all of it a second time.
        trainer.save_model = lambda *_, **__: None
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Watcher(on_step))
    saved = [path.parent for path in job.work.glob(f"checkpoint-*/{_COMPLETE}")]
    latest = max(saved, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=latest and str(latest))
    tensors = _trained_tensors(model, job, trainer.is_world_process_zero())
    if trainer.is_world_process_zero():
        # transformers joins some tensors as it loads, such as a layer's experts. The base has them apart.
        as_stored = revert_weight_conversion(model, tensors)
        save_file({name: tensor.contiguous() for name, tensor in as_stored.items()}, job.tensors)
        TrainingResult(losses=[entry["loss"] for entry in trainer.state.log_history if "loss" in entry]).save(
            job.outcome
        )


def _import_parts(base: Path) -> None:
    """ZeRO-3 strips the decorators off a layer that is first imported as it loads, which breaks the next load."""
    config = pretrained.judging_config(base)
    for part in config.sub_configs:
        MODEL_MAPPING.get(type(getattr(config, part)), None)


def _trainable(model: Any, job: TrainingJob) -> Any:
    """The encoders are frozen, so no rank ever waits for a gradient from a tower that it did not run."""
    frozen = list(pretrained.encoder_parameters(model).values())
    attention = _attention_projections(model)
    # Gemma has a second table, with an embedding for each layer.
    tables = [module for module in model.get_decoder().modules() if isinstance(module, torch.nn.Embedding)]
    if job.params.weights == "attention":
        tuned = {id(tensor) for module in (*attention, *tables) for tensor in module.parameters()}
        frozen += [tensor for tensor in model.get_decoder().parameters() if id(tensor) not in tuned]
    if not job.params.embeddings:
        frozen += [tensor for module in (*tables, model.get_output_embeddings()) for tensor in module.parameters()]
    for tensor in frozen:
        tensor.requires_grad_(False)
    if not (lora := job.params.lora):
        return model
    from peft import LoraConfig, get_peft_model

    # By full name, since the towers have layers called q_proj too.
    inside = set(attention if job.params.weights == "attention" else model.get_decoder().modules())
    targets = [
        name for name, module in model.named_modules() if module in inside and isinstance(module, torch.nn.Linear)
    ]
    torch.manual_seed(job.params.seed)
    return get_peft_model(model, LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=targets))


def _attention_projections(model: Any) -> list[Any]:
    """Those of the decoder alone, since the towers use the same names."""
    modules = model.get_decoder().named_modules()
    return [module for name, module in modules if ".self_attn." in name and isinstance(module, torch.nn.Linear)]


def _trained_tensors(model: Any, job: TrainingJob, keep: bool) -> dict[str, Any]:
    """Whole tensors, gathered from ZeRO-3's shards one module at a time, with LoRA merged in."""

    def whole(tensors: list[Any]) -> Any:
        if job.params.zero != 3:
            return nullcontext()
        import deepspeed

        return deepspeed.zero.GatheredParameters(tensors)

    found: dict[str, Any] = {}
    with torch.no_grad():
        if job.params.lora:
            for name, module in model.named_modules():
                if hasattr(module, "get_delta_weight"):
                    with whole(list(module.parameters())):
                        merged = module.base_layer.weight.float() + module.get_delta_weight("default").float()
                        found |= {f"{name}.weight": merged.to("cpu", module.base_layer.weight.dtype)} if keep else {}
            return found
        for name, tensor in model.named_parameters():
            if tensor.requires_grad:
                with whole([tensor]):
                    # DeepSpeed's parameters are views of one buffer, which safetensors refuses to save.
                    found |= {name: tensor.detach().to("cpu", copy=bool(job.params.zero))} if keep else {}
    return found


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        work(TrainingJob.load(Path(sys.argv[1])), lambda step: print(f"\n{STEP_MARK}{step.model_dump_json()}"))
    except FlexjudgeError as error:
        print(f"\n{ERROR_MARK}{error}", flush=True)
        os._exit(1)
