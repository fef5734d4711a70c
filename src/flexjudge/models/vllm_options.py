"""How vLLM is started. Evaluation and serving share this, so that a version is served as it was gated."""

from pathlib import Path
from typing import Any

from flexjudge.models.hardware import data_parallel, tensor_parallel
from flexjudge.params.judge import JudgeSettings

IF_OUT_OF_MEMORY = "If it ran out of memory, free the GPUs, add some, or lower max_model_len under judge or teacher."

# An engine's weights take at most this share of its memory. The rest holds the replies that it is writing.
_SHARE_FOR_WEIGHTS = 0.5


def engine_options(folder: Path, settings: JudgeSettings, gpus: int) -> dict[str, Any]:
    """By the names of vLLM's `EngineArgs`. A model's own code is not trusted, which is vLLM's default."""
    share = settings.judge.gpu_memory_utilization
    each = _gpus_of_an_engine(folder, gpus, share or 1) if gpus > 1 else 1
    return ({"gpu_memory_utilization": share} if share else {}) | {
        "tensor_parallel_size": each,
        "data_parallel_size": data_parallel(folder, gpus, each) if gpus > 1 else gpus,
        "max_model_len": settings.judge.max_model_len,
        "load_format": "safetensors",
        # The settings name all of the decoding, so the checkpoint's own sampling defaults do not apply.
        "generation_config": "vllm",
        # In bf16, logits near 20 move in steps of 0.125, and close options would tie.
        "hf_overrides": {"head_dtype": "float32"},
        # Frames are sampled before they are sent. By default vLLM keeps only the first 32.
        "media_io_kwargs": {"video": {"num_frames": -1}},
    }


def _gpus_of_an_engine(folder: Path, gpus: int, share: float) -> int:
    """Engines that work apart wait for no other GPU. So each gets the fewest that hold it and leave the fewest idle."""
    possible = sorted({tensor_parallel(folder, count) for count in range(1, gpus + 1)})
    needed = _weight_bytes(folder) / (_SHARE_FOR_WEIGHTS * share * gpu_bytes(gpus))
    enough = [count for count in possible if count >= needed]
    return min(enough, key=lambda count: gpus % count, default=possible[-1])


def _weight_bytes(folder: Path) -> float:
    """vLLM holds fp32 weights in 16 bits."""
    from flexjudge.models.pretrained import judging_config

    stored = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    return stored / 2 if str(judging_config(folder).dtype).endswith("float32") else stored


def gpu_bytes(gpus: int) -> int:
    """Of the smallest. torch would start CUDA to tell, after which vLLM cannot fork."""
    from vllm.platforms import current_platform

    return int(min(map(current_platform.get_device_total_memory, range(gpus))))
