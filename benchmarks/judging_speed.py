"""What users judge, in CPU seconds, beside batched `transformers` and llama.cpp: `judging_speed MODEL`.

MODEL is a SmolVLM judge, named as for `flexjudge judge`. Decoding is greedy, and loading is not timed.
FLEXJUDGE_TEST_DATA names the folder that holds faithful_captions (SugarCrepe, arXiv 2306.14610) and pandalm.
"""

import argparse
import json
import os
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random
from types import SimpleNamespace

import psutil

from benchmarks.llama_cpp import LlamaCpp, Prompts
from flexjudge.gc_tuning import tune_gc
from flexjudge.judge.asking import open_session
from flexjudge.judge.judging import compare, score
from flexjudge.models import pretrained
from flexjudge.models.finding import model_folder
from flexjudge.models.transformers import LocalBackend
from flexjudge.models.transformers.prefixes import merge
from flexjudge.params import references
from flexjudge.params.profile import ModelParams
from flexjudge.records.items import Item, Pair
from flexjudge.release.opening import find_released, load_judge
from flexjudge.sources.synthetic import generate
from flexjudge.store.workspace import Workspace
from flexjudge.uses.judging import item_of

WORKLOADS = "photos", "text", "one", "eight", "clip"
TITLES = "Photo pairs", "Long text pairs", "One photo pair", "8 responses for one photo", "One pair on a clip"
TARGETS = 1.7, 1, 1, 1.7, None
LONG_TEXT = range(1000, 2000)


def workloads(workspace, pairs, seed):
    """No two share a photo, so none gains from the encodings that another has left."""
    data, dice = Path(os.environ["FLEXJUDGE_TEST_DATA"]), Random(seed)
    lines = (data / "faithful_captions/pairs.jsonl").read_text().splitlines()
    by_photo = {row["image"]: row for row in map(json.loads, lines)}
    rows = dice.sample(list(by_photo.values()), pairs + 8)
    texts = [
        Pair(question=question, response_a=str(row["response1"]), response_b=str(row["response2"]))
        for row in json.loads((data / "pandalm/testset-v1.json").read_text())
        for question in [f"{row['instruction']}\n{row['input']}"]
        if len(f"{question}{row['response1']}{row['response2']}") in LONG_TEXT
    ]

    def about(row, *responses):
        context = {"question": row["question"], "image": [data / "faithful_captions" / row["image"]]}
        return item_of(context, responses or [row["response_a"], row["response_b"]])

    return {
        "warm-up": (compare, about(rows[0])),
        "photos": (compare, [item for row in rows[8:] for item in about(row)]),
        "text": (compare, dice.sample(list({pair.question: pair for pair in texts}.values()), pairs)),
        "one": (compare, about(rows[1])),
        "eight": (score, [item for row in rows[:8] for item in about(rows[2], row["response_a"])]),
        "clip": (compare, list(islice(generate(workspace, "videos", seed, Item), 1))),
    }


def timed(model, settings, batch_size, backend, clock, task, items):
    """The CPU seconds, the results, and each request with its reply."""
    answered = []

    def recording(requests):
        replies = backend.generate(requests)
        answered.extend(zip(requests, replies, strict=True))
        return replies

    session = open_session(replace(model, open=lambda _: SimpleNamespace(generate=recording)), settings, batch_size)
    start = clock()
    results = list(task(session, items))
    return clock() - start, results, answered


def agreement(ours, theirs):
    """A near tie can go either way, so the scores show better than the verdicts whether both did the same work."""

    def scores(results):
        return [
            value for one in results for value in ([one.score] if hasattr(one, "score") else one.scores or [None] * 2)
        ]

    both = [pair for pair in zip(scores(ours), scores(theirs), strict=True) if None not in pair]
    words = f"{len(both)} scores within {max((abs(one - other) for one, other in both), default=0):.2f}"
    if hasattr(ours[0], "verdict"):
        same = sum(one.verdict == other.verdict is not None for one, other in zip(ours, theirs, strict=True))
        words += f", {same} of {len(ours)} verdicts equal"
    return words


def tokens_written(prompts, answered):
    return sum(len(prompts.tokenizer.encode(reply.text)) for _, reply in answered)


def least_work(config, prompts, answered):
    """Operations in linear layers, and in the encoder's attention, with each picture and prefix read once."""
    vision, text = config.vision_config, config.text_config
    tiles = len({picture for request, _ in answered for picture in prompts(request)[1]})
    patches = (vision.image_size // vision.patch_size) ** 2
    for_a_patch = (
        vision.num_hidden_layers * vision.hidden_size * (4 * vision.hidden_size + 2 * vision.intermediate_size)
    )
    heads = 2 * text.head_dim * (text.num_attention_heads + text.num_key_value_heads)
    for_a_token = text.num_hidden_layers * text.hidden_size * (heads + 3 * text.intermediate_size)
    by_media = {}
    for request, _ in answered:
        by_media.setdefault(tuple(request.prompt.media), []).append(prompts(request)[0])
    read = sum(len(merge(together).tokens) for together in by_media.values())
    written = tokens_written(prompts, answered)
    linear = tiles * patches * for_a_patch + (read + written) * for_a_token
    linear += written * text.hidden_size * text.vocab_size
    return 2 * linear, 4 * tiles * vision.num_hidden_layers * patches**2 * vision.hidden_size


def folder_of(workspace, name, params):
    named = ModelParams.named(name)
    if not isinstance(named.reference, references.RegisteredVersion):
        return model_folder(named)[0]
    registry, version = find_released(workspace, params.registry.name, name)
    return registry.checkpoint(version).folder()


def clock_of(pid):
    server = psutil.Process(int(pid))
    return lambda: server.cpu_times().user + server.cpu_times().system


def main(options):
    workspace = Workspace.from_environment()
    model, params = load_judge(workspace, options.model, options.profile, options.set)
    folder, settings = folder_of(workspace, options.model, params), params.settings.changed(temperature=0)
    prompts = Prompts(pretrained.load_processor(folder, settings.judge.media), settings.judge.media)
    engines = {"flexjudge": (LocalBackend(folder, settings), time.process_time)}
    if options.transformers:
        plain = settings.model_copy(update={"judge": settings.judge.model_copy(update={"precision": "float"})})
        engines["transformers"] = LocalBackend(folder, plain, share=False), time.process_time
    servers = {f"llama.cpp at {url}": (LlamaCpp(url, prompts, settings), clock_of(pid)) for url, pid in options.llama}
    engines |= servers
    work = workloads(workspace, options.pairs, options.seed)

    def run(name):
        given = model, settings, params.evaluate.batch_size
        return {engine: timed(*given, *how, *work[name]) for engine, how in engines.items()}

    run("warm-up")
    for name, title, target in zip(WORKLOADS, TITLES, TARGETS, strict=True):
        if name not in options.workloads:
            continue
        results = run(name)
        ours, judged, answered = results.pop("flexjudge")
        linear, attention = least_work(pretrained.judging_config(folder), prompts, answered)
        line = f"{title}, {len(answered)} replies of {tokens_written(prompts, answered)} tokens in all: "
        line += f"{ours:.1f} s, {(linear + attention) / ours / 1e9:.0f} GFLOP/s"
        if options.peak:
            of_float, of_linear = (1e9 * peak for peak in options.peak)
            line += f", {(attention / of_float + linear / of_linear) / ours:.0%} of the peak"
        print(line, flush=True)
        for engine, (seconds, theirs, replies) in results.items():
            aim = f" (target: {target})" if engine in servers and target else ""
            ratio = f"{seconds / ours:.2f} times as long{aim}"
            written = tokens_written(prompts, replies)
            print(f"  {engine}, {written} tokens: {seconds:.1f} s, {ratio}. {agreement(judged, theirs)}.", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--profile")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--llama", action="append", default=[], nargs=2, metavar=("URL", "PID"), help="a llama-server")
    parser.add_argument("--transformers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--pairs", type=int, default=8, help="of photos, and of text")
    parser.add_argument("--seed", type=int, default=0, help="picks the items")
    parser.add_argument("--peak", nargs=2, type=float, metavar=("FLOAT", "LINEAR"), help="a core's most GFLOP/s")
    tune_gc()
    main(parser.parse_args())
