"""Run a training job: in this process on one device, or under torchrun on several."""

import fcntl
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flexjudge.errors import FlexjudgeError
from flexjudge.params.judge import MediaParams
from flexjudge.params.profile import TrainParams
from flexjudge.records.base import Record, Stored

STEP_MARK, ERROR_MARK = "flexjudge-step ", "flexjudge-error "


class Job(Stored):
    base: Path
    rows: Path
    work: Path
    """Holds saved states, and in the end the trained tensors. A second run with the same folder resumes."""
    params: TrainParams
    media: MediaParams
    dpo_beta: float | None = None
    """Set where the rows are preferences."""

    @property
    def tensors(self) -> Path:
        return self.work / "trained.safetensors"

    @property
    def outcome(self) -> Path:
        return self.work / "outcome.json"


class Outcome(Stored):
    losses: list[float]


class Step(Record):
    number: int
    total: int
    loss: float


@contextmanager
def claimed(work: Path) -> Iterator[None]:
    """Two runs of the same job take turns with its folder."""
    work.parent.mkdir(parents=True, exist_ok=True)
    with work.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        work.mkdir(exist_ok=True)
        yield


def run(job: Job, on_step: Callable[[Step], None]) -> Outcome:
    if not job.outcome.exists():
        import torch

        processes = job.params.processes or max(1, torch.cuda.device_count())
        if processes == 1 and not job.params.zero:
            from flexjudge.training.worker import work

            work(job, on_step)
        else:
            _launch(job, processes, torch.cuda.is_available(), on_step)
    return Outcome.load(job.outcome)


def _launch(job: Job, processes: int, gpu: bool, on_step: Callable[[Step], None]) -> None:
    job.save(job.work / "job.json")
    words = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}", "--local-addr=127.0.0.1"]
    words += [
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "-m",
        "flexjudge.training.worker",
        str(job.work / "job.json"),
    ]
    # DeepSpeed builds its operators with the ninja that is installed beside this interpreter.
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    }
    environment |= {"PYTHONUNBUFFERED": "1"} | ({} if gpu else {"DS_ACCELERATOR": "cpu", "GLOO_SOCKET_IFNAME": "lo"})
    last: deque[str] = deque(maxlen=60)
    failure = None
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment, text=True, errors="replace"
    ) as ranks:
        try:
            for line in ranks.stdout or ():
                last.append(line)
                if line.startswith(STEP_MARK):
                    on_step(Step.model_validate_json(line.removeprefix(STEP_MARK)))
                elif line.startswith(ERROR_MARK):
                    failure = line.removeprefix(ERROR_MARK).strip()
            ranks.wait()
        finally:
            ranks.terminate()
    if ranks.returncode:
        raise FlexjudgeError(failure or f"Training on {processes} processes failed. Its last lines:\n{''.join(last)}")
