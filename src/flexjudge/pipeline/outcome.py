"""How a run ended, from what its own tasks left in the store, and the exit handler that reports it.

KFP's account of that cannot be relied on. The state that it tells an exit handler is updated only when a task's pod
ends, so it says RUNNING after a cached or skipped task, and can say FAILED after a retry that succeeded. Its list of
tasks stops growing once Argo compresses the run's status, which can happen before the gate.
"""

import os
from contextlib import suppress
from typing import Literal, TypeVar

from pydantic import Field

from flexjudge import progress, webhook
from flexjudge.errors import FlexjudgeError
from flexjudge.pipeline.variables import NAMESPACE, WORKFLOW
from flexjudge.records.base import Record, Stored
from flexjudge.records.decision import Status
from flexjudge.store import read
from flexjudge.store.workspace import Workspace

S = TypeVar("S", bound=Stored)


class Reached(Stored):
    """What one of a run's last steps did."""

    version: int | None
    decision: Status | None = None
    awaits: str | None = None
    """Whose approval the version needs, where that kept it from being promoted."""
    wants_labels: bool = Field(default=False, exclude_if=lambda wants: not wants)
    """Nothing but missing labels kept it from passing."""


class TaskFailure(Stored):
    message: str


class Ending(Record):
    outcome: Literal["succeeded", "blocked", "crashed", "stopped", "unapproved", "unlabelled"]
    version: int | None = None
    decision: Status | None = None
    awaits: str | None = Field(default=None, exclude_if=lambda awaits: awaits is None)

    @property
    def block(self) -> Status | None:
        """The gate's decision, where that was no pass."""
        return None if self.decision == "pass" else self.decision

    @property
    def state(self) -> str:
        """As KFP's pages show it."""
        return "SUCCEEDED" if self.outcome in ("succeeded", "unapproved") else "FAILED"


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
        return Ending(
            outcome="unlabelled" if registered.wants_labels else "blocked", version=version, decision=decision
        )
    promoted = _read(workspace, run, "promote", Reached)
    if promoted and promoted.awaits:
        return Ending(outcome="unapproved", version=version, decision=decision, awaits=promoted.awaits)
    if promotes and promoted is None:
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


def finish(workspace: Workspace, promotes: bool) -> None:
    """Post the outcome to FLEXJUDGE_WEBHOOK, and close the MLflow runs that a killed task left open."""
    if not (run := workspace.kfp_run):
        return
    ending = ending_of(workspace, run, promotes)
    is_unfinished = ending.outcome == "crashed"
    _post(run, ending.model_copy(update={"outcome": "stopped"}) if is_unfinished and _was_cancelled() else ending)
    if is_unfinished:
        from flexjudge.release.followers.mlflow.runs import close_runs

        close_runs(workspace, run)


def _was_cancelled() -> bool:
    """KFP cancels a run by leaving its Argo workflow no time, and `argo stop` sets `shutdown`. Neither tells a task."""
    if not (name := os.environ.get(WORKFLOW)):
        return False
    from flexjudge.release.followers.kserve.cluster import Cluster

    try:
        workflow = Cluster(None).get(f"/apis/argoproj.io/v1alpha1/namespaces/{os.environ[NAMESPACE]}/workflows/{name}")
    except FlexjudgeError as error:
        progress.note(f"it is not known whether the run was cancelled: {error}")
        return False
    spec = (workflow or {}).get("spec", {})
    return spec.get("activeDeadlineSeconds") == 0 or bool(spec.get("shutdown"))


def _post(run: str, ending: Ending) -> None:
    words = {
        "blocked": "was blocked",
        "stopped": "was stopped",
        "unapproved": "waits for approval",
        "unlabelled": "waits for labels",
    }
    text = f"flexjudge run {run} {words.get(ending.outcome, ending.outcome)}."
    if ending.decision:
        text += f" The gate's decision on v{ending.version}: {ending.decision}."
    if ending.outcome == "unlabelled":
        text += f" Run `flexjudge label v{ending.version} --as NAME`."
    webhook.post(text, {"run": run, "state": ending.state, **ending.model_dump()})
