"""Training on a GPU, held against the same training on a CPU."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from transformers import modeling_utils

from flexjudge.training import launch
from tests.support.commands import cli, shell
from tests.support.qwen import profile, tensors
from tests.support.tiny import install
from tests.support.training import RECIPES, dpo_job, job

pytestmark = pytest.mark.gpu

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
HAS_DEEPSPEED = "from importlib.util import find_spec; assert find_spec('deepspeed')"


@pytest.fixture(autouse=True)
def with_deepspeed(gpu_python, request, monkeypatch):
    monkeypatch.setattr(sys, "executable", gpu_python)
    if "zero" in request.node.name and shell(gpu_python, "-c", HAS_DEEPSPEED, code=None).code:
        pytest.skip("needs DeepSpeed")


@pytest.fixture
def curated(request, embedded):
    """Gives the folder of a base, after making rows to train it on."""

    def prepare(kind):
        if kind == "smolvlm":
            install(request.getfixturevalue("tiny"))
            base = Path("base").absolute()
        else:
            profile(base := request.getfixturevalue("random_model")(kind))
        cli("distill")
        cli("curate")
        return base

    return prepare


def train(out, settings, env=None):
    options = [f"--set=train.{name}={json.dumps(value)}" for name, value in ({"processes": 1} | settings).items()]
    return shell(sys.executable, "-m", "flexjudge", "train", f"--out={out}", *options, "--json", env=env or {}).json


def update(base, folder):
    before, after = tensors(base), tensors(folder)
    return torch.cat([(after[name].float() - before[name].float()).flatten() for name in sorted(before)])


@pytest.mark.parametrize(
    ("kind", "recipe"),
    [
        *(("vl", recipe) for recipe in RECIPES),
        *(("smolvlm", recipe) for recipe in ("full", "attention", "lora", "zero3")),
        *((kind, "full") for kind in ("vl3", "qwen35", "omni", "omni3", "gemma", "llama")),
        ("vl3", "lora"),
        ("qwen35", "attention"),
        ("qwen35", "zero3-lora"),
        ("omni", "zero3-offload"),
    ],
)
def test_a_gpu_learns_what_a_cpu_does(kind, recipe, curated, record_property):
    base = curated(kind)
    settings = RECIPES[recipe] | {"learning_rate": 1e-3, "warmup": 0}
    on_gpu = train("gpu", settings)
    on_cpu = train("cpu", settings | {"zero": 0, "offload_optimizer": False}, NO_GPU)
    alike = float(torch.cosine_similarity(update(base, "gpu"), update(base, "cpu"), dim=0))
    record_property("losses", (on_gpu["losses"], on_cpu["losses"]))
    record_property("cosine", alike)
    assert on_gpu["losses"] == pytest.approx(on_cpu["losses"], rel=0.02, abs=0.005)
    # The random Gemma is that sensitive to bf16: on one CPU, its updates in bf16 and in fp32 have a cosine of 0.86.
    assert alike > (0.8 if kind == "gemma" else 0.9)


@pytest.mark.parametrize("recipe", ["full", "zero2", "zero3-offload"])
def test_two_gpus_learn_what_one_does_with_twice_the_batch(recipe, curated):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs a second GPU")
    curated("vl")
    two = train("two", RECIPES[recipe] | {"processes": 2, "batch_size": 2})
    assert two["losses"] == pytest.approx(train("one", {"batch_size": 4})["losses"], rel=0.02)


@pytest.mark.parametrize("recipe", ["full", "lora", "zero2", "zero3-offload"])
def test_training_that_resumes_ends_as_if_it_had_never_stopped(recipe, curated):
    base, rows = curated("vl"), "build/curate/rows.jsonl"
    whole, broken = job(base, rows, "whole", recipe), job(base, rows, "broken", recipe)
    expected = launch.run(whole, lambda _: None).losses
    shutil.copytree("whole/checkpoint-3", "broken/checkpoint-3")
    steps = []
    assert launch.run(broken, lambda step: steps.append(step.number)).losses == pytest.approx(expected, rel=1e-3)
    assert steps == [4]
    torch.testing.assert_close(tensors("broken"), tensors("whole"), atol=2e-5, rtol=0)


@pytest.mark.parametrize("recipe", ["full", "lora", "zero3"])
@pytest.mark.parametrize(("kind", "sees"), [("vl", False), ("vl", True), ("smolvlm", True), ("omni", False)])
def test_dpo_starts_level_with_its_reference_and_learns_the_preference(
    kind, sees, recipe, random_model, tiny, record_property
):
    base = tiny / "base" if kind == "smolvlm" else random_model(kind)
    losses = launch.run(dpo_job(base, recipe, [tiny / "data/suites/0.png"] * sees), lambda _: None).losses
    record_property("losses", losses)
    assert losses[0] == pytest.approx(0.693, abs=0.01)
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("recipe", ["full", "lora"])
def test_layers_are_recomputed_only_on_a_full_gpu_and_learn_the_same(recipe, curated, monkeypatch):
    base, rows, recomputed = curated("vl"), "build/curate/rows.jsonl", []
    checkpoint = modeling_utils.checkpoint
    monkeypatch.setattr(modeling_utils, "checkpoint", lambda *a, **k: recomputed.append(1) or checkpoint(*a, **k))
    kept = launch.run(job(base, rows, "kept", recipe), lambda _: None).losses
    assert not recomputed
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda *_: (-torch.cuda.memory_reserved(), 0))
    assert launch.run(job(base, rows, "full", recipe), lambda _: None).losses == pytest.approx(kept, rel=1e-3)
    assert len(recomputed) == 4 * 2


def test_this_machine_is_proven_for_zero_before_training(curated):
    curated("vl")
    words = "train", "--set=train.gpu=true", "--set=train.zero=2", "--set=train.processes=1"
    said = shell(sys.executable, "-m", "flexjudge", *words).err
    assert f"on each GPU, and there is {torch.cuda.get_device_properties(0).total_memory / 1e9:.1f} GB" in said


def test_training_leaves_the_gpus_memory_to_the_process_that_checks_its_export(curated):
    launch.run(job(curated("vl"), "build/curate/rows.jsonl", "first", "full"), lambda _: None)
    torch.cuda.empty_cache()
    before, held = torch.cuda.memory_allocated(), []

    def on_step(_):
        torch.empty(2**30, dtype=torch.uint8, device="cuda")
        held.append(torch.cuda.memory_reserved())

    launch.run(job(curated("vl"), "build/curate/rows.jsonl", "second", "full"), on_step)
    assert torch.cuda.memory_reserved() < min(held) - 2**29
    assert torch.cuda.memory_allocated() <= before
