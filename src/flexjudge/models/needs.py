"""What a model needs of this machine, held against what is there before its weights are downloaded.

Sizes come from a model's configuration, and are the least that the work can take, so what is refused could not run.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.models import hardware
from flexjudge.models.finding import model_folder
from flexjudge.params import references
from flexjudge.params.judge import JUDGE_FILE, Engine
from flexjudge.params.profile import ModelParams

_LESS_ON_DISK = "Free some, point HF_HOME or FLEXJUDGE_HOME at a larger disk, or leave train.save_steps out."


@dataclass(frozen=True)
class Space:
    folder: Path
    size: int
    purpose: str


def check_engine(model: ModelParams, engine: Engine) -> None:
    check_disk(engine_spaces(model, engine))


def check_before_download(model: ModelParams, engine: Engine) -> None:
    """For work that may find all its replies in the cache, and must then succeed on a machine with no GPU."""
    if engine != "vllm" or not isinstance(model.reference, references.Hub):
        return
    import torch

    if not torch.cuda.is_available():
        return
    folder, _ = model_folder(model, weights=False)
    is_downloaded = any(folder.glob("*.safetensors"))
    # A checkpoint names its own engine, and transformers stands in where that cannot run.
    is_checkpoint = (folder / JUDGE_FILE).exists()
    if not (is_downloaded or is_checkpoint):
        check_engine(model, engine)


def engine_spaces(named: ModelParams, engine: Engine) -> list[Space]:
    """Proves the GPUs, and returns what the disk must still take."""
    has_files = isinstance(named.reference, references.Folder | references.Hub)
    if engine != "vllm" or not (has_files or isinstance(named.reference, references.RegisteredVersion)):
        return []
    gpus = hardware.prove_gpus("engine: vllm", "vllm")
    if not has_files:
        return []
    folder, model = shapes(named)
    require(named.model, _weights(model), gpus.count * gpus.memory, "of GPU memory", "Use more GPUs, or larger ones.")
    return [download_space(named, folder, model)]


def shapes(named: ModelParams) -> tuple[Path, Any]:
    from flexjudge.models.pretrained import skeleton

    folder, _ = model_folder(named, weights=False)
    return folder, skeleton(folder)


def _weights(model: Any) -> int:
    bits = 4 if getattr(model.config, "quantization_config", None) else 16
    return int(model.num_parameters()) * bits // 8


def download_space(named: ModelParams, folder: Path, model: Any) -> Space:
    is_remote = isinstance(named.reference, references.Hub)
    lacking = _weights(model) - size_of(folder.glob("*.safetensors")) if is_remote else 0
    return Space(folder, max(0, lacking), named.model)


def check_disk(spaces: Iterable[Space]) -> None:
    by_disk: dict[int, list[Space]] = defaultdict(list)
    # The base is downloaded once, though it both trains and judges.
    for space in dict.fromkeys(spaces):
        if space.size:
            by_disk[_existing(space.folder).stat().st_dev].append(space)
    for together in by_disk.values():
        folder = _existing(together[-1].folder)
        parts = ", ".join(f"{_gigabytes(space.size)} for {space.purpose}" for space in together)
        needed, free = sum(space.size for space in together), shutil.disk_usage(folder).free
        require("The run", needed, free, f"free on the disk of {folder} ({parts})", _LESS_ON_DISK)


def require(who: str, needed: int, there: int, what: str, advice: str) -> None:
    finding = f"{who} needs at least {_gigabytes(needed)} {what}, and there is {_gigabytes(there)}."
    if needed > there:
        raise FlexjudgeError(f"{finding} {advice}")
    progress.note(finding)


def _existing(path: Path) -> Path:
    path = path.absolute()
    return next(folder for folder in (path, *path.parents) if folder.exists())


def size_of(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
