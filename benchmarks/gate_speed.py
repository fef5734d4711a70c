"""The wall time of `flexjudge gate` on two files of 10,000 judgments, and on ten times as many."""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import FLEXJUDGE, measured
from benchmarks.simulation import SLICES, World


def seconds(folder, scale):
    world = World(0, {name: size * scale for name, size in SLICES.items()})
    for judge in ("candidate", "reference"):
        (folder / f"{judge}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in world.rows(world.judge())))
    words = *FLEXJUDGE, "gate", "--candidate=candidate.jsonl", "--reference=reference.jsonl", "--exit-zero"
    return sorted(measured(*words, cwd=folder).seconds for _ in range(3))[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        small, large = seconds(Path(scratch), 1), seconds(Path(scratch), 10)
    print(f"10,000 judgments: {small:.2f} s. 100,000: {large:.2f} s. Ratio {large / small:.1f} (target: 12 at most).")
