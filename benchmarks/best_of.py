"""Best-of-4 by the laptop judge on generated images, with one right candidate and three wrong ones.

Give it a workspace in which `flexjudge run` has made that judge.
"""

import os
import sys
from itertools import islice
from random import Random

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.records.items import Probe
from flexjudge.sources.synthetic import generate
from flexjudge.store.workspace import Workspace
from tests.support.commands import write_lines

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    known = {}
    for probe in islice(generate(Workspace.from_environment(), "images", 0, Probe), 200):
        known.setdefault(probe.slice, set()).update(probe.options)
    rows = []
    for probe in islice(generate(Workspace.from_environment(), "images", 11, Probe), 80):
        wrong = Random(probe.id).choices(sorted(known[probe.slice] - {probe.answer}), k=3)
        asked = probe.model_dump(mode="json", include={"id", "question", "image", "cluster", "answer"})
        rows.append(asked | {"responses": [probe.answer, *wrong]})
    print(measured(*FLEXJUDGE, "best-of", write_lines("build/candidates.jsonl", rows), "--judge=v1").out)
