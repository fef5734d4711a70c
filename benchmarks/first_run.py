"""The laptop profile from an empty workspace, after its downloads. `FOLDER` keeps the judge for other benchmarks.

FLEXJUDGE_PROFILE names another profile, such as `laptop-pairs`.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.models.finding import model_folder
from flexjudge.params.load import load_params

if __name__ == "__main__":
    model_folder(load_params(None).student)
    with tempfile.TemporaryDirectory() as times, tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        folder.mkdir(parents=True, exist_ok=folder == Path(scratch))
        sampling = {"PYTHONPATH": str(Path(__file__).with_name("sampler").absolute()), "MODEL_SECONDS": times}
        first = measured(*FLEXJUDGE, "run", cwd=folder, env=os.environ | sampling)
        outside = first.seconds - sum(float(path.read_text()) for path in Path(times).iterdir())
        second = measured(*FLEXJUDGE, "run", cwd=folder)
    helping = statistics.median(measured(*FLEXJUDGE, "--help").seconds for _ in range(5))
    print(first.out)
    print(f"First run: {first.seconds:.0f} s in {first.megabytes:.0f} MB.")
    print(f"Outside model computation: {outside:.0f} s, or {outside / first.seconds:.0%} (target: 15% at most).")
    print(f"Unchanged second run: {second.seconds:.1f} s. --help: {helping:.2f} s.")
