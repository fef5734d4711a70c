"""What flexjudge asks of vLLM."""

import json
from pathlib import Path

import pytest

from flexjudge.models.hardware import tensor_parallel
from flexjudge.params.load import load_params
from flexjudge.records.base import digest_of
from tests.support import sizes
from tests.support.commands import ROOT, cli, shell
from tests.support.endpoint import completion, endpoint

FIRST = "<think>x</think><answer>9</answer><answer>2</answer>"


def counts(config):
    config.save_pretrained("model")
    return [tensor_parallel(Path("model"), gpus) for gpus in range(1, 9)]


@pytest.mark.slow
@pytest.mark.parametrize("name", sizes.models_of_the_gpu_profiles())
def test_each_profiles_models_get_the_most_gpus_that_can_share_them(name):
    assert counts(sizes.CONFIGS[name]()) == [1, 2, 2, 4, 4, 4, 4, 8 if "Llama" in name else 4]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "most"),
    [
        ({}, 6),
        ({"vocab_size": 64 * 3 - 5}, 6),
        ({"vocab_size": 64 * 5}, 2),
        ({"intermediate_size": 3 * 5}, 3),
        ({"num_key_value_heads": 2}, 6),
        ({"num_attention_heads": 12, "num_key_value_heads": 4}, 4),
    ],
)
def test_the_vocabulary_the_mlp_and_the_kv_heads_must_split_too(changes, most):
    from transformers import LlamaConfig

    of_six = {"hidden_size": 48, "num_attention_heads": 6, "vocab_size": 64 * 3, "intermediate_size": 24}
    assert counts(LlamaConfig(**of_six | changes))[-1] == most


def test_max_model_len_belongs_to_the_version_and_its_default_changes_no_digest():
    usual, short = (load_params("flex-vl-7b", sets).settings for sets in ([], ["judge.max_model_len=8192"]))
    assert b"max_model_len" not in usual.encode() and digest_of(usual) != digest_of(short)
    assert "or -1 for the most that fit" in cli("train", "--set=judge.max_model_len=0", code=2).err


@pytest.mark.slow
def test_a_vllm_that_does_not_trust_its_callers_is_asked_without_the_frame_rate():
    def untrusting(request):
        for field in ("mm_processor_kwargs", "media_io_kwargs"):
            if field in request:
                return 400, {"error": {"message": f"Per-request {field} are disabled by default.", "param": field}}
        return completion(FIRST)

    with endpoint(untrusting) as url:
        done = cli("evaluate", url, "--suite=generated:videos", "--limit=2", "--json")
    assert done.json["suites"]["videos"]["unreadable"] == 0 and "rejects media_io_kwargs" in done.err


def test_the_back_end_and_the_server_against_vllms_own_code(gpu_python, tiny, random_model):
    env = {"VLLM_CACHE_ROOT": str(Path("cache").absolute()), "PYTHONPATH": f"{ROOT}:{ROOT}/src"}
    shell(gpu_python, "-m", "tests.support.vllm_contract", tiny, random_model("vl"), random_model("omni"), env=env)
    checks = json.loads(Path("checks.json").read_text())
    assert checks and not any(checks.values()), "\n".join(filter(None, checks.values()))
