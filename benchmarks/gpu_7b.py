"""Tokens a second and peak memory of a Qwen2.5-VL-7B with random weights, beside plain trl and transformers.

It follows `flex-vl-7b`, takes 50 GB of disk, and skips by name what this machine lacks. It fails where flexjudge's
losses or log-probabilities are not those of the plain library.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import string
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from random import Random

import torch

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.errors import FlexjudgeError
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Choice
from flexjudge.models.engines import obstacle_to
from flexjudge.models.finding import local_model
from flexjudge.models.hardware import prove_gpus
from flexjudge.params.load import load_params
from flexjudge.records.items import Item
from flexjudge.release.followers.mlflow.tracking import Tracking
from flexjudge.sources.media import decode
from flexjudge.sources.synthetic import generate
from flexjudge.stages.preflight import check_training
from flexjudge.store.workspace import Workspace

TEXT = {"vocab_size": 152064, "hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
TEXT |= {"num_attention_heads": 28, "num_key_value_heads": 4, "max_position_embeddings": 8192, "layer_types": None}
TEXT |= {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}}
VISION = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16, "out_hidden_size": 3584}
BASE, ROWS, EXPORT = Path("base"), Path("rows.jsonl"), Path("export")
# The first epoch warms the kernels up, and the second is timed.
COMMON = ["student.model=base", "train.epochs=2", "judge.engine=transformers", "judge.decoding.max_new_tokens=128"]
LORA = ["train.lora={rank: 16}", "train.zero=0", "train.offload_optimizer=false", "train.processes=1"]
TINY = ["train.gpu=false", "train.rows_per_step=2", "judge.decoding.max_new_tokens=2"]
OPTIONS = " A", " B", " C", " D"


def apart(function, *arguments):
    """In a process of its own, which leaves the GPU empty for the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def gpu_peak():
    """Yields a function for the most GiB in use on any GPU so far, by any process."""
    used, over = [0], threading.Event()

    def watch():
        while shutil.which("nvidia-smi") and not over.wait(0.5):
            words = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
            used.extend(map(int, subprocess.check_output(words).split()))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: max(used) / 1024
    finally:
        over.set()


def report(what, rate, unit, peak, ours=None):
    ratio = f"   flexjudge is {ours / rate:.2f} times as fast" if ours else ""
    print(f"{what:<44}{rate:>9,.1f} {unit + '/s':<12}{peak:>6.1f} GiB{ratio}", flush=True)


def require_close(what, ours, plain, tolerance):
    gap = max(abs(one - other) for one, other in zip(ours, plain, strict=True))
    print(f"  {what} differ by at most {gap:.4f}")
    if not gap <= tolerance:
        sys.exit(f"That is over {tolerance}:\n{ours}\n{plain}")


def build(tiny):
    """With the tiny model's tokenizer, which has a token for each byte."""
    import transformers

    from tests.support.qwen import build_vl

    build_vl(BASE)
    if tiny:
        return
    given = transformers.AutoConfig.from_pretrained(BASE).to_dict()
    sizes = {"text_config": given["text_config"] | TEXT, "vision_config": given["vision_config"] | VISION}
    with torch.device("cuda"):
        config = transformers.Qwen2_5_VLConfig(**given | sizes)
        model = transformers.AutoModelForMultimodalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(BASE, max_shard_size="4GB")
    print(f"{model.num_parameters():,} parameters on an {torch.cuda.get_device_name()}, with torch {torch.__version__}")


def write_rows(count):
    """Every other reply is on a pair, and so twice as long, as curation makes them. Returns the number of tokens."""
    rng, rows = Random(0), []

    def turn(role, least, most):
        return [{"role": role, "content": "".join(rng.choices(string.ascii_lowercase, k=rng.randint(least, most)))}]

    for n in range(count):
        least = 750 if n % 2 else 375
        rows.append(
            {"id": str(n), "format": "pair", "scale": 10, "prompt": turn("user", 300, 900)}
            | {"completion": turn("assistant", least, least * 3 // 2)}
        )
    ROWS.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return sum(len(message["content"]) for row in rows for message in row["prompt"] + row["completion"])


def second_epoch(step_ends):
    return step_ends[-1] - step_ends[len(step_ends) // 2 - 1]


def train(what, settings, tokens):
    """The whole command, with its export and the check of that."""
    shutil.rmtree(EXPORT, ignore_errors=True)
    options = "--profile=flex-vl-7b", *(f"--set={value}" for value in settings)
    with gpu_peak() as peak:
        whole = measured(*FLEXJUDGE, "train", f"--rows={ROWS}", f"--out={EXPORT}", *options, "--json")
    summary = json.loads(whole.out)
    with Tracking(Workspace.from_environment()).client() as client:
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        (run,) = client.search_runs(experiments, f"tags.`flexjudge.key` = '{summary['run_key']}'")
        ends = sorted(metric.timestamp / 1000 for metric in client.get_metric_history(run.info.run_id, "train/loss"))
    report(what, rate := tokens / second_epoch(ends), "tokens", peak())
    print(f"  with loading and export: {whole.seconds:.0f} s, and {whole.megabytes / 1000:.0f} GB of main memory")
    return rate, summary["losses"]


def load_plainly(folder):
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device, dtype = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)
    model = transformers.AutoModelForMultimodalLM.from_pretrained(
        folder, dtype=dtype, device_map=device, use_kernels=False
    )
    return model, transformers.AutoProcessor.from_pretrained(folder)


def train_with_trl(params, recompute):
    """The same rows, batches, adapters and optimizer. All else is trl's default."""
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    import datasets
    import peft
    import transformers
    import trl

    datasets.disable_progress_bars()
    model, processor = load_plainly(BASE)
    on_gpu, ends = model.device.type == "cuda", []

    class Clock(transformers.TrainerCallback):
        def on_log(self, *_, logs, **__):
            ends.extend([time.perf_counter()] * ("loss" in logs))

    config = trl.SFTConfig(
        "trl",
        per_device_train_batch_size=params.batch_size,
        gradient_accumulation_steps=params.rows_per_step // params.batch_size,
        num_train_epochs=params.epochs,
        learning_rate=params.learning_rate,
        lr_scheduler_type=params.schedule,
        warmup_steps=params.warmup,
        adam_beta2=params.betas[1],
        weight_decay=params.weight_decay,
        seed=params.seed,
        activation_checkpointing=recompute,
        **{"max_length": None, "logging_steps": 1, "save_strategy": "no", "disable_tqdm": True},
        **{"use_cpu": not on_gpu, "bf16": on_gpu, "report_to": "none"},
    )
    adapters = peft.LoraConfig(r=params.lora.rank, lora_alpha=params.lora.alpha, target_modules=".*language.*_proj")
    rows = datasets.Dataset.from_list([json.loads(line) for line in ROWS.read_text().splitlines()])
    transformers.set_seed(params.seed)
    trainer = trl.SFTTrainer(
        model, config, train_dataset=rows, processing_class=processor, peft_config=adapters, callbacks=[Clock()]
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    return second_epoch(ends), [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def training(settings, steps):
    params = load_params("flex-vl-7b", [*settings, *LORA]).train
    tokens = write_rows(steps * params.rows_per_step)
    whole = load_params("flex-vl-7b", settings)
    try:
        check_training(Workspace.from_environment(), whole.student, whole.train, EXPORT)
    except FlexjudgeError as lack:
        print(f"Skipped: training in full under ZeRO-3. {lack}")
    else:
        if whole.train.gpu:
            train("Training in full, under ZeRO-3", settings, tokens)
    ours, our_losses = train("Training with LoRA, on one GPU", [*settings, *LORA], tokens)
    for what, recompute in (("  plain trl", True), ("  plain trl, recomputing no layer", False)):
        try:
            with gpu_peak() as peak:
                seconds, losses = apart(train_with_trl, params, recompute)
        except torch.OutOfMemoryError:
            print(f"Skipped: {what.strip()}, which does not fit on this GPU.")
            continue
        report(what, tokens / seconds, "tokens", peak(), ours)
        require_close("the losses", our_losses, losses, 0.02 * min(losses))


def asks(params, pairs):
    """Pairs about an image in both orders, and the same prompts as a probe's questions."""
    items = list(islice(generate(Workspace.from_environment(), "images", 0, Item), pairs))
    requests = list(Task().requests(items, params.prompt))
    return requests, [Choice(request.prompt, "Answer:", OPTIONS) for request in requests]


def timed(function, asked):
    """One ask first, to load the kernels. New lengths are then met as a run meets them."""
    function(asked[:1])
    start = time.perf_counter()
    answers = function(asked)
    return answers, time.perf_counter() - start


def judge(params, pairs):
    """Returns the tokens written and the questions answered each second, and the first options' log-probabilities."""
    backend, (requests, choices) = local_model(EXPORT).open(params.settings), asks(params, pairs)
    replies, writing = timed(backend.generate, requests)
    chances, probing = timed(backend.log_probabilities, choices)
    # A random model all but never ends a reply by itself.
    tokens = sum(reply.cut_off for reply in replies) * params.judge.decoding.max_new_tokens
    return tokens / writing, len(choices) / probing, [row[0] for row in chances]


def judge_with_transformers(params, pairs):
    """One padded batch for the replies, and one for each question's options."""

    from flexjudge.models.templating import ChatTemplate

    (model, processor), (requests, choices) = load_plainly(EXPORT), asks(params, pairs)
    template, decoding = ChatTemplate(processor), params.judge.decoding

    def inputs(chats, endings=("",)):
        texts = [chat.text + ending for chat in chats for ending in endings]
        images = [[decode(media, params.judge.media) for media in chat.media] for chat in chats for _ in endings]
        batch = processor(text=texts, images=images, padding=True, padding_side="left", return_tensors="pt")
        return batch.to(model.device)

    def write(requests):
        batch = inputs([template.chat("", request.prompt) for request in requests])
        sampling = {"do_sample": True, "temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
        written = model.generate(**batch, **sampling, max_new_tokens=decoding.max_new_tokens)
        return written[:, batch["input_ids"].shape[1] :].cpu().numel()

    @torch.inference_mode()
    def probe(choice):
        batch, length = inputs([template.stem(choice)], OPTIONS), len(OPTIONS[0])
        chances = model(**batch, logits_to_keep=length + 1).logits[:, :-1].float().log_softmax(-1)
        return chances.gather(-1, batch["input_ids"][:, -length:, None]).sum((1, 2)).tolist()

    tokens, writing = timed(write, requests)
    chances, probing = timed(lambda choices: list(map(probe, choices)), choices)
    return tokens / writing, len(choices) / probing, [row[0] for row in chances]


def judging(settings, pairs):
    with gpu_peak() as peak:
        plain = apart(judge_with_transformers, load_params("flex-vl-7b", settings), pairs)
    plain_peak = peak()
    for engine in ("transformers", "vllm"):
        if obstacle := obstacle_to(engine):
            print(f"Skipped: judging and probes with engine: {engine}, since {obstacle}.")
            continue
        with gpu_peak() as peak:
            ours = apart(judge, load_params("flex-vl-7b", [*settings, f"judge.engine={engine}"]), pairs)
        for n, (what, unit) in enumerate((("Judging", "tokens"), ("Probes", "questions"))):
            report(f"{what}, with engine: {engine}", ours[n], unit, peak())
            report("  plain transformers", plain[n], unit, plain_peak, ours[n])
        require_close("the log-probabilities", ours[2], plain[2], 0.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="Check this script on a CPU.")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="Change a setting.")
    given = parser.parse_args()
    settings = [*COMMON, *(TINY if given.tiny else ()), *given.set]
    if not given.tiny:
        prove_gpus("train.gpu", "triton")
    # The children start in the scratch folder.
    sys.path.insert(0, str(Path(__file__).parents[1]))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["FLEXJUDGE_HOME"] = str(Path(scratch, "home"))
        for name in ("FLEXJUDGE_STORE", "MLFLOW_TRACKING_URI"):
            os.environ.pop(name, None)
        apart(build, given.tiny)
        training(settings, steps=2)
        judging(settings, pairs=1 if given.tiny else 16)
