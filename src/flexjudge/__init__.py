"""Retrain a multimodal judge from text-only reasoning, and promote it only on evidence."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flexjudge.api import Judge

__all__ = ["Judge"]
__version__ = "0.3.0"

# Libraries read these when first imported, and child processes inherit them.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    # Otherwise asking whether there is a GPU breaks CUDA in the processes that vLLM then forks.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    # Otherwise its log would come between a program's results.
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_NO_USAGE_STATS": "1",
}.items():
    os.environ.setdefault(_name, _value)


def __getattr__(name: str) -> Any:
    # On first use, so that `flexjudge --help` does not pay for it.
    if name in __all__:
        return getattr(importlib.import_module("flexjudge.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
