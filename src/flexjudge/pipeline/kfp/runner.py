"""The child process in which KFP's local runner runs: `python -m flexjudge.pipeline.kfp.runner PIPELINE ARGUMENTS`."""

import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.json_format import ParseDict
from kfp import local
from kfp.local import cache
from kfp.local.orchestrator import task_spec_utils
from kfp.local.pipeline_orchestrator import run_local_pipeline
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec

from flexjudge.pipeline.kfp.cache import VerifiedCache
from flexjudge.store.workspace import Workspace


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGTERM)


def _for_this_machine(package: Path) -> Any:
    """Retries are for pre-empted pods, and would only repeat a failure here. A pod's variables count its own CPUs."""
    compiled = next(yaml.load_all(package.read_text(), yaml.CSafeLoader))
    for executor in compiled["deploymentSpec"]["executors"].values():
        executor["container"].pop("env", None)
    spec = ParseDict(compiled, PipelineSpec())
    for component in spec.components.values():
        for task in component.dag.tasks.values():
            task.ClearField("retry_policy")
    return spec


def _keep_task_outputs_in_loops() -> None:
    """KFP 2.18's local runner puts the loop's item in place of each value that an earlier task hands to the loop."""
    make = task_spec_utils.create_parameter_loop_iteration_task_spec

    def iteration(loop: Any, item: Any, name: str) -> Any:
        made = make(loop, item, name)
        for key, given in loop.inputs.parameters.items():
            if given.HasField("task_output_parameter"):
                made.inputs.parameters[key].CopyFrom(given)
        return made

    task_spec_utils.create_parameter_loop_iteration_task_spec = iteration


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # KFP pastes `sys.executable` over every "python3" in a task's shell command and its arguments. That corrupts
    # values, and breaks on a space. The parent has put this interpreter first on PATH, so the bare name finds it.
    sys.executable = "python3"
    _keep_task_outputs_in_loops()
    vars(cache)["LocalCache"] = VerifiedCache
    root = Workspace.from_environment().home / "pipelines"
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(root), enable_caching=True)
    run_local_pipeline(_for_this_machine(Path(sys.argv[1])), json.loads(sys.argv[2]))
