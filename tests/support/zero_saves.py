"""Train, and print each step and each write of the whole state. `--preempt` ends it in the second step.

Run by an interpreter that has DeepSpeed, with a job's file.
"""

import sys
from pathlib import Path

from deepspeed import DeepSpeedEngine

from flexjudge.training.jobs import TrainingJob
from flexjudge.training.worker import work

save = DeepSpeedEngine.save_checkpoint


def counted(engine, folder, *rest, **options):
    print(f"\nwrote {Path(folder).name}", flush=True)
    return save(engine, folder, *rest, **options)


def on_step(step):
    print(f"\nstep {step.number}", flush=True)
    if step.number == 2 and "--preempt" in sys.argv:
        sys.exit(0)


if __name__ == "__main__":
    DeepSpeedEngine.save_checkpoint = counted
    work(TrainingJob.load(Path(sys.argv[1])), on_step)
