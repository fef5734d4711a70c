"""Check before the spend: prove the driver, the libraries, the memory and the disk that a run's stages need."""

from pathlib import Path

from flexjudge.models import hardware
from flexjudge.models.needs import (
    Space,
    check_disk,
    check_engine,
    download_space,
    engine_spaces,
    require,
    shapes,
    size_of,
)
from flexjudge.params.judge import JudgeParams
from flexjudge.params.profile import ModelParams, Params, TeacherParams, TrainParams
from flexjudge.params.stages import Stage
from flexjudge.store.workspace import Workspace
from flexjudge.training.devices import spread

_LESS_ON_THE_GPU = "Set train.lora, or train.zero=3 with train.offload_optimizer, or use more GPUs."
_LESS_IN_MEMORY = "Set train.lora, or train.offload_optimizer=false. On a cluster, give the training task more."


class MachineStage(Stage):
    student: ModelParams
    teacher: TeacherParams
    judge: JudgeParams
    train: TrainParams


def check_run(workspace: Workspace, params: Params) -> None:
    """All the stages of a retraining, which share this machine's disk."""
    check_disk(
        [
            *_training(workspace, params.student, params.train, workspace.path),
            *engine_spaces(params.teacher, params.teacher.engine),
            *engine_spaces(params.student, params.judge.engine),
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
    check_disk(_training(workspace, student, params, out))


def _training(workspace: Workspace, student: ModelParams, params: TrainParams, out: Path) -> list[Space]:
    if not params.gpu:
        return []
    gpus = hardware.prove_gpus("train.gpu", "triton")
    if params.zero:
        hardware.prove_gpus("train.zero", "deepspeed")
    from flexjudge.training.needs import needs_of

    folder, model = shapes(student)
    needs = needs_of(model, spread(params, gpus.count))
    require("Training", needs.each_gpu, gpus.memory, "on each GPU", _LESS_ON_THE_GPU)
    require("Training", needs.memory, hardware.main_memory(), "of main memory", _LESS_IN_MEMORY)
    work = workspace.path / "training"
    return [
        download_space(student, folder, model),
        # An interrupted training has written some of it.
        Space(work, max(0, needs.work - size_of(work.rglob("*"))), "training"),
        Space(out, needs.export, "the export"),
    ]
