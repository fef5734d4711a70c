"""`flexjudge evaluate` against a loopback endpoint where one request in 20 takes 20 times as long, 64 at a time.

The ideal is all 64 places busy from the first request to the last reply. The time is taken at the endpoint,
so it leaves out starting the command and scoring its judgments. The argument is a usual request's seconds.
"""

import os
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from benchmarks.measure import FLEXJUDGE, measured
from tests.support.commands import write_lines
from tests.support.endpoint import completion, endpoint
from tests.support.traces import trace

ITEMS, CONCURRENCY, SLOW_EVERY, SLOWER = 4_000, 64, 20, 20

if __name__ == "__main__":
    usual = float(sys.argv[1]) if len(sys.argv) > 1 else 0.2
    answer, numbers, requests = completion(trace(0)["reply"]), count(1), []

    def reply(_):
        start = time.perf_counter()
        seconds = usual * SLOWER if next(numbers) % SLOW_EVERY == 0 else usual
        time.sleep(seconds)
        requests.append((start, seconds, time.perf_counter()))
        return answer

    with tempfile.TemporaryDirectory() as folder, endpoint(reply) as url:
        items = ({name: cell for name, cell in trace(n).items() if name != "reply"} for n in range(ITEMS))
        write_lines(Path(folder, "items.jsonl"), items)
        environment = os.environ | {"FLEXJUDGE_CONCURRENCY": str(CONCURRENCY)}
        whole = measured(*FLEXJUDGE, "evaluate", url, "--suite=items.jsonl", cwd=folder, env=environment)
    starts, seconds, ends = zip(*requests, strict=True)
    ideal, taken = sum(seconds) / CONCURRENCY, max(ends) - min(starts)
    print(
        f"{len(requests):,} requests in {taken:.1f} s, against an ideal of {ideal:.1f} s: {ideal / taken:.0%} "
        f"(target: 85% at least). The whole command took {whole.seconds:.1f} s."
    )
