"""`flexjudge curate` on 200,000 generated traces, beside reading the file and tokenizing the agreeing ones."""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.judge.models import model_folder
from flexjudge.params.load import load_params
from flexjudge.records.files import file_digest
from tests.support.traces import trace

BASELINE = """import json, re, sys
from tokenizers import Tokenizer
tokenizer, batch = Tokenizer.from_file(sys.argv[1] + "/tokenizer.json"), []
for row in map(json.loads, open("traces.jsonl")):
    if [int(score) for score in re.findall("<answer>([0-9]+)", row["reply"][-60:])] == row["scores"]:
        batch.append(row["reply"])
    if len(batch) == 256:
        tokenizer.encode_batch_fast(batch)
        batch.clear()"""


def write_traces(path, count):
    """One in five agrees, as in the paper. Reasoning averages 600 words, and each response 130."""
    with path.open("w") as file:
        for number in range(count):
            rng = Random(-number)
            scores = rng.sample(range(1, 11), 2)
            given = scores if rng.random() < 0.2 else [scores[0] % 10 + 1, scores[1]]
            file.write(json.dumps(trace(number, rng.randint(120, 480), scores, given, answer_words=130)) + "\n")


if __name__ == "__main__":
    # Any byte-level tokenizer does, and this one is small to download.
    student = model_folder(load_params("laptop").student.model, None, weights=False)[0]
    words = *FLEXJUDGE, "curate", "--profile=flex-vl-7b", f"--set=student.model={student}", "--traces=traces.jsonl"
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "build/curate/rows.jsonl")
        for count in (50_000, 200_000):
            write_traces(Path(folder, "traces.jsonl"), count)
            for _ in range(2):
                plain, ours = (
                    measured(sys.executable, "-c", BASELINE, student, cwd=folder),
                    measured(*words, cwd=folder),
                )
                formats = Counter(json.loads(line)["format"] for line in rows.read_text().splitlines())
                print(
                    f"{count:,} traces: {ours.seconds:.1f} s in {ours.megabytes:.0f} MB, {dict(formats)}, "
                    f"SHA-256 {file_digest(rows)[:12]}. Baseline {plain.seconds:.1f} s. "
                    f"Ratio {ours.seconds / plain.seconds:.2f} (target: 1.5 at most)."
                )
