"""`flexjudge curate` on 200,000 traces of real text, beside reading the file and tokenizing the agreeing ones.

The text is PandaLM's: name the folder with its `testset-v1.json` and `gpt-3.5-turbo-testset-v1.json`, or set
FLEXJUDGE_TEST_DATA to the folder that holds `pandalm`. Each trace mixes its questions, responses and reasons.
"""

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.models.finding import model_folder
from flexjudge.params.load import load_params
from flexjudge.records.files import file_digest
from flexjudge.records.items import winner
from tests.support.traces import reply

BASELINE = """import json, re, sys
from tokenizers import Tokenizer
tokenizer, batch = Tokenizer.from_file(sys.argv[1] + "/tokenizer.json"), []
for row in map(json.loads, open("traces.jsonl")):
    if [int(score) for score in re.findall("<answer>([0-9]+)", row["reply"][-60:])] == row["scores"]:
        batch.append(row["reply"])
    if len(batch) == 256:
        tokenizer.encode_batch_fast(batch)
        batch.clear()"""


def real_text(folder):
    """Questions, responses, and the sentences that reasoning is made of: a judge's reasons and what it quotes."""
    items = json.loads((folder / "testset-v1.json").read_text())
    judged = json.loads((folder / "gpt-3.5-turbo-testset-v1.json").read_text())
    questions = sorted({f"{item['instruction']}\n{item['input']}".strip() for item in items})
    responses = sorted({str(item[side]) for item in items for side in ("response1", "response2")} - {""})
    # A sentence that names a side would tie the reasoning to a pair that it is not about.
    reasons = sorted({row["gpt_reason"].replace("Response 1", "One").replace("Response 2", "It") for row in judged})
    return questions, responses, reasons + responses


def passage(rng, texts, words):
    parts, length = [], 0
    while length < words:
        parts.append(rng.choice(texts))
        length += len(parts[-1].split())
    return " ".join(parts)


def write_traces(path, count, questions, responses, sentences):
    """One in five agrees, as in the paper. Reasoning averages over 600 words, and each response over 130."""
    with path.open("w") as file:
        for number in range(count):
            rng = Random(number)
            scores = rng.sample(range(1, 11), 2)
            given = scores if rng.random() < 0.2 else [scores[0] % 10 + 1, scores[1]]
            words = rng.randint(120, 480)
            trace = {
                "id": f"p{number}",
                "question": "\n".join(rng.sample(questions, 3)),
                "response_a": passage(rng, responses, 130),
                "response_b": passage(rng, responses, 130),
                "label": winner(*scores),
                "scores": scores,
                "reply": reply(passage(rng, sentences, words), passage(rng, sentences, words), given),
            }
            file.write(json.dumps(trace) + "\n")


def text_folder():
    if len(sys.argv) > 1:
        return Path(sys.argv[1])
    if os.environ.get("FLEXJUDGE_TEST_DATA"):
        return Path(os.environ["FLEXJUDGE_TEST_DATA"], "pandalm")
    sys.exit(__doc__)


if __name__ == "__main__":
    text = real_text(text_folder())
    # Any byte-level tokenizer does, and this one is small to download.
    student = model_folder(load_params("laptop").student, weights=False)[0]
    words = *FLEXJUDGE, "curate", "--profile=flex-vl-7b", f"--set=student.model={student}", "--traces=traces.jsonl"
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "build/curate/rows.jsonl")
        for count in (50_000, 200_000):
            write_traces(Path(folder, "traces.jsonl"), count, *text)
            plain = measured(sys.executable, "-c", BASELINE, student, cwd=folder)
            ours = measured(*words, cwd=folder)
            formats = Counter(json.loads(line)["format"] for line in rows.read_text().splitlines())
            print(
                f"{count:,} traces: {ours.seconds:.1f} s in {ours.megabytes:.0f} MB, {dict(formats)}, "
                f"SHA-256 {file_digest(rows)[:12]}. Baseline {plain.seconds:.1f} s. "
                f"Ratio {ours.seconds / plain.seconds:.2f}.",
                flush=True,
            )
