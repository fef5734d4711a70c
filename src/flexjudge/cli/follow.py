"""Show a pipeline's progress, a line for each stage."""

import os
import time
from collections.abc import Iterable, Sequence
from datetime import datetime

from flexjudge.cli.output import Output
from flexjudge.pipeline.events import TaskEvent
from flexjudge.pipeline.kfp.local import run_pipeline
from flexjudge.pipeline.parameters import Parameters
from flexjudge.store.workspace import Workspace

# In a log file, a tick now and then shows that a long stage is alive.
_SECONDS_BETWEEN_TICKS = 30


def run_here(
    workspace: "Workspace", output: Output, pipeline: str, parameters: Parameters, stages: Sequence[str]
) -> dict[str, str]:
    """Run a pipeline on this machine, and return what each stage reported as its result."""
    log = workspace.home / "logs" / f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.log"
    output.note(f"KFP's log: {log}", "dim")
    with workspace.lock():
        return _follow(output, run_pipeline(workspace, pipeline, parameters, log), stages)


def _follow(output: Output, events: Iterable[TaskEvent], stages: Sequence[str]) -> dict[str, str]:
    results, waiting = {}, list(stages)
    started = ticked = time.monotonic()
    note = ""
    for event in events:
        label = f"{event.stage:<9}"
        match event.kind:
            case "start":
                # A task that KFP takes from its cache never starts.
                while event.stage in waiting:
                    if (stage := waiting.pop(0)) != event.stage:
                        output.note(f"{stage:<9}unchanged, so its earlier result is reused", "dim")
                started = ticked = time.monotonic()
                note = ""
                output.tick(label)
            case "tick" if not output.err.is_terminal and time.monotonic() - ticked > _SECONDS_BETWEEN_TICKS:
                ticked = time.monotonic()
                output.note(label + event.text)
            case "tick":
                output.tick(label + event.text)
            case "note":
                if note:
                    output.note(label + note)
                note = event.text
            case "result":
                results[event.stage] = event.text
            case "done" if note or event.stage in stages:
                output.note(f"{label}{note or 'done'} ({time.monotonic() - started:.0f} s)")
    return results
