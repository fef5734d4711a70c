"""Judging on a GPU, in bf16, held against the same model on a CPU, in fp32."""

import sys
from pathlib import Path

import pytest
import torch

from flexjudge import Judge
from flexjudge.models.backend import Choice, Prompt
from flexjudge.models.transformers import LocalBackend
from flexjudge.params.load import load_params
from flexjudge.records.items import Media
from tests.support.commands import cli, read_lines, shell
from tests.support.qwen import profile
from tests.support.tiny import QUESTION, install, pair

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("kind", ["smolvlm", "vl", "vl3", "qwen35", "omni", "omni3", "gemma", "llama"])
def test_log_probabilities_are_those_of_a_cpu(kind, tiny, random_model, monkeypatch, record_property):
    folder = tiny / "base" if kind == "smolvlm" else random_model(kind)
    images = [] if kind == "llama" else [Media("image", tiny / f"data/suites/{n}.png") for n in range(8)]
    choices = [
        Choice(Prompt((*images[n : n + 1], QUESTION * (1 + n % 3))), "It is", (" red", " blue")) for n in range(8)
    ]
    settings = load_params("laptop-pairs").settings
    on_gpu = torch.tensor(LocalBackend(folder, settings).log_probabilities(choices))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = torch.tensor(LocalBackend(folder, settings).log_probabilities(choices))
    record_property("largest difference", float((on_gpu - on_cpu).abs().max()))
    torch.testing.assert_close(on_gpu, on_cpu, atol=0.2, rtol=0)
    assert on_gpu.argmax(1).tolist() == on_cpu.argmax(1).tolist()


def test_evaluation_gives_the_replies_and_figures_of_a_cpu(tiny, embedded):
    install(tiny)
    words = "evaluate", "base", "--profile=laptop", "--json"
    on_gpu = cli(*words, "--out=gpu.jsonl").json["suites"]
    apart = {"CUDA_VISIBLE_DEVICES": "", "FLEXJUDGE_HOME": str(Path("other").absolute())}
    on_cpu = shell(sys.executable, "-m", "flexjudge", *words, "--out=cpu.jsonl", env=apart).json["suites"]
    for suite in ("colors", "perception"):
        assert on_gpu[suite]["accuracy"] == on_cpu[suite]["accuracy"] > 0.9
    # A probe's rows hold log-probabilities, which the test above compares.
    gpu_replies, cpu_replies = (
        [row["reply"] for row in read_lines(f"{name}.jsonl") if "<think>" in str(row.get("reply"))]
        for name in ("gpu", "cpu")
    )
    assert gpu_replies == cpu_replies and len(gpu_replies) == 64


@pytest.mark.parametrize("temperature", [0, 0.3])
def test_a_judge_in_this_process_runs_on_the_gpu_and_sees_the_picture(temperature, tiny):
    install(tiny)
    pairs = [pair(n) for n in range(16)]
    asked = [
        {name: row[name] for name in ("question", "response_a", "response_b")} | {"image": f"data/suites/{n}.png"}
        for n, row in enumerate(pairs)
    ]
    judge = Judge.load("base", "laptop", [f"judge.decoding.temperature={temperature}"])
    assert [result.verdict for result in judge.batch(asked)] == [row["label"] for row in pairs]
    assert torch.cuda.memory_allocated() > 0


@pytest.mark.parametrize("kind", ["vl", "vl3", "qwen35", "gemma", "omni"])
def test_other_families_sample_replies_and_keep_the_callers_random_numbers(kind, random_model, embedded):
    profile(base := random_model(kind), probe="images")
    before = torch.cuda.get_rng_state()
    found = cli("evaluate", base, "--profile=laptop", "--set=judge.decoding.temperature=0.6", "--json").json["suites"]
    assert (found["images"]["judgments"], found["probe"]["unreadable"]) == (80, 0)
    assert torch.equal(torch.cuda.get_rng_state(), before)
