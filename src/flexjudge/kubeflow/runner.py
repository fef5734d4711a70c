"""The child process in which KFP's local runner runs: `python -m flexjudge.kubeflow.runner PIPELINE ARGUMENTS`."""

import json
import os
import signal
import sys
import threading

from kfp import components, local

from flexjudge.store.locations import home


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # KFP pastes `sys.executable` over every "python3" in a task's shell command and its arguments. That corrupts
    # values, and breaks on a space. The parent has put this interpreter first on PATH, so the bare name finds it.
    sys.executable = "python3"
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(home() / "pipelines"), enable_caching=True)
    components.load_component_from_file(sys.argv[1])(**json.loads(sys.argv[2]))
