"""What every component does around its one stage function."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from flexjudge import progress
from flexjudge.errors import FlexjudgeError, missing_extra
from flexjudge.kubeflow.events import Event, EventHandler
from flexjudge.params.policy import Policy
from flexjudge.params.profile import Params
from flexjudge.records.base import Record


def argument(plan: dict[str, Any]) -> str:
    """A stage's plan as one string. KFP turns integers in a dict into floats, and it and Kubernetes expand `$`."""
    return json.dumps(plan, sort_keys=True).replace("$", "\\u0024")


@dataclass(frozen=True)
class Task:
    stage: str
    plan: dict[str, Any]

    @property
    def params(self) -> Params:
        return Params.of_sections(self.plan["params"])

    @property
    def policy(self) -> Policy:
        return Policy.model_validate(self.plan["policy"])

    def report(self, result: Record) -> None:
        Event(stage=self.stage, kind="result", text=result.model_dump_json()).emit()


@contextmanager
def task(stage: str, plan: str = "{}") -> Iterator[Task]:
    progress.listen(EventHandler(stage))
    Event(stage=stage, kind="start").emit()
    try:
        yield Task(stage, json.loads(plan))
    except (FlexjudgeError, ModuleNotFoundError, OSError) as raised:
        error = missing_extra(raised) if isinstance(raised, ModuleNotFoundError) else raised
        code = error.exit_code if isinstance(error, FlexjudgeError) else 1
        Event(stage=stage, kind="error", text=str(error), exit_code=code).emit()
        raise
    Event(stage=stage, kind="done").emit()
