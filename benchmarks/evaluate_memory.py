"""The peak memory of `flexjudge evaluate` through an endpoint, on 1,000 and on 10,000 items with distinct images."""

import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.measure import FLEXJUDGE, measured
from tests.support.commands import write_lines
from tests.support.endpoint import completion, endpoint
from tests.support.traces import trace

if __name__ == "__main__":
    reply, peaks = completion(trace(0, 200)["reply"]), []
    with tempfile.TemporaryDirectory() as folder, endpoint(lambda _: reply) as url:
        for number in range(10_000):
            Image.new("RGB", (224, 224), number).save(Path(folder, f"{number}.png"))
        for count in (1_000, 10_000):
            write_lines(Path(folder, "items.jsonl"), (trace(n) | {"image": f"{n}.png"} for n in range(count)))
            peaks.append(measured(*FLEXJUDGE, "evaluate", url, "--suite=items.jsonl", cwd=folder).megabytes)
    print(f"{peaks[0]:.0f} MB and {peaks[1]:.0f} MB. Ratio {peaks[1] / peaks[0]:.2f} (target: 1.2 at most).")
