"""How a run ended, from what its own tasks left in the store.

KFP's account of that cannot be relied on. The state that it tells an exit handler is updated only when a task's pod
ends, so it says RUNNING after a cached or skipped task, and can say FAILED after a retry that succeeded. Its list of
tasks stops growing once Argo compresses the run's status, which can happen before the gate.
"""

from contextlib import suppress
from typing import Literal, TypeVar

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.records.base import Record, Stored
from flexjudge.records.decision import Status
from flexjudge.store import read
from flexjudge.store.workspace import Workspace

S = TypeVar("S", bound=Stored)


class Reached(Stored):
    """What one of a run's last steps did."""

    version: int | None
    decision: Status | None = None


class TaskFailure(Stored):
    message: str


class Ending(Record):
    outcome: Literal["succeeded", "blocked", "crashed"]
    version: int | None = None
    decision: Status | None = None

    @property
    def state(self) -> str:
        """As KFP's pages show it."""
        return "SUCCEEDED" if self.outcome == "succeeded" else "FAILED"


def record(workspace: Workspace, step: Literal["register", "promote"], reached: Reached) -> None:
    _write(workspace, step, reached)


def record_failure(workspace: Workspace, stage: str, message: str) -> None:
    # The store itself may be what failed.
    with suppress(FlexjudgeError, OSError):
        _write(workspace, "failure", TaskFailure(message=f"{stage} failed: {message}"))


def ending_of(workspace: Workspace, run: str, promotes: bool) -> Ending:
    registered = _read(workspace, run, "register", Reached)
    if registered is None:
        return Ending(outcome="crashed")
    version, decision = registered.version, registered.decision
    if decision not in (None, "pass"):
        return Ending(outcome="blocked", version=version, decision=decision)
    if promotes and _read(workspace, run, "promote", Reached) is None:
        return Ending(outcome="crashed", version=version, decision=decision)
    return Ending(outcome="succeeded", version=version, decision=decision)


def failure_of(workspace: Workspace, run: str) -> str | None:
    failure = _read(workspace, run, "failure", TaskFailure)
    return failure.message if failure else None


def _write(workspace: Workspace, name: str, made: Stored) -> None:
    if run := workspace.kfp_run:
        workspace.store.write(f"runs/{run}/{name}.json", made.encode())


def _read(workspace: Workspace, run: str, name: str, kind: type[S]) -> S | None:
    key = f"runs/{run}/{name}.json"
    try:
        return kind.decode(read(workspace.store, key), key)
    except FileNotFoundError:
        return None
    except FlexjudgeError as error:
        # A store that is down may be why the run ended, and that must still be reported.
        progress.note(str(error))
        return None
