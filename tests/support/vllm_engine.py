"""Stands in for vLLM's engine core, which needs a GPU, with transformers' forward pass.

All that comes before the core is vLLM's own: `LLM`, its configuration, the renderer that expands media, and the checks
of each request. Log-probabilities and cache hits are laid out as `v1/engine/logprobs.py` and `v1/request.py` do.
"""

from collections import defaultdict
from pathlib import Path

import torch
from vllm import CompletionOutput, RequestOutput
from vllm.config import CacheConfig, DeviceConfig, VllmConfig
from vllm.logprobs import Logprob
from vllm.renderers import renderer_from_config
from vllm.v1.engine.input_processor import InputProcessor
from vllm.v1.request import Request

from flexjudge.models import pretrained
from flexjudge.params.judge import MediaParams


class Engine:
    latest = None

    def __init__(self, engine_args, usage_context):
        # Without a cache of processed media, every request carries its own.
        engine_args.mm_processor_cache_gb = 0
        # vLLM's own models normalize pixels on the GPU, and transformers' expect that done.
        engine_args.mm_device_do_normalize = False
        engine_args.dtype = "float32"
        self.arguments, self.model_config = engine_args, engine_args.create_model_config()
        self.vllm_config = VllmConfig(
            model_config=self.model_config, device_config=DeviceConfig("cpu"), cache_config=CacheConfig(block_size=16)
        )
        self.renderer = renderer_from_config(self.vllm_config)
        # Its warm-up processes the largest video that fits the context, which takes 20 GB.
        self.renderer.warmup = lambda: None
        self.input_processor = InputProcessor(self.vllm_config, self.renderer)
        self.model, _ = pretrained.load(Path(engine_args.model), MediaParams(), full_precision=True)
        self.waiting, self.served = {}, []
        self.computed = 0
        """Prompt tokens that no earlier request had left in the prefix cache, or that were not read from it."""
        Engine.latest = self

    def get_supported_tasks(self):
        return ("generate",)

    def add_request(self, request_id, prompt, params, **_):
        self.waiting[request_id] = self.input_processor.process_inputs(request_id, prompt, params, ("generate",))
        return request_id

    def abort_request(self, request_ids, internal):
        for request_id in request_ids:
            del self.waiting[request_id]

    def has_unfinished_requests(self):
        return bool(self.waiting)

    def step(self):
        request = self.waiting.pop(next(iter(self.waiting)))
        self.computed += len(request.prompt_token_ids) - self._cached(request)
        self.served.append(request)
        with torch.inference_mode():
            return [self._output(request)]

    def _cached(self, request):
        tokens, limit = (
            request.prompt_token_ids,
            Request.from_engine_core_request(request, None).get_prefix_cache_hit_limit(),
        )
        earlier = [other.prompt_token_ids for other in self.served]
        return max((len(start) for start in earlier if tokens[:limit][: len(start)] == start), default=0)

    def _output(self, request):
        params, prompt, media = request.sampling_params, request.prompt_token_ids, media_of(request)
        written, room = [], min(params.max_tokens, self.model_config.max_model_len - len(prompt))
        first = chances = self._log_probabilities(prompt, media)
        steps = []
        while (token := int(chances[-1].argmax())) not in params.all_stop_token_ids:
            written.append(token)
            steps.append(chances[-1])
            if len(written) == room:
                break
            chances = self._log_probabilities(prompt + written, media)
        asked = [{token: Logprob(float(first[-1, token])) for token in params.logprob_token_ids or ()}]
        if params.logprobs:
            likeliest = ((step, step.topk(params.logprobs).indices.tolist()) for step in steps)
            asked = [{token: Logprob(float(step[token])) for token in tokens} for step, tokens in likeliest]
        text = self.renderer.tokenizer.decode(written, skip_special_tokens=True)
        reply = CompletionOutput(
            0, text, written, None, asked, finish_reason="length" if len(written) == room else "stop"
        )
        scored = None
        if params.prompt_logprobs is not None:
            start = params.prompt_logprob_start or 0
            rows = enumerate(prompt[start + 1 :], start)
            scored = [None] * (start + 1) + [{token: Logprob(float(first[row, token]))} for row, token in rows]
        return RequestOutput(request.request_id, None, prompt, scored, [reply], finished=True)

    def _log_probabilities(self, tokens, media):
        """The decoder is given images alone. Tests read what became of other media from the request."""
        images = {}
        if self.model.config.model_type == "smolvlm" and media:
            images = {name: torch.cat(media[name])[None] for name in ("pixel_values", "pixel_attention_mask")}
        return self.model(torch.tensor([tokens]), **images).logits[0].log_softmax(-1)


def media_of(request):
    """The tensors that vLLM's processor made of a request's media, by name."""
    found = defaultdict(list)
    for feature in request.mm_features or ():
        for name, tensor in feature.data.get_data().items():
            found[name].append(tensor)
    return found
