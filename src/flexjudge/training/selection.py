"""Which of a model's weights a training changes."""

from typing import Any

import torch
from transformers import GradientCheckpointingLayer

from flexjudge.errors import InputError
from flexjudge.params.profile import TrainParams


def trainable(model: Any, params: TrainParams) -> Any:
    """The model with all else frozen, and with its adapters if it takes any."""
    tuned = {id(tensor) for tensor in tuned_tensors(model, params)}
    for tensor in model.parameters():
        tensor.requires_grad_(id(tensor) in tuned)
    if not (lora := params.lora):
        return model
    from peft import LoraConfig, get_peft_model

    # By full name, since the towers have layers called q_proj too.
    projections = set(_projections(model, params))
    targets = [name for name, module in model.named_modules() if module in projections]
    torch.manual_seed(params.seed)
    adapters = LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=targets)
    # DeepSpeed keeps its own fp32 copies, and runs with no autocast, so there the adapters have the base's precision.
    return get_peft_model(model, adapters, autocast_adapter_dtype=not params.zero)


def tuned_tensors(model: Any, params: TrainParams) -> set[Any]:
    """Never the encoders', so no rank waits for a gradient from a tower that it did not run."""
    if params.lora:
        return {projection.weight for projection in _projections(model, params)}
    decoder = model.get_decoder()
    # Gemma has a second table, with an embedding for each layer.
    tables = [module for module in decoder.modules() if isinstance(module, torch.nn.Embedding)]
    embeddings = _tensors_of([*tables, model.get_output_embeddings()])
    layers = _tensors_of(_projections(model, params) if params.weights == "attention" else [decoder])
    return layers | embeddings if params.embeddings else layers - embeddings


def tunes_in_fp32(params: TrainParams) -> bool:
    """Small updates vanish in bf16 weights. DeepSpeed and LoRA keep fp32 copies of what they train."""
    return not (params.zero or params.lora)


def decoder_layers(model: Any) -> list[Any]:
    return [module for module in model.get_decoder().modules() if isinstance(module, GradientCheckpointingLayer)]


def _projections(model: Any, params: TrainParams) -> list[Any]:
    if params.weights != "attention":
        return _linear_in(model.get_decoder())
    # Qwen3.5 has `linear_attn` in three layers of four, and `self_attn` in the fourth.
    by_layer = [
        [linear for name, part in layer.named_children() if name.endswith("attn") for linear in _linear_in(part)]
        for layer in decoder_layers(model)
    ]
    if not by_layer or not all(by_layer):
        raise InputError(
            f"train.weights is attention, but only {sum(map(bool, by_layer))} of the {len(by_layer)} layers of this "
            f"{model.config.model_type} model have attention projections. Set train.weights=decoder."
        )
    return [linear for layer in by_layer for linear in layer]


def _linear_in(part: Any) -> list[Any]:
    return [module for module in part.modules() if isinstance(module, torch.nn.Linear)]


def _tensors_of(modules: list[Any]) -> set[Any]:
    return {tensor for module in modules for tensor in module.parameters()}
