"""Run a training job: in this process on one device, or under torchrun on several."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT

from flexjudge.errors import FlexjudgeError
from flexjudge.models.hardware import release_gpu_memory
from flexjudge.store.workspace import locked
from flexjudge.training.devices import spread
from flexjudge.training.jobs import ERROR_MARK, STEP_MARK, Step, TrainingJob, TrainingResult

_WORKER = "flexjudge.training.worker"
# torchrun's own exception follows the ranks' output, and knows only how each of them ended.
_SUMMARY = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError"
_OUR_ERROR = re.compile(rf"^{ERROR_MARK}(.+)", re.MULTILINE)
_EXCEPTION = re.compile(r"Traceback \(most(?s:.*?)^(?:\[rank\d+\]: )?([\w.]+(?:: .*)?)$", re.MULTILINE)
_SIGNAL = re.compile(r"Root Cause(?s:.*?)(Signal \d+ \(\w+\))")


@contextmanager
def claimed(work: Path) -> Iterator[None]:
    """Two runs of the same job take turns with its folder."""
    with locked(work.with_suffix(".lock")):
        work.mkdir(exist_ok=True)
        yield


def run(job: TrainingJob, on_step: Callable[[Step], None]) -> TrainingResult:
    if not job.outcome.exists():
        import torch

        gpus = torch.cuda.device_count()
        job = job.model_copy(update={"params": spread(job.params, gpus)})
        # Outside torchrun, the trainer would give a batch to every GPU that it sees.
        if job.params.processes == 1 and gpus <= 1 and not job.params.zero:
            from flexjudge.training.worker import work

            work(job, on_step)
            # Another process now loads the export onto the same GPU.
            release_gpu_memory()
        else:
            _torchrun(job, torch.cuda.is_available(), on_step)
    return TrainingResult.load(job.outcome)


def _torchrun(job: TrainingJob, gpu: bool, on_step: Callable[[Step], None]) -> None:
    processes, job_file = job.params.processes, job.work / "job.json"
    job.save(job_file)
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    command += ["--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command += ["-m", _WORKER, str(job_file)]
    ranks = subprocess.Popen(command, stdout=PIPE, stderr=STDOUT, env=_environment(gpu), text=True, errors="replace")
    with ranks, job.log.open("w", buffering=1) as log:
        try:
            for line in ranks.stdout or ():
                log.write(line)
                if line.startswith(STEP_MARK):
                    on_step(Step.model_validate_json(line.removeprefix(STEP_MARK)))
            ranks.wait()
        finally:
            ranks.terminate()
    if ranks.returncode:
        cause = _first_cause(job.log.read_text())
        raise FlexjudgeError(f"Training failed: {cause}\nAll of its output is in {job.log}.")


def _first_cause(output: str) -> str:
    """When one rank fails the others follow, with errors of their own."""
    ranks, _, summary = output.partition(_SUMMARY)
    found = _OUR_ERROR.search(ranks) or _EXCEPTION.search(ranks) or _SIGNAL.search(summary)
    if found is None:
        return "a process ended without a word."
    if "SIGKILL" in found[1]:
        return f"{found[1]}, which usually means that main memory ran out."
    return found[1]


def _environment(gpu: bool) -> dict[str, str]:
    # DeepSpeed builds its operators with the ninja that is installed beside this interpreter.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    environment = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"}
    if not gpu:
        environment |= {"DS_ACCELERATOR": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
    return environment
