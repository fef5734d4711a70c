"""Convert PandaLM's test set and MJ-Bench's indoor image pairs to items: `convert.py PANDALM_FOLDER MJ_FOLDER`."""

import hashlib
import json
import sys
from pathlib import Path
from statistics import mode

LONGEST = 500  # characters in a pair, which keeps the run to minutes on a CPU
pandalm, mj_bench = map(Path, sys.argv[1:])
files = {"train/pandalm": [], "train/gpt-3.5": [], "suites/pandalm": [], "suites/mj-bench": []}

replies = {row["idx"]: row for row in json.loads((pandalm / "gpt-3.5-turbo-testset-v1.json").read_bytes())}
for row in json.loads((pandalm / "testset-v1.json").read_bytes()):
    question = f"{row['instruction']}\n{row['input']}".strip()
    if len(f"{question}{row['response1']}{row['response2']}") > LONGEST:
        continue
    label = ("tie", "a", "b")[mode(row[f"annotator{n}"] for n in (1, 2, 3))]
    item = {"id": row["idx"], "question": question, "response_a": row["response1"], "response_b": row["response2"]}
    # Each prompt comes with several pairs, so the split is by prompt.
    held_out = hashlib.sha256(question.encode()).digest()[0] % 3 == 0
    files["suites/pandalm" if held_out else "train/pandalm"].append(item | {"label": label})
    # GPT-3.5 gave a choice, not scores. Its unreadable results stay unreadable, and curation drops them.
    reply = replies[row["idx"]]
    choice = {"1": "A", "2": "B", "Tie": "tie"}.get(reply["gpt_result"], "?")
    reason = reply["gpt_reason"].replace("esponse 1", "esponse A").replace("esponse 2", "esponse B")
    files["train/gpt-3.5"].append({"id": row["idx"], "reply": f"<think>{reason}</think><answer>{choice}</answer>"})

for row in json.loads((mj_bench / "captions_objects.json").read_bytes())[:30]:
    # The first image always wins here. flexjudge shows both orders and no file name, so neither gives that away.
    images = {f"image_{side}": str(mj_bench.absolute() / "images" / row[f"image_{n}"]) for n, side in enumerate("ab")}
    question = f"Which image has fewer flaws? Both should show: {row['caption']}"
    files["suites/mj-bench"].append({"question": question, **images, "label": "a" if row["label_0"] else "b"})

for name, rows in files.items():
    path = Path("data", f"{name}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    print(f"{path}: {len(rows)} rows")
