"""Peak memory and tokens per second of Qwen2.5-VL-7B's architecture, with random weights, on this machine's GPUs.

It follows `flex-vl-7b`, and so needs DeepSpeed and vLLM unless `--set` says otherwise. It takes 50 GB of disk.
"""

import argparse
import os
import subprocess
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
from flexjudge.release.followers.mlflow.tracking import Tracking
from flexjudge.sources.synthetic import generate
from flexjudge.store.workspace import Workspace
from tests.support.commands import read_lines, write_lines
from tests.support.qwen import build_vl
from tests.support.traces import trace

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


def build(folder, tiny):
    """With the tiny model's tokenizer, which has a token for each byte."""
    build_vl(folder)
    if tiny:
        return
    given = transformers.AutoConfig.from_pretrained(folder).to_dict()
    sizes = {"text_config": given["text_config"] | TEXT, "vision_config": given["vision_config"] | VISION}
    config = transformers.Qwen2_5_VLConfig(**given | sizes)
    with torch.device("cuda"):
        model = transformers.AutoModelForMultimodalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder, max_shard_size="4GB")
    print(f"{model.num_parameters():,} parameters")


def seconds_per_step():
    """From the first step's end to the last one's, which leaves out loading and compiling."""
    with Tracking(Workspace.from_environment()).client() as client:
        (run,) = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
        ends = [metric.timestamp / 1000 for metric in client.get_metric_history(run.info.run_id, "train/loss")]
    return (max(ends) - min(ends)) / (len(ends) - 1)


def training(settings):
    options = "--profile=flex-vl-7b", *(f"--set={value}" for value in settings)
    traces = write_lines("traces.jsonl", (trace(n, 100) for n in range(200)))
    measured(*FLEXJUDGE, "curate", "--traces", traces, *options)
    rows = read_lines("build/curate/rows.jsonl")
    tokens = sum(len(message["content"]) for row in rows for message in row["prompt"] + row["completion"])
    whole = measured(*FLEXJUDGE, "train", *options)
    step_tokens = tokens / len(rows) * load_params("flex-vl-7b", settings).train.rows_per_step
    print(f"Training: {step_tokens / seconds_per_step():.0f} tokens/s, in steps of {step_tokens:.0f} tokens.")
    print(f"With loading and export: {whole.seconds:.0f} s, and {whole.megabytes / 1000:.0f} GB of main memory.")


def generation(settings):
    params, items = load_params("flex-vl-7b", settings), generate(Workspace.from_environment(), "images", 0, Item)
    judge = open_session(local_model(Path("build/train/checkpoint")), params.settings, params.evaluate.batch_size)
    list(judge.ask(Task().requests([next(items)], params.prompt)))
    start = time.perf_counter()
    replies = list(judge.ask(Task().requests([next(items) for _ in range(32)], params.prompt, range(4))))
    tokens = sum(reply.cut_off for _, reply in replies) * params.judge.decoding.max_new_tokens
    print(f"Generation: at least {tokens / (time.perf_counter() - start):.0f} tokens/s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="Check this script on a CPU.")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="Change a setting.")
    given = parser.parse_args()
    settings = ["student.model=base", "curate={rows: 96, single_share: 0}", "train.save_steps=null"]
    settings += ["judge.decoding.max_new_tokens=256"]
    if given.tiny:
        settings += ["train={warmup: 0, rows_per_step: 32}", "judge={decoding: {max_new_tokens: 4}}"]
    else:
        threading.Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        build(Path("base"), given.tiny)
        torch.cuda.empty_cache()
        for stage in (training, generation):
            peak = 0
            stage([*settings, *given.set])
            print(f"At most {peak / 1024:.1f} GiB on a GPU.")
