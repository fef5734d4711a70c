"""Time a command, and find its peak memory."""

import subprocess
import sys
import time
from dataclasses import dataclass

FLEXJUDGE = sys.executable, "-m", "flexjudge"

# A child starts with its parent's peak, so a small process stands between the benchmark and the command.
_PARENT = """import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)"""


@dataclass
class Measured:
    seconds: float
    megabytes: float
    """Of its largest process."""
    out: str


def measured(*words, **options):
    start = time.perf_counter()
    command = [sys.executable, "-S", "-c", _PARENT, *map(str, words)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options)
    out, _, kilobytes = done.stdout.rstrip().rpartition("\n")
    return Measured(time.perf_counter() - start, int(kilobytes) / 1000, out)
