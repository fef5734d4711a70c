"""What flexjudge asks of vLLM."""

import json
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest

from flexjudge.errors import InputError
from flexjudge.judge.asking import cached_session, open_session, protocol_of
from flexjudge.judge.parsing import is_complete
from flexjudge.models import vllm_options
from flexjudge.models.backend import Model, Prompt, Reply, Request, Token
from flexjudge.models.cache import ReplyCache, folder_of
from flexjudge.models.hardware import tensor_parallel
from flexjudge.models.vllm_text import up_to_its_verdict
from flexjudge.params.load import load_params
from flexjudge.records.base import digest_of
from flexjudge.records.items import Question
from tests.support import sizes
from tests.support.commands import ROOT, cli, shell
from tests.support.endpoint import completion, endpoint
from tests.support.here import here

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


@pytest.mark.parametrize(
    ("weights", "dtype", "card", "share", "gpus", "engines", "each"),
    [
        (15, "bfloat16", 80, None, 8, 8, 1),
        (15, "bfloat16", 80, None, 3, 3, 1),
        (60, "float32", 80, None, 4, 4, 1),
        (15, "bfloat16", 24, None, 4, 2, 2),
        (15, "bfloat16", 80, 0.3, 4, 2, 2),
        (64, "bfloat16", 80, None, 6, 3, 2),
        (144, "bfloat16", 80, None, 8, 2, 4),
        (144, "bfloat16", 80, None, 3, 1, 2),
        (144, "bfloat16", 80, None, 1, 1, 1),
    ],
)
def test_an_engine_gets_the_fewest_gpus_that_hold_it(weights, dtype, card, share, gpus, engines, each, monkeypatch):
    Path("config.json").write_text(json.dumps({"model_type": "llama", "dtype": dtype}))
    Path("model.safetensors").write_bytes(bytes(weights))
    monkeypatch.setattr(vllm_options, "gpu_bytes", lambda _: card)
    settings = load_params("flex-vl-7b", [f"judge.gpu_memory_utilization={json.dumps(share)}"]).settings
    options = vllm_options.engine_options(Path(), settings, gpus)
    assert (options["data_parallel_size"], options["tensor_parallel_size"]) == (engines, each)
    assert options.get("gpu_memory_utilization") == share


@pytest.mark.parametrize(
    ("config", "engines"),
    [
        ({"model_type": "qwen3_moe", "moe_intermediate_size": 512}, [1, 2, 2, 4, 4, 4, 4, 8]),
        ({"model_type": "qwen3_vl_moe", "text_config": {"moe_intermediate_size": 768}}, [1, 2, 3, 4, 4, 6, 6, 8]),
        ({"model_type": "mixtral", "intermediate_size": 14336}, [1, 2, 2, 4, 4, 4, 7, 8]),
    ],
)
def test_the_gpus_of_all_engines_together_must_split_an_expert(config, engines, monkeypatch):
    Path("config.json").write_text(json.dumps(config))
    monkeypatch.setattr(vllm_options, "gpu_bytes", lambda _: 80)
    settings = load_params("flex-vl-7b").settings
    assert [
        vllm_options.engine_options(Path(), settings, gpus)["data_parallel_size"] for gpus in range(1, 9)
    ] == engines


def test_the_share_of_memory_is_no_part_of_the_protocol():
    usual, small = (load_params("flex-vl-7b", sets).settings for sets in ([], ["judge.gpu_memory_utilization=0.3"]))
    assert b"gpu_memory" not in usual.encode() and protocol_of(usual) == protocol_of(small)
    with pytest.raises(InputError, match="gpu_memory_utilization"):
        load_params("flex-vl-7b", ["teacher.gpu_memory_utilization=30"])


def test_greedy_votes_that_are_in_flight_together_are_written_once():
    class Counting:
        concurrency, calls = 4, count(1)

        def reply(self, request, stop):
            all_are_asked.wait(10)
            return Reply(f"{request.prompt.parts[0]} {next(self.calls)}")

    def requests():
        yield from (Request(Question(question="?"), "ab", vote, Prompt((text,))) for vote in (0, 1) for text in "xy")
        all_are_asked.set()

    all_are_asked, model = Event(), Model("own", lambda _: Counting(), "weights", modalities=frozenset({"text"}))
    judge = open_session(model, load_params("flex-vl-7b").settings.changed(temperature=0))
    answers = [(request.sample, reply.text) for request, reply in judge.ask(requests())]
    (_, x), (_, y) = answers[:2]
    assert answers == [(0, x), (0, y), (1, x), (1, y)] and (x[0], y[0], judge.made) == ("x", "y", 2)


def asked_for(answers, start=""):
    prompt = Prompt(("?",), start=start)
    return Request(Question(question="?"), "ab", 0, prompt, is_complete=partial(is_complete, answers=answers))


@pytest.mark.parametrize(
    ("answers", "written", "kept"),
    [
        (2, f"{FIRST}\nOr <answer>1</answer><answer>8</answer> and so", Reply(FIRST)),
        (2, f" {FIRST}Because", Reply(FIRST)),
        (1, FIRST, Reply(FIRST, cut_off=True)),
        (0, f"{FIRST} and so ", Reply(f"{FIRST} and so", cut_off=True)),
        (1, "<think><answer>3</answer> or", Reply("<think><answer>3</answer> or", cut_off=True)),
    ],
    ids=["second verdict", "more words", "too many answers", "no tags asked for", "still thinking"],
)
def test_a_reply_that_ran_to_the_limit_ends_where_transformers_would_have_stopped(answers, written, kept):
    assert up_to_its_verdict(Reply(written, cut_off=True), asked_for(answers)) == kept


def test_the_tokens_of_a_reply_end_with_its_verdict_too():
    # The two halves of a character each read as a mark of their own.
    texts = ["\ufffd", "\ufffd", "</think>", "<answer>", "7", "</answer", ">\n", "<answer>", "1"]
    reply = Reply("<think>é</think><answer>7</answer>\n<answer>1", tokens=tuple(Token(text, ()) for text in texts))
    kept = up_to_its_verdict(reply, asked_for(1, start="<think>"))
    assert (kept.text, kept.tokens) == ("<think>é</think><answer>7</answer>", reply.tokens[:7])


@pytest.mark.parametrize(
    ("engine", "modalities", "text"),
    [("vllm", {"text"}, "new"), ("vllm", None, "old"), ("transformers", {"text"}, "old")],
    ids=["vllm", "endpoint", "transformers"],
)
def test_only_vllms_replies_from_before_they_ended_at_the_verdict_are_asked_again(engine, modalities, text):
    settings = load_params("flex-vl-7b").settings.changed(engine)

    def saying(words):
        backend = SimpleNamespace(generate=lambda requests: [Reply(words)] * len(requests))
        return Model("judge", lambda _: backend, "weights", modalities=modalities)

    earlier = ReplyCache(here().store, folder_of("weights", protocol_of(settings)))
    list(open_session(saying("old"), settings, cache=earlier).ask([asked_for(2)]))
    ((_, reply),) = cached_session(here(), saying("new"), settings, "weights").ask([asked_for(2)])
    assert reply.text == text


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
    done = shell(gpu_python, "-m", "tests.support.vllm_contract", tiny, *map(random_model, ["vl", "omni"]), env=env)
    checks = json.loads(Path("checks.json").read_text())
    assert checks and not any(checks.values()), "\n".join(filter(None, checks.values()))
    assert not done.out and "INFO" in done.err, "vLLM's log would come between a program's results"
    assert not Path("outlived").exists(), "Python's exit waited for an engine that was still open"
