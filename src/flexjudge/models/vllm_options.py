"""How vLLM is started. Evaluation and serving share this, so that a version is served as it was gated."""

from pathlib import Path
from typing import Any

from flexjudge.models.hardware import tensor_parallel
from flexjudge.params.judge import JudgeSettings

IF_OUT_OF_MEMORY = "If it ran out of memory, free the GPUs, add some, or lower max_model_len under judge or teacher."


def engine_options(folder: Path, settings: JudgeSettings, gpus: int) -> dict[str, Any]:
    """By the names of vLLM's `EngineArgs`. A model's own code is not trusted, which is vLLM's default."""
    return {
        "tensor_parallel_size": tensor_parallel(folder, gpus),
        "max_model_len": settings.judge.max_model_len,
        "load_format": "safetensors",
        # The settings name all of the decoding, so the checkpoint's own sampling defaults do not apply.
        "generation_config": "vllm",
        # In bf16, logits near 20 move in steps of 0.125, and close options would tie.
        "hf_overrides": {"head_dtype": "float32"},
        # Frames are sampled before they are sent. By default vLLM keeps only the first 32.
        "media_io_kwargs": {"video": {"num_frames": -1}},
    }
