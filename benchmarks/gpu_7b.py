"""Peak memory and tokens per second of Qwen2.5-VL-7B's architecture, with random weights, on this machine's GPUs.

It needs DeepSpeed and vLLM, and 16 GB of disk for each of two copies of the model. `--tiny` checks the script on a CPU.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import torch
import transformers

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.judge.asking import open_session
from flexjudge.judge.tasks import Task
from flexjudge.models.finding import local_model
from flexjudge.params.load import load_params
from flexjudge.records.items import Item
from flexjudge.sources.synthetic import generate
from flexjudge.store.workspace import Workspace
from tests.support.commands import read_lines, write_lines
from tests.support.qwen import build_vl
from tests.support.traces import trace

TINY = "--tiny" in sys.argv
TEXT = {"vocab_size": 152064, "hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
TEXT |= {"num_attention_heads": 28, "num_key_value_heads": 4, "max_position_embeddings": 8192, "layer_types": None}
TEXT |= {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}}
VISION = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16, "out_hidden_size": 3584}
peak = 0


def watch():
    global peak
    while True:
        used = subprocess.check_output(["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"])
        peak = max(peak, *map(int, used.split()))
        time.sleep(0.5)


def build(folder):
    """With the tiny model's tokenizer, which has a token for each byte."""
    build_vl(folder)
    if not TINY:
        given = transformers.AutoConfig.from_pretrained(folder).to_dict()
        sizes = {"text_config": given["text_config"] | TEXT, "vision_config": given["vision_config"] | VISION}
        config = transformers.Qwen2_5_VLConfig(**given | sizes)
        with torch.device("cuda"):
            transformers.AutoModelForMultimodalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        build(Path("base"))
        settings = ["student.model=base", "curate={rows: 64, single_share: 0}", "train.save_steps=null"]
        settings += ["judge.decoding.max_new_tokens=256"]
        if TINY:
            settings += ["train={warmup: 0, batch_size: 16}", "judge={decoding: {max_new_tokens: 4}}"]
        else:
            threading.Thread(target=watch, daemon=True).start()
        options = "--profile=flex-vl-7b", *(f"--set={value}" for value in settings)
        traces = write_lines("traces.jsonl", (trace(n, 100) for n in range(200)))
        measured(*FLEXJUDGE, "curate", "--traces", traces, *options)
        rows = read_lines("build/curate/rows.jsonl")
        tokens = sum(len(message["content"]) for row in rows for message in row["prompt"] + row["completion"])
        seconds = measured(*FLEXJUDGE, "train", *options).seconds
        print(f"Training, with loading and export: {tokens / seconds:.0f} tokens/s, and at most {peak} MiB on a GPU.")

        params, items = load_params("flex-vl-7b", settings), generate(Workspace.from_environment(), "images", 0, Item)
        judge = open_session(local_model(Path("build/train/checkpoint")), params.settings, 256)
        list(judge.ask(Task().requests([next(items)], params.prompt)))
        start = time.perf_counter()
        replies = list(judge.ask(Task().requests([next(items) for _ in range(32)], params.prompt, range(4))))
        tokens = sum(reply.cut_off for _, reply in replies) * params.judge.decoding.max_new_tokens
        print(f"Generation: at least {tokens / (time.perf_counter() - start):.0f} tokens/s.")
