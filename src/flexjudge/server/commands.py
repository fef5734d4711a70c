"""The commands that start an engine's own OpenAI-compatible server, which the verdict server stands in front of."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

from flexjudge.judge.limits import OWNER, served_name
from flexjudge.models.finding import modalities_of
from flexjudge.models.vllm_options import engine_options
from flexjudge.params.judge import JudgeSettings


def gpus_for_vllm() -> int:
    """0 where vLLM is not installed, or there is no GPU."""
    import torch

    return torch.cuda.device_count() if find_spec("vllm") else 0


def transformers_command(folder: Path, host: str, port: int) -> list[str]:
    import torch

    device = ["--device=cuda", "--dtype=bfloat16"] if torch.cuda.device_count() else ["--device=cpu", "--dtype=float32"]
    program = [sys.executable, "-m", "transformers.cli.transformers"]
    return [*program, "serve", str(folder), f"--host={host}", f"--port={port}", *device]


def vllm_command(folder: Path, weights: str, settings: JudgeSettings, host: str, port: int, gpus: int) -> list[str]:
    program = [sys.executable, "-m", "vllm.entrypoints.cli.main"]
    return [*program, "serve", *vllm_arguments(folder, weights, settings, host, port, gpus)]


def vllm_arguments(folder: Path, weights: str, settings: JudgeSettings, host: str, port: int, gpus: int) -> list[str]:
    return [
        str(folder),
        f"--host={host}",
        f"--port={port}",
        *(_flag(name, value) for name, value in engine_options(folder, settings, gpus).items()),
        # A request that sets no decoding is decoded as the gate decoded.
        f"--override-generation-config={json.dumps(settings.judge.decoding.model_dump())}",
        # vLLM would otherwise fetch any URL in a request. This name is reserved, and never resolves.
        "--allowed-media-domains=none.invalid",
        # A clip's frame rate comes with its request. The verdict server passes no other such option on.
        *(["--trust-request-mm-kwargs"] if "video" in modalities_of(folder) else []),
        "--served-model-name",
        OWNER,
        served_name(weights),
    ]


def _flag(name: str, value: object) -> str:
    return f"--{name.replace('_', '-')}={json.dumps(value) if isinstance(value, dict) else value}"
