"""What every component does around its one stage function."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from flexjudge import progress
from flexjudge.errors import FAILURES, explained
from flexjudge.gc_tuning import tune_gc
from flexjudge.params.policy import Policy
from flexjudge.params.stages import Stage
from flexjudge.pipeline import outcome, variables
from flexjudge.pipeline.events import EventHandler, TaskEvent
from flexjudge.records.base import Record
from flexjudge.records.plans import Plan
from flexjudge.store import Store
from flexjudge.store.dvc import Pins, fetch
from flexjudge.store.folder import FolderStore
from flexjudge.store.workspace import Workspace

S = TypeVar("S", bound=Stage)

FINISHED = "finished"
"""The folder of marks by which `--dry-run` knows what KFP has cached, which KFP cannot be asked."""


@dataclass(frozen=True)
class PipelineTask:
    stage: str
    plan: Plan
    workspace: Workspace

    def params(self, kind: type[S]) -> S:
        return kind.model_validate(self.plan.params)

    @property
    def policy(self) -> Policy:
        return Policy.model_validate(self.plan.policy)

    def report(self, result: Record) -> None:
        TaskEvent(stage=self.stage, kind="result", text=result.model_dump_json()).emit()


@contextmanager
def task(stage: str, plan: str = "{}", data: str = "") -> Iterator[PipelineTask]:
    tune_gc()
    # KFP's executor turns on every library's INFO lines, and this one has a line for each request.
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    progress.listen(EventHandler(stage))
    TaskEvent(stage=stage, kind="start").emit()
    variables.take_up()
    planned = Plan.model_validate_json(plan)
    workspace = Workspace.from_environment(os.environ | planned.environment)
    this = PipelineTask(stage, planned, workspace)
    try:
        with workspace.lock(), working_on(data):
            yield this
        if this.plan.key.startswith(f"{stage}-"):
            marks_of(workspace, this.plan).write(f"{FINISHED}/{this.plan.key}", b"")
    except FAILURES as raised:
        error = explained(raised)
        TaskEvent(stage=stage, kind="error", text=str(error), exit_code=error.exit_code).emit()
        outcome.record_failure(workspace, stage, str(error))
        raise
    TaskEvent(stage=stage, kind="done").emit()


@contextmanager
def working_on(data: str) -> Iterator[None]:
    """With `data`, work in an empty folder, into which those DVC pins are fetched."""
    if not data:
        yield
        return
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if (pins := Pins.model_validate_json(data)).files:
            fetch(pins, Path())
        yield


def marks_of(workspace: Workspace, plan: Plan) -> Store:
    """On this machine the marks lie beside KFP's cache, and are removed with it."""
    return workspace.store if "FLEXJUDGE_IMAGE" in plan.environment else FolderStore(workspace.path / "pipelines")
