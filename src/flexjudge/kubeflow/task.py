"""What every component does around its one stage function."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from flexjudge import progress
from flexjudge.collector import relax_collector
from flexjudge.errors import FAILURES, explained
from flexjudge.kubeflow.events import Event, EventHandler
from flexjudge.params.policy import Policy
from flexjudge.params.profile import Params
from flexjudge.records.base import Record
from flexjudge.records.plans import Plan
from flexjudge.store.dvc import Pins, fetch
from flexjudge.store.locations import home


@dataclass(frozen=True)
class Task:
    stage: str
    plan: Plan

    @property
    def params(self) -> Params:
        return Params.of_sections(self.plan.params)

    @property
    def policy(self) -> Policy:
        return Policy.model_validate(self.plan.policy)

    def report(self, result: Record) -> None:
        Event(stage=self.stage, kind="result", text=result.model_dump_json()).emit()


@contextmanager
def task(stage: str, plan: str = "{}", data: str = "") -> Iterator[Task]:
    """With `data`, the task works in an empty folder of its own, and fetches those DVC pins into it."""
    relax_collector()
    progress.listen(EventHandler(stage))
    Event(stage=stage, kind="start").emit()
    this = Task(stage, Plan.model_validate_json(plan))
    os.environ.update(this.plan.environment)
    try:
        with ExitStack() as stack:
            if data:
                os.environ["FLEXJUDGE_HOME"] = str(home())
                stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
                if (pins := Pins.model_validate_json(data)).files:
                    fetch(pins, Path())
            yield this
    except FAILURES as raised:
        error = explained(raised)
        Event(stage=stage, kind="error", text=str(error), exit_code=error.exit_code).emit()
        raise
    Event(stage=stage, kind="done").emit()
