"""Stands in for vLLM's engine core, which needs a GPU, with transformers' forward pass.

All on either side of the core is vLLM's own: `AsyncLLM`, its configuration, the renderer that expands media, the checks
of each request, and what makes text and log-probabilities of the core's tokens. The core's side follows the
`AsyncMPClient` of `v1/engine/core_client.py`, and its cache hits follow `v1/request.py`.
"""

import asyncio
import os
from collections import defaultdict
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
from vllm import AsyncEngineArgs
from vllm.config import CacheConfig, DeviceConfig, ParallelConfig, SchedulerConfig, VllmConfig
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, FinishReason
from vllm.v1.engine.exceptions import EngineDeadError
from vllm.v1.outputs import LogprobsTensors
from vllm.v1.request import Request

from flexjudge.models import pretrained
from flexjudge.params.judge import MediaParams


@contextmanager
def stood_in_by(core):
    """An `AsyncLLM` that is made in the block gets this class of core."""
    with (
        patch.object(AsyncEngineArgs, "create_engine_config", _config),
        patch("vllm.v1.engine.async_llm.EngineCoreClient.make_async_mp_client", core),
    ):
        yield


def _config(arguments, usage_context):
    """vLLM's own method asks the GPU for its kernels."""
    # Without a cache of processed media, every request carries its own.
    arguments.mm_processor_cache_gb = 0
    # vLLM's own models normalize pixels on the GPU, and transformers' expect that done.
    arguments.mm_device_do_normalize = False
    arguments.dtype = "float32"
    model = arguments.create_model_config()
    _, places = arguments.get_batch_defaults(1)
    return VllmConfig(
        model_config=model,
        device_config=DeviceConfig("cpu"),
        cache_config=CacheConfig(block_size=16, gpu_memory_utilization=arguments.gpu_memory_utilization),
        parallel_config=ParallelConfig(
            tensor_parallel_size=arguments.tensor_parallel_size, data_parallel_size=arguments.data_parallel_size
        ),
        scheduler_config=SchedulerConfig(
            max_model_len=model.max_model_len,
            is_encoder_decoder=False,
            max_num_seqs=places.get(usage_context, SchedulerConfig.DEFAULT_MAX_NUM_SEQS),
        ),
    )


class Scheduler:
    """In each step, the oldest requests that there are places for get one token each."""

    latest = None

    def __init__(self, vllm_config, renderer, **_):
        self.vllm_config, self.model_config, self.renderer = vllm_config, vllm_config.model_config, renderer
        self.places = vllm_config.scheduler_config.max_num_seqs * vllm_config.parallel_config.data_parallel_size
        self.resources = SimpleNamespace(engine_dead=False, stop_requested=False)
        self.unfinished = {}
        """Each request with the tokens that it has got."""
        Scheduler.latest = self

    def running(self):
        return list(islice(self.unfinished.values(), self.places))

    def outputs(self, outputs, **fields):
        for output in outputs:
            if output.finished:
                del self.unfinished[output.request_id]
        return EngineCoreOutputs(outputs=outputs, **fields)

    async def get_supported_tasks_async(self):
        return ("generate",)

    async def add_request_async(self, request):
        self.unfinished[request.request_id] = request, []

    async def abort_requests_async(self, request_ids):
        for request_id in request_ids:
            self.unfinished.pop(request_id, None)

    def shutdown(self, timeout=None):
        self.resources.stop_requested = True


class Core(Scheduler):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.model, _ = pretrained.load(Path(self.model_config.model), MediaParams(), full_precision=True)
        self.served = []
        self.computed = 0
        """Prompt tokens that no earlier request had left in the prefix cache, or that were not read from it."""
        self.stalls = lambda _: False
        self.misses = 0
        """How many of the next requests do not find their media in the engine's cache."""
        self.is_dead = False
        self.script = []
        """Tokens that every reply starts with, whatever the model would write."""
        self.variables = dict(os.environ)
        """What its processes would inherit."""

    async def add_request_async(self, request):
        self.computed += len(request.prompt_token_ids) - self._cached(request)
        self.served.append(request)
        await super().add_request_async(request)

    async def get_output_async(self):
        """Steps are of one request, so that its log-probabilities are the step's."""
        await asyncio.sleep(0)
        while not (ready := [(request, written) for request, written in self.running() if not self.stalls(request)]):
            await asyncio.sleep(0.01)
        if self.is_dead:
            self.resources.engine_dead = True
            raise EngineDeadError()
        request, written = ready[0]
        if self.misses:
            self.misses -= 1
            missed = {"finish_reason": FinishReason.ERROR, "mm_cache_miss_hashes": ["hash"]}
            return self.outputs([EngineCoreOutput(request.request_id, [], **missed)])
        with torch.inference_mode():
            return self._step(request, written)

    def _cached(self, request):
        tokens, limit = (
            request.prompt_token_ids,
            Request.from_engine_core_request(request, None).get_prefix_cache_hit_limit(),
        )
        earlier = [other.prompt_token_ids for other in self.served]
        return max((len(start) for start in earlier if tokens[:limit][: len(start)] == start), default=0)

    def _step(self, request, written):
        params, prompt = request.sampling_params, request.prompt_token_ids
        chances = self._log_probabilities(prompt + written, media_of(request))
        token = self.script[len(written)] if len(written) < len(self.script) else int(chances[-1].argmax())
        output = EngineCoreOutput(request.request_id, [token])
        if params.prompt_logprobs is not None and not written:
            start = params.prompt_logprob_start or 0
            output.new_prompt_logprobs_tensors = _rows(chances[start:-1], [[later] for later in prompt[start + 1 :]])
        written.append(token)
        if token in params.all_stop_token_ids:
            output.finish_reason = FinishReason.STOP
        elif len(written) == min(params.max_tokens, self.model_config.max_model_len - len(prompt)):
            output.finish_reason = FinishReason.LENGTH
        others = params.logprob_token_ids or chances[-1].topk(params.logprobs or 0).indices.tolist()
        return self.outputs([output], packed_logprobs=_rows(chances[-1:], [[token, *others]]).tolists([0]))

    def _log_probabilities(self, tokens, media):
        """The decoder is given images alone. Tests read what became of other media from the request."""
        images = {}
        if self.model.config.model_type == "smolvlm" and media:
            images = {name: torch.cat(media[name])[None] for name in ("pixel_values", "pixel_attention_mask")}
        return self.model(torch.tensor([tokens]), **images).logits[0].log_softmax(-1)


def _rows(chances, tokens):
    """The token that stands in each place comes first in its row."""
    tokens = torch.tensor(tokens)
    chosen = chances.gather(1, tokens)
    return LogprobsTensors(tokens, chosen, (chances >= chosen[:, :1]).sum(1))


def media_of(request):
    """The tensors that vLLM's processor made of a request's media, by name."""
    found = defaultdict(list)
    for feature in request.mm_features or ():
        for name, tensor in feature.data.get_data().items():
            found[name].append(tensor)
    return found
