"""Run a compiled pipeline under KFP's local runner, and follow its tasks."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from flexjudge.errors import FlexjudgeError
from flexjudge.params.load import BUNDLED
from flexjudge.pipeline.events import TaskEvent
from flexjudge.pipeline.parameters import Parameters
from flexjudge.pipeline.runs import on_record
from flexjudge.store.workspace import Workspace

# glibc otherwise hands each large tensor back to the kernel, and a sixth of a CPU run goes on page faults.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}


def compiled(pipeline: str) -> Path:
    return BUNDLED / "compiled" / f"{pipeline}.yaml"


def run_pipeline(workspace: Workspace, pipeline: str, parameters: Parameters, log: Path) -> Iterator[TaskEvent]:
    """Yield the tasks' events, and keep KFP's own output in `log`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    arguments = parameters.for_kfp()
    command = [
        sys.executable,
        "-P",
        "-m",
        "flexjudge.pipeline.kfp.runner",
        str(compiled(pipeline)),
        json.dumps(arguments),
    ]
    environment = (
        _KEEP_MEMORY
        | os.environ
        | {
            "PATH": path,
            "PYTHONUNBUFFERED": "1",
            "PYTHONSAFEPATH": "1",
            "FLEXJUDGE_HOME": str(workspace.home),
            "FLEXJUDGE_KFP_RUN": log.stem,
        }
    )
    failure: TaskEvent | None = None
    running: list[str] = []
    # The runner ends its tasks when its standard input closes, so none outlives this process however it ends.
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        on_record(workspace, pipeline, arguments.get("promote", False), log),
        log.open("w", buffering=1) as file,
        subprocess.Popen(command, **pipes, env=environment, text=True, errors="replace", process_group=0) as runner,
    ):
        try:
            for line in runner.stdout or ():
                file.write(line)
                if event := TaskEvent.of_line(line):
                    failure = failure or (event if event.kind == "error" else None)
                    if event.kind == "start":
                        running.append(event.stage)
                    elif event.kind == "done":
                        running.remove(event.stage)
                    yield event
            runner.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(runner.pid, signal.SIGTERM)
    # The task that marks a run as blocked fails on purpose. The decision is already among the results.
    if runner.returncode and running != ["blocked"]:
        error = FlexjudgeError(
            failure.text
            if failure
            else f"{running[0] if running else 'The pipeline'} crashed. The traceback is in {log}."
        )
        error.exit_code = failure.exit_code if failure else 1
        raise error
