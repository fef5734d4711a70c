"""The command that serves a checkpoint behind an OpenAI-compatible API."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

from flexjudge.judge.hardware import tensor_parallel
from flexjudge.params.judge import JudgeSettings
from flexjudge.serving import served_name


def server_command(folder: Path, weights: str, settings: JudgeSettings, host: str, port: int) -> list[str]:
    """vLLM where it is installed and there is a GPU, otherwise `transformers serve`."""
    import torch

    gpus = torch.cuda.device_count()
    if gpus and find_spec("vllm"):
        arguments = vllm_arguments(folder, weights, settings, host, port, gpus)
        return [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", *arguments]
    device = ["--device=cuda", "--dtype=bfloat16"] if gpus else ["--device=cpu", "--dtype=float32"]
    return [
        sys.executable,
        "-m",
        "transformers.cli.transformers",
        "serve",
        str(folder),
        f"--host={host}",
        f"--port={port}",
        *device,
    ]


def vllm_arguments(folder: Path, weights: str, settings: JudgeSettings, host: str, port: int, gpus: int) -> list[str]:
    return [
        str(folder),
        f"--host={host}",
        f"--port={port}",
        f"--tensor-parallel-size={tensor_parallel(folder, gpus)}",
        # Not the checkpoint's own sampling defaults: a request that sets none is decoded as the gate decoded.
        "--generation-config=vllm",
        f"--override-generation-config={json.dumps(settings.judge.decoding.model_dump())}",
        # vLLM would otherwise fetch any URL in a request. This name is reserved, and never resolves.
        "--allowed-media-domains=none.invalid",
        "--served-model-name",
        "flexjudge",
        served_name(weights),
    ]
