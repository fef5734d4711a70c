"""Check the vLLM back end and the server's requests against vLLM's own code. Only the engine's core is stood in for.

Run by an interpreter that has vLLM, with the tiny workspace and the folders of a tiny Qwen2.5-VL and Qwen2.5-Omni. It
writes each check's failure, or null, to checks.json, so that all of them share one slow import.
"""

import asyncio
import atexit
import json
import multiprocessing.util
import os
import shutil
import socket
import stat
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from unittest.mock import patch

import httpx2
import torch
from transformers.models.smolvlm.processing_smolvlm import DEFAULT_CHAT_TEMPLATE
from vllm import EngineArgs
from vllm.config import ParallelConfig
from vllm.distributed.utils import divide
from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.entrypoints.launchers.launcher import bind_server_socket
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.model_executor.layers.vocab_parallel_embedding import pad_vocab_size
from vllm.renderers.types import MultiModalRequestPolicy
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.utils.network_utils import get_ip, get_open_zmq_ipc_path
from vllm.v1.engine.input_processor import InputProcessor

from flexjudge.errors import FlexjudgeError, InputError, ServiceError
from flexjudge.judge.asking import cached_session, open_session
from flexjudge.judge.parsing import parse_pair
from flexjudge.judge.prompts import probe_choice
from flexjudge.judge.tasks import Task
from flexjudge.models import vllm_options
from flexjudge.models.backend import Model, Reply
from flexjudge.models.endpoint import EndpointBackend
from flexjudge.models.hardware import tensor_parallel
from flexjudge.models.pretrained import load_processor
from flexjudge.models.templating import ChatTemplate
from flexjudge.models.transformers import LocalBackend
from flexjudge.models.transformers.plain import video_arguments
from flexjudge.models.vllm import VllmBackend
from flexjudge.models.vllm_frames import Frames
from flexjudge.params.load import load_params
from flexjudge.records.items import Item, Probe
from flexjudge.server.chat import ChatBody
from flexjudge.server.engine import SOCKET, vllm_arguments
from flexjudge.sources.files import read_items
from flexjudge.sources.media import decode, load_video
from flexjudge.sources.synthetic import generate
from tests.support import sizes
from tests.support.endpoint import completion, endpoint
from tests.support.here import here
from tests.support.layouts import video
from tests.support.vllm_engine import Core, media_of, stood_in_by

TINY, VL, OMNI = map(Path, sys.argv[1:4])
SETTINGS = load_params(str(TINY / "params/laptop.yaml")).settings
PAIRS = list(read_items(here(), TINY / "data/suites/colors.jsonl", Item))[:4]
PROBE = next(read_items(here(), TINY / "data/suites/perception.jsonl", Probe))
FILMING = load_params("flex-omni-7b", ["judge.media={image_edge: 28, video_frames: 40}"]).settings
FILMING = FILMING.changed(max_new_tokens=1, start="<think>\n")


@contextmanager
def cards(count):
    with patch("torch.cuda.device_count", lambda: count), patch.object(vllm_options, "gpu_bytes", lambda _: 80e9):
        yield


def backend(folder=TINY / "base", settings=SETTINGS, gpus=1):
    with stood_in_by(Core), cards(gpus):
        return VllmBackend(folder, settings)


def with_judge(**changes):
    return SETTINGS.model_copy(update={"judge": SETTINGS.judge.model_copy(update=changes)})


def requests(items, settings=SETTINGS):
    made = Task().requests(items, settings.prompt)
    return [replace(request, prompt=replace(request.prompt, start=settings.judge.decoding.start)) for request in made]


def refusal(work, kind=InputError):
    try:
        work()
    except kind as error:
        return str(error)
    raise AssertionError("nothing was refused")


def eventually(is_so):
    """This interpreter has no pytest, which the tests' own helper needs."""
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def flags_of(folder, settings, gpus=1):
    with cards(gpus):
        words = vllm_arguments(folder, "flexjudge-000000000000", settings, gpus)
    # The parser's defaults include a device, and this machine has none.
    with patch("vllm.platforms.current_platform.device_type", "cpu"):
        flags = make_arg_parser(FlexibleArgumentParser()).parse_args(words)
        validate_parsed_serve_args(flags)
    # The engine's working folder has a link of that name.
    assert flags.model_tag == "flexjudge-000000000000"
    flags.model = str(folder)
    return flags


def check_every_gpu_count_splits_each_profiles_models():
    for name in sizes.models_of_the_gpu_profiles():
        config, folder = sizes.CONFIGS[name](), Path(name.partition("/")[2])
        config.architectures = [sizes.ARCHITECTURES[name]]
        config.save_pretrained(folder)
        model = EngineArgs(model=str(folder), skip_tokenizer_init=True).create_model_config()
        for gpus in range(1, 9):
            count = tensor_parallel(folder, gpus)
            model.verify_with_parallel_config(
                ParallelConfig(tensor_parallel_size=count, distributed_executor_backend="mp")
            )
            divide(pad_vocab_size(model.get_vocab_size()), count)
            divide(model.hf_text_config.intermediate_size, count)
            divide(*sorted([model.get_total_num_kv_heads(), count], reverse=True))


def check_verdicts_equal_those_of_transformers():
    theirs = LocalBackend(TINY / "base", SETTINGS).generate(requests(PAIRS))
    assert backend().generate(requests(PAIRS)) == theirs
    assert len(set(theirs)) > 1


def check_a_reply_keeps_its_special_tokens_and_ends_at_its_verdict():
    engine, reply = backend(), "<think>a<pad><global-img>b</think><answer>9</answer><answer>2</answer>"
    Core.latest.script = Core.latest.renderer.tokenizer.encode(f"{reply} or <answer>5</answer>")
    judge = open_session(Model("tiny", lambda _: engine), SETTINGS)
    assert [found for _, found in judge.ask(requests(PAIRS[:1]))] == [Reply(reply)] * 2


def check_expected_scores_equal_those_of_transformers():
    settings = load_params(str(TINY / "params/laptop.yaml"), ["judge.scores=expected"]).settings

    def scores(engine):
        judge = open_session(Model("tiny", lambda _: engine), settings)
        return [parse_pair(reply.text).scores for _, reply in judge.ask(requests(PAIRS))]

    ours, theirs = scores(backend(settings=settings)), scores(LocalBackend(TINY / "base", settings))
    assert torch.allclose(torch.tensor(ours), torch.tensor(theirs), atol=2e-3)
    assert any(score % 1 for pair in ours for score in pair)


def check_probes_equal_those_of_transformers_and_read_the_prompt_once():
    options = ("red", "blue", "red or blue", "blue or red or green")
    choice = probe_choice(PROBE.model_copy(update={"options": options}))
    theirs = LocalBackend(TINY / "base", SETTINGS).log_probabilities([choice])
    torch.testing.assert_close(backend().log_probabilities([choice]), theirs, atol=1e-3, rtol=0)
    stem, *rests = (len(request.prompt_token_ids) for request in Core.latest.served)
    assert len(rests) == 2 and Core.latest.computed == stem + sum(length - stem for length in rests)


def check_a_long_prompt_is_refused_by_name_and_leaves_nothing_queued():
    judge = backend(settings=with_judge(max_model_len=128))

    def of_length(words):
        return requests([PAIRS[0], PAIRS[1].model_copy(update={"id": "long", "question": " red" * words})])

    assert 'vLLM refused item "long"' in refusal(lambda: judge.generate(of_length(200)))
    eventually(lambda: not Core.latest.unfinished)
    # This one fits, but its reply may not.
    assert 'Item "long" takes' in refusal(lambda: judge.generate(of_length(60)))


def check_a_slow_reply_holds_up_no_other_and_each_is_cached_as_it_ends():
    engine = backend()
    core, asked = Core.latest, requests(PAIRS)
    core.stalls = lambda request: request.sampling_params.seed == asked[0].seed
    judge = cached_session(here(), Model("tiny", lambda _: engine), SETTINGS, "slow", batch_size=1)
    with ThreadPoolExecutor(1) as thread:
        replies = thread.submit(lambda: [reply for _, reply in judge.ask(asked)])
        try:
            eventually(lambda: judge.cache.count() == len(asked) - 1)
            assert not replies.done()
        finally:
            core.stalls = lambda _: False
        assert replies.result() == engine.generate(asked)
    judge.unload()
    assert core.resources.stop_requested


def check_requests_that_nobody_waits_for_leave_the_engine():
    engine = backend()
    core, asked = Core.latest, requests(PAIRS)
    core.stalls = lambda request: request.sampling_params.seed != asked[0].seed or len(core.served) < len(asked)
    replies = open_session(Model("tiny", lambda _: engine), SETTINGS).ask(asked)
    next(replies)
    assert len(core.unfinished) == len(asked) - 1
    replies.close()
    eventually(lambda: not core.unfinished)


def check_an_error_in_the_engine_is_never_taken_for_a_reply():
    engine, (one, *_) = backend(), requests(PAIRS)
    usual = engine.generate([one])
    Core.latest.misses = 1
    assert engine.generate([one]) == usual
    Core.latest.misses = 2
    assert "the reason error" in refusal(lambda: engine.generate([one]), ServiceError)
    Core.latest.is_dead = True
    assert "vLLM failed" in refusal(lambda: engine.generate(requests(PAIRS)), ServiceError)


def check_a_caller_in_a_running_loop_gets_its_replies():
    replies = []

    async def notebook_cell():
        replies.extend(backend().generate(requests(PAIRS[:1])))
        await asyncio.sleep(0)
        replies.append("the loop goes on")

    Thread(target=asyncio.run, args=[notebook_cell()], daemon=True).start()
    eventually(lambda: len(replies) == 3)


def check_each_gpu_gets_an_engine_with_its_share_of_memory():
    settings = with_judge(gpu_memory_utilization=0.3)
    one, two = backend(), backend(settings=settings, gpus=2)
    config, flags = Core.latest.vllm_config, flags_of(TINY / "base", settings, gpus=2)
    for parallel, cache in ((config.parallel_config, config.cache_config), (flags, flags)):
        assert (parallel.data_parallel_size, parallel.tensor_parallel_size, cache.gpu_memory_utilization) == (2, 1, 0.3)
    assert two.concurrency == 2 * one.concurrency > 2 * config.scheduler_config.max_num_seqs >= 2 * 256
    two.log_probabilities([probe_choice(PROBE.model_copy(update={"options": ("red", "red or blue")}))] * 2)
    assert sorted(request.data_parallel_rank for request in Core.latest.served) == [0, 0, 1, 1]


def check_a_failed_start_is_told_plainly():
    said = refusal(lambda: backend(settings=with_judge(max_model_len=10**7)), FlexjudgeError)
    assert said.startswith("vLLM did not start") and "max_model_len" in said


def check_evaluation_and_serving_start_vllm_alike():
    for length in (-1, 512):
        settings = load_params("flex-omni-7b", [f"judge.max_model_len={length}"]).settings
        backend(OMNI, settings)
        flags = flags_of(OMNI, settings)
        served = EngineArgs.from_cli_args(flags).create_model_config()
        for model in (Core.latest.model_config, served):
            assert model.original_max_model_len == length and not model.trust_remote_code
            model.dtype = torch.bfloat16
            assert model.head_dtype == torch.float32
    assert served.get_diff_sampling_param() == {"temperature": 0.6, "top_p": 0.95, "max_tokens": 4096}
    assert flags.served_model_name == ["flexjudge-000000000000"]


def check_it_listens_on_no_port_and_keeps_its_inner_sockets_private():
    _, listener = bind_server_socket(flags_of(OMNI, SETTINGS), reuse_port=False)
    with listener:
        assert (listener.family, listener.getsockname()) == (socket.AF_UNIX, SOCKET)
    engine = backend()
    with patch.dict(os.environ, Core.latest.variables):
        folder = Path(get_open_zmq_ipc_path().removeprefix("ipc://")).parent
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and get_ip() == "127.0.0.1"
    engine.close()
    assert not folder.exists()


def check_a_clip_keeps_its_frames_and_its_timing_in_evaluation_and_serving():
    path = video(Path("clip.mp4").absolute(), seconds=10)
    assert load_video(path, 28, 40).metadata["fps"] == 4
    filmed = requests([PAIRS[0].model_copy(update={"image": (), "video": (path,)})], FILMING)[:1]
    for folder in (VL, OMNI):
        backend(folder, FILMING).generate(filmed)
        serve(folder, filmed)
        for request in Core.latest.served:
            media = media_of(request)
            # Frames are taken two at a time.
            assert (int(media["video_grid_thw"][0][0]), float(media["second_per_grid_ts"][0])) == (20, 0.5), media
        evaluated, relayed, served = Core.latest.served
        assert evaluated.prompt_token_ids == relayed.prompt_token_ids == served.prompt_token_ids
        assert torch.equal(*(media_of(request)["pixel_values_videos"][0] for request in (evaluated, served)))
        assert not served.sampling_params.skip_special_tokens


def check_smolvlm_gets_a_clip_as_the_words_and_pixels_that_its_own_processor_makes():
    settings, item = SETTINGS.changed(max_new_tokens=1, start="<think>\n"), next(generate(here(), "videos", 0, Item))
    filmed, media = requests([item], settings)[:1], settings.judge.media
    # For a clip, transformers puts SmolVLM's own template in the place of the tiny model's.
    folder = shutil.copytree(TINY / "base", Path("smolvlm").absolute())
    (folder / "chat_template.jinja").write_text(DEFAULT_CHAT_TEMPLATE)
    processor = load_processor(folder, media)
    chat = ChatTemplate(processor).chat("", filmed[0].prompt)
    clips = video_arguments([[decode(clip, media) for clip in chat.media]])
    theirs = processor(text=[chat.text], **clips, add_special_tokens=False, return_tensors="pt")
    engine = backend(folder, settings)
    engine.generate(filmed)
    serve(folder, filmed, settings, Frames(media, processor))
    evaluated, served = Core.latest.served
    for request in (evaluated, served):
        assert request.prompt_token_ids == theirs["input_ids"][0].tolist()
        torch.testing.assert_close(torch.cat(media_of(request)["pixel_values"]), theirs["pixel_values"][0])
    choice = probe_choice(next(generate(here(), "videos", 0, Probe)))
    expected = LocalBackend(folder, settings).log_probabilities([choice])
    torch.testing.assert_close(engine.log_probabilities([choice]), expected, atol=1e-3, rtol=0)


def check_every_medium_becomes_the_same_tokens_in_evaluation_and_serving():
    items = [next(generate(here(), name, 0, Item)) for name in ("scenes", "images", "sounds")]
    asked = requests(items, FILMING)[::2]
    backend(OMNI, FILMING).generate(asked)
    # Each has a thread that decodes its media, so they reach the engine in any order. The server is asked one by one.
    seeds = [request.seed for request in asked]
    Core.latest.served.sort(key=lambda request: seeds.index(request.sampling_params.seed))
    serve(OMNI, asked)
    found = [(r.prompt_token_ids, [f.modality for f in r.mm_features or ()]) for r in Core.latest.served]
    assert [kinds for _, kinds in found] == [[], ["image"], ["audio"]] * 3, [kinds for _, kinds in found]
    assert found[:3] == found[3:6] == found[6:]
    assert ChatBody.model_fields.keys() <= ChatCompletionRequest.model_fields.keys()


def serve(folder, asked, settings=FILMING, frames=None):
    """To the latest engine with the policy of our flags: through the chat route's filter, and then as verdicts go."""
    engine = Core.latest
    inputs = InputProcessor(engine.vllm_config, engine.renderer)
    policy = MultiModalRequestPolicy(flags_of(folder, settings).trust_request_mm_kwargs)

    def relay(body):
        del body["authorization"]
        return respond(ChatBody(**body).model_dump(exclude_none=True))

    def send(_, body):
        status, reply = respond(body)
        return httpx2.Response(status, json=reply)

    def respond(body):
        request = ChatCompletionRequest(**body)
        assert not request.model_extra
        policy.validate(mm_processor_kwargs=request.mm_processor_kwargs, media_io_kwargs=request.media_io_kwargs)
        extras = {"mm_processor_kwargs": request.mm_processor_kwargs}
        chat, tokens = request.build_chat_params(), request.build_tok_params(engine.model_config)
        _, (prompt,) = engine.renderer.render_chat([request.messages], chat, tokens, prompt_extras=extras)
        sampling = request.to_sampling_params(1, {})
        engine.served.append(inputs.process_inputs("served", prompt, sampling, ("generate",)))
        return completion("so")

    with endpoint(relay) as url:
        own = EndpointBackend("#judge", settings, concurrency=1, connections=SimpleNamespace(send=send), frames=frames)
        # Only the verdict server knows its model's processor.
        for client in [own] if frames else [EndpointBackend(url, settings, concurrency=1), own]:
            assert client.generate(asked) == [Reply("<think>\nso")] * len(asked)


def left_open():
    """vLLM's core is a process that is no daemon. This one leaves a file if Python's exit waits for it."""

    def serve_for_a_while():
        time.sleep(20)
        Path("outlived").touch()

    # The order of a program that made a finalizer, such as a temporary folder, before it imported multiprocessing.
    atexit.register(multiprocessing.util._exit_function)
    engine, process = backend(), multiprocessing.get_context("fork").Process(target=serve_for_a_while)
    process.start()
    Core.latest.shutdown = lambda timeout: process.kill()
    return engine


if __name__ == "__main__":
    failures = {}
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            try:
                check()
                failures[name] = None
            except Exception:
                failures[name] = traceback.format_exc()
    Path("checks.json").write_text(json.dumps(failures))
    still_referenced = left_open()
