"""Check before the spend: prove the driver, the libraries, the memory and the disk before any weights are downloaded.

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
from flexjudge.params.judge import Engine, JudgeParams
from flexjudge.params.profile import ModelParams, Params, TeacherParams, TrainParams
from flexjudge.params.stages import Stage
from flexjudge.store.workspace import Workspace
from flexjudge.training.devices import spread

_LESS_ON_THE_GPU = "Set train.lora, or train.zero=3 with train.offload_optimizer, or use more GPUs."
_LESS_IN_MEMORY = "Set train.lora, or train.offload_optimizer=false. On a cluster, give the training task more."
_LESS_ON_DISK = "Free some, point HF_HOME or FLEXJUDGE_HOME at a larger disk, or leave train.save_steps out."


class MachineStage(Stage):
    student: ModelParams
    teacher: TeacherParams
    judge: JudgeParams
    train: TrainParams


@dataclass(frozen=True)
class _Space:
    folder: Path
    size: int
    purpose: str


def check_run(workspace: Workspace, params: Params) -> None:
    """All the stages of a retraining, which share this machine's disk."""
    _check_disk(
        [
            *_training(workspace, params.student, params.train, workspace.path),
            *_engine(params.teacher, params.teacher.engine),
            *_engine(params.student, params.judge.engine),
        ]
    )


def check_role(workspace: Workspace, params: MachineStage, role: str) -> None:
    """On a cluster, the teacher, the training and the judge each have pods of their own."""
    if role == "train":
        check_training(workspace, params.student, params.train, workspace.path)
    elif role == "teacher":
        check_engine(params.teacher, params.teacher.engine)
    else:
        check_engine(params.student, params.judge.engine)


def check_training(workspace: Workspace, student: ModelParams, params: TrainParams, out: Path) -> None:
    _check_disk(_training(workspace, student, params, out))


def check_engine(model: ModelParams, engine: Engine) -> None:
    _check_disk(_engine(model, engine))


def _training(workspace: Workspace, student: ModelParams, params: TrainParams, out: Path) -> list[_Space]:
    if not params.gpu:
        return []
    gpus = hardware.prove_gpus("train.gpu", "triton")
    if params.zero:
        hardware.prove_gpus("train.zero", "deepspeed")
    from flexjudge.training.needs import needs_of

    folder, model = _shapes(student)
    needs = needs_of(model, spread(params, gpus.count))
    _require("Training", needs.each_gpu, gpus.memory, "on each GPU", _LESS_ON_THE_GPU)
    _require("Training", needs.memory, hardware.main_memory(), "of main memory", _LESS_IN_MEMORY)
    work = workspace.path / "training"
    return [
        _download(student, folder, model),
        # An interrupted training has written some of it.
        _Space(work, max(0, needs.work - _size_of(work.rglob("*"))), "training"),
        _Space(out, needs.export, "the export"),
    ]


def _engine(named: ModelParams, engine: Engine) -> list[_Space]:
    has_files = isinstance(named.reference, references.Folder | references.Hub)
    if engine != "vllm" or not (has_files or isinstance(named.reference, references.RegisteredVersion)):
        return []
    gpus = hardware.prove_gpus("engine: vllm", "vllm")
    if not has_files:
        return []
    folder, model = _shapes(named)
    _require(named.model, _weights(model), gpus.count * gpus.memory, "of GPU memory", "Use more GPUs, or larger ones.")
    return [_download(named, folder, model)]


def _shapes(named: ModelParams) -> tuple[Path, Any]:
    from flexjudge.models.pretrained import skeleton

    folder, _ = model_folder(named, weights=False)
    return folder, skeleton(folder)


def _weights(model: Any) -> int:
    bits = 4 if getattr(model.config, "quantization_config", None) else 16
    return int(model.num_parameters()) * bits // 8


def _download(named: ModelParams, folder: Path, model: Any) -> _Space:
    is_remote = isinstance(named.reference, references.Hub)
    lacking = _weights(model) - _size_of(folder.glob("*.safetensors")) if is_remote else 0
    return _Space(folder, max(0, lacking), named.model)


def _check_disk(spaces: Iterable[_Space]) -> None:
    by_disk: dict[int, list[_Space]] = defaultdict(list)
    # The base is downloaded once, though it both trains and judges.
    for space in dict.fromkeys(spaces):
        if space.size:
            by_disk[_existing(space.folder).stat().st_dev].append(space)
    for together in by_disk.values():
        folder = _existing(together[-1].folder)
        parts = ", ".join(f"{_gigabytes(space.size)} for {space.purpose}" for space in together)
        needed, free = sum(space.size for space in together), shutil.disk_usage(folder).free
        _require("The run", needed, free, f"free on the disk of {folder} ({parts})", _LESS_ON_DISK)


def _require(who: str, needed: int, there: int, what: str, advice: str) -> None:
    finding = f"{who} needs at least {_gigabytes(needed)} {what}, and there is {_gigabytes(there)}."
    if needed > there:
        raise FlexjudgeError(f"{finding} {advice}")
    progress.note(finding)


def _existing(path: Path) -> Path:
    path = path.absolute()
    return next(folder for folder in (path, *path.parents) if folder.exists())


def _size_of(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
