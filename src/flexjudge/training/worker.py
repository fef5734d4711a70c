"""One training process: `python -m flexjudge.training.worker JOB` under torchrun."""

import math
import os
import shutil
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
from flexjudge.training.activations import keep_what_fits
from flexjudge.training.jobs import ERROR_MARK, STEP_MARK, Step, TrainingJob, TrainingResult
from flexjudge.training.selection import trainable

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

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """After the last step there is nothing to resume."""
        if state.global_step >= state.max_steps:
            control.should_save = False

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """A state counts only once every rank has written its part, since a kill can come in the middle."""
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
        if state.is_world_process_zero:
            newest = Path(args.output_dir, f"checkpoint-{state.global_step}")
            (newest / _COMPLETE).touch()
            for older in set(newest.parent.glob("checkpoint-*")) - {newest}:
                shutil.rmtree(older)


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
    model, processor = trainers.load(job, config)
    # The trainer saves Qwen's tensors under their older names, and on resuming skips those without a word.
    model.save_pretrained = partial(model.save_pretrained, save_original_format=False)
    pretrained.tokenizer_of(processor).padding_side = "right"
    trainer = trainers.trainer(job, trainable(model, params), processor, config)
    # Under ZeRO-3, a layer that one rank recomputes must be gathered by all of them.
    if gpu and params.zero != 3:
        keep_what_fits(model)
    if params.zero:
        # DeepSpeed's own state has the weights. Under ZeRO-3, saving the model would write all of it a second time.
        trainer.save_model = lambda *_, **__: None
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Watcher(on_step))
    saved = [path.parent for path in job.work.glob(f"checkpoint-*/{_COMPLETE}")]
    latest = max(saved, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    with _without_casts(model) if params.lora else nullcontext():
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


def _without_casts(model: Any) -> Any:
    """peft would copy each adapter's input to fp32, only for mixed precision to copy it back."""
    from peft.helpers import disable_input_dtype_casting

    return disable_input_dtype_casting(model)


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


def main(job_file: Path) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        work(TrainingJob.load(job_file), lambda step: print(f"\n{STEP_MARK}{step.model_dump_json()}"))
    except FlexjudgeError as error:
        print(f"\n{ERROR_MARK}{error}", flush=True)
        os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
