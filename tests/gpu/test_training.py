"""Training on a GPU, held against the same training on a CPU."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

from flexjudge.training import launch
from tests.support.commands import cli, shell
from tests.support.qwen import profile, tensors
from tests.support.tiny import install
from tests.support.training import RECIPES, dpo_job, job

pytestmark = pytest.mark.gpu

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(autouse=True)
def with_deepspeed(gpu_python, monkeypatch):
    monkeypatch.setattr(sys, "executable", gpu_python)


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
    options = [f"--set=train.{name}={json.dumps(value)}" for name, value in (settings | {"processes": 1}).items()]
    return shell(sys.executable, "-m", "flexjudge", "train", f"--out={out}", *options, "--json", env=env or {}).json


def update(base, folder):
    before, after = tensors(base), tensors(folder)
    return torch.cat([(after[name].float() - before[name].float()).flatten() for name in sorted(before)])


@pytest.mark.parametrize(
    ("kind", "recipe"),
    [
        *(("vl", recipe) for recipe in RECIPES),
        *(("smolvlm", recipe) for recipe in ("full", "attention", "lora", "zero3")),
        *((kind, "full") for kind in ("omni", "omni3", "gemma", "llama")),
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
    assert alike > 0.9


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
