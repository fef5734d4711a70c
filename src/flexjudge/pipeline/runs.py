"""Runs as `flexjudge runs` lists them, and the records of those on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.pipeline import outcome
from flexjudge.pipeline.events import TaskEvent
from flexjudge.records.base import Record, Stored
from flexjudge.store.workspace import Workspace, locked

RunOutcome = Literal["pending", "running", "succeeded", "unapproved", "unlabelled", "blocked", "crashed", "stopped"]

_RECORDS = "pipelines/runs"
"""In the home. A clean-up removes them together with the logs."""


class ListedRun(Record):
    id: str
    name: str
    where: Literal["here", "cluster"]
    started: datetime
    outcome: RunOutcome
    version: int | None = None
    decision: str | None = None
    """Where the gate blocked the candidate."""
    detail: str | None = None
    """The stage that it is at, why it failed, or whose approval it waits for."""
    log: str

    @property
    def is_under_way(self) -> bool:
        return self.outcome in ("pending", "running")


class LocalRun(Stored):
    pipeline: str
    promotes: bool
    started: datetime
    log: Path
    has_ended: bool = False
    """By itself, rather than by a signal."""


@contextmanager
def on_record(workspace: Workspace, pipeline: str, promotes: bool, log: Path) -> Iterator[None]:
    """The lock on the log ends with this process however that ends, so it tells whether the run is under way."""
    run = LocalRun(pipeline=pipeline, promotes=promotes, started=datetime.now(UTC), log=log.absolute())
    path = workspace.home / _RECORDS / f"{log.stem}.json"
    with locked(log):
        run.save(path)
        yield
        run.model_copy(update={"has_ended": True}).save(path)


def local_runs(workspace: Workspace, last: int) -> list[ListedRun]:
    """Those under way, and the last that have ended."""
    under_way, ended = [], []
    for path in (workspace.path / _RECORDS).glob("*.json"):
        try:
            run = LocalRun.load(path)
        except InputError as error:
            progress.note(f"A run is left out. {error}")
            continue
        if _is_held(run.log):
            under_way.append(_listed(run, "running", detail=_stage_in(run.log)))
        else:
            ended.append(run)
    ended.sort(key=lambda run: run.started, reverse=True)
    return under_way + [_ended(workspace, run) for run in ended[:last]]


def in_order(runs: list[ListedRun], last: int) -> list[ListedRun]:
    """Those under way, and then the last others, each with the newest first."""
    newest = sorted(runs, key=lambda run: run.started, reverse=True)
    return [run for run in newest if run.is_under_way] + [run for run in newest if not run.is_under_way][:last]


def _ended(workspace: Workspace, run: LocalRun) -> ListedRun:
    ending = outcome.ending_of(workspace, run.log.stem, run.promotes)
    if ending.outcome != "crashed":
        return _listed(run, ending.outcome, version=ending.version, decision=ending.block, detail=ending.awaits)
    failure = outcome.failure_of(workspace, run.log.stem)
    return _listed(run, "crashed" if run.has_ended else "stopped", version=ending.version, detail=failure)


def _listed(
    run: LocalRun,
    state: RunOutcome,
    version: int | None = None,
    decision: str | None = None,
    detail: str | None = None,
) -> ListedRun:
    return ListedRun(
        id=run.log.stem,
        name=run.pipeline,
        where="here",
        started=run.started,
        outcome=state,
        version=version,
        decision=decision,
        detail=detail,
        log=str(run.log),
    )


def _is_held(log: Path) -> bool:
    if not log.exists():
        return False
    try:
        with locked(log, shared=True, wait=False):
            return False
    except BlockingIOError:
        return True


def _stage_in(log: Path) -> str | None:
    with log.open(errors="replace") as file:
        # The last line may be only half written.
        events = (TaskEvent.of_line(line) for line in file if line.endswith("\n"))
        started = [event.stage for event in events if event and event.kind == "start"]
    return f"at {started[-1]}" if started else None
