"""A model run by vLLM, on all of this machine's GPUs."""

import atexit
import weakref
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, takewhile
from math import exp
from pathlib import Path
from threading import Event, Lock, Semaphore
from typing import Any

import torch
from vllm import SamplingParams
from vllm.exceptions import VLLMClientError

from flexjudge.errors import InputError
from flexjudge.models import pretrained
from flexjudge.models.backend import ALTERNATIVES, Choice, Reply, Request, Token
from flexjudge.models.media_cache import MediaCache
from flexjudge.models.ordered_map import ordered_map
from flexjudge.models.templating import Chat, ChatTemplate, check_length, check_sounds
from flexjudge.models.vllm_engines import Engines
from flexjudge.models.vllm_frames import Frames
from flexjudge.models.vllm_options import engine_options
from flexjudge.models.vllm_text import AS_WRITTEN, up_to_its_verdict
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import quoted
from flexjudge.records.items import MEDIA_KINDS
from flexjudge.sources.media import SAMPLE_RATE

# Some requests wait in an engine's own queue, so that a place is taken again in the step after it falls free.
_REQUESTS_FOR_A_PLACE = 1.25
# Each request in flight has a thread, and a pod may be allowed as few as 4,096.
_MOST_IN_FLIGHT = 3000
# For each engine. The pixels of one such request can take tens of megabytes of main memory.
_MOST_WITH_MEDIA = 256


@dataclass(frozen=True)
class _Generation:
    chat: Chat
    tokens: list[int]
    """With one placeholder for each medium, which vLLM expands."""
    sampling: Any


@dataclass(frozen=True)
class _Options:
    """A choice, as tokens."""

    stem: _Generation
    """Asks for the first token of every ending at once."""
    endings: list[list[int]]


class VllmBackend:
    def __init__(self, folder: Path, settings: JudgeSettings) -> None:
        self._params = settings.judge
        self._processor = pretrained.load_processor(folder, settings.judge.media)
        self._template = ChatTemplate(self._processor)
        self._text = cache(pretrained.tokenizer_of(self._processor).decode)
        self._frames = Frames(settings.judge.media, self._processor)
        self._decoded = MediaCache(self._frames.decode)
        options = engine_options(folder, settings, torch.cuda.device_count())
        self._engines = Engines(model=str(folder), mm_processor_kwargs=_tiling(self._processor), **options)
        self._close = weakref.finalize(self, self._engines.close)
        # At exit, multiprocessing waits for the engines' processes, and may get its turn before the finalizers do.
        atexit.register(self._close)
        self.concurrency = min(int(_REQUESTS_FOR_A_PLACE * self._engines.places), _MOST_IN_FLIGHT)
        self._with_media = Semaphore(_MOST_WITH_MEDIA * self._engines.count)
        self._in_rotation = cycle(range(self._engines.count))
        # Thousands of threads that all want the interpreter would starve the one that reads the engines' tokens.
        self._tokenizing = Lock()

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        return [reply for _, reply in ordered_map(requests, self.reply, self.concurrency)]

    def reply(self, request: Request, stop: Event) -> Reply:
        request = replace(request, prompt=self._frames.spelt_out(request.prompt))
        with self._tokenizing:
            generation = self._judging(request)
        (output,) = self._run(generation, stop).outputs
        text, cut_off = request.prompt.start + output.text, output.finish_reason == "length"
        return up_to_its_verdict(Reply(text, cut_off, tokens=self._written(output)), request)

    def log_probabilities(self, choices: Sequence[Choice]) -> list[list[float]]:
        return [totals for _, totals in ordered_map(choices, self._scored, self.concurrency)]

    def close(self) -> None:
        self._close()

    def _scored(self, choice: Choice, stop: Event) -> list[float]:
        """The prompt is computed once. An ending's later tokens then find it in the same engine's prefix cache."""
        choice = replace(choice, prompt=self._frames.spelt_out(choice.prompt))
        with self._tokenizing:
            options, engine = self._options(choice), next(self._in_rotation)
        stem = self._run(options.stem, stop, engine)
        totals = [float(stem.outputs[0].logprobs[0][ending[0]].logprob) for ending in options.endings]
        for place, ending in enumerate(options.endings):
            if len(ending) > 1:
                rest = self._run(_rest_of(ending, options.stem, len(stem.prompt_token_ids)), stop, engine)
                scored = zip(rest.prompt_token_ids, rest.prompt_logprobs, strict=True)
                totals[place] += sum(chances[token].logprob for token, chances in scored if chances)
        return totals

    def _judging(self, request: Request) -> _Generation:
        decoding, chat = self._params.decoding, self._template.chat(request.item.id, request.prompt)
        sampling = SamplingParams(
            temperature=decoding.temperature,
            top_p=decoding.top_p,
            max_tokens=decoding.max_new_tokens,
            seed=request.seed,
            logprobs=ALTERNATIVES if self._params.scores == "expected" else None,
            **AS_WRITTEN,
        )
        return _Generation(chat, self._tokens(chat.text), sampling)

    def _written(self, output: Any) -> tuple[Token, ...] | None:
        if self._params.scores == "written":
            return None
        return tuple(
            Token(self._text(chosen), tuple((self._text(token), exp(its.logprob)) for token, its in likeliest.items()))
            for chosen, likeliest in zip(output.token_ids, output.logprobs, strict=True)
        )

    def _options(self, choice: Choice) -> _Options:
        chat = self._template.stem(choice)
        wholes = [self._tokens(chat.text + ending) for ending in self._template.endings(choice)]
        # The stem's last token may merge with an ending.
        shared = _shared_start([self._tokens(chat.text), *wholes])
        endings = [whole[len(shared) :] for whole in wholes]
        first_tokens = sorted({ending[0] for ending in endings})
        sampling = SamplingParams(temperature=0, max_tokens=1, logprob_token_ids=first_tokens)
        return _Options(_Generation(chat, shared, sampling), endings)

    def _tokens(self, text: str) -> list[int]:
        return list(pretrained.tokenizer_of(self._processor).encode(text, add_special_tokens=False))

    def _run(self, generation: _Generation, stop: Event, engine: int | None = None) -> Any:
        chat, sampling = generation.chat, generation.sampling
        with self._with_media if chat.media else nullcontext():
            prompt = {"prompt_token_ids": generation.tokens, **self._media_inputs(chat)}
            try:
                result = self._engines.answer(prompt, sampling, stop, engine)
            except (ValueError, VLLMClientError) as error:
                raise InputError(f"vLLM refused item {quoted(chat.name)}: {error}") from None
        # vLLM shortens a reply to fit, so the verdict would depend on the size of the GPU.
        check_length(chat, len(result.prompt_token_ids), sampling.max_tokens, self._engines.context)
        return result

    def _media_inputs(self, chat: Chat) -> dict[str, Any]:
        images, clips, sounds = ([self._decoded.get(m) for m in chat.media if m.kind == kind] for kind in MEDIA_KINDS)
        check_sounds(chat, sounds, self._processor)
        data = {
            "image": images,
            "video": [(clip.pixels, clip.metadata | {"do_sample_frames": False}) for clip in clips],
            "audio": [(sound, SAMPLE_RATE) for sound in sounds],
        }
        inputs: dict[str, Any] = {}
        if chat.media:
            inputs["multi_modal_data"] = {kind: found for kind, found in data.items() if found}
        if clips:
            # Qwen's omni models ignore a clip's metadata, and take one rate for all clips from here.
            rate = sum(len(clip.frames) for clip in clips) / sum(clip.seconds for clip in clips)
            inputs["mm_processor_kwargs"] = {"fps": rate}
        return inputs


def _shared_start(rows: list[list[int]]) -> list[int]:
    columns = zip(*rows, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _rest_of(ending: list[int], stem: _Generation, stem_length: int) -> _Generation:
    """Scores all but the ending's first token. `stem_length` counts the tokens that the media became."""
    sampling = SamplingParams(
        temperature=0,
        max_tokens=1,
        prompt_logprobs=0,
        prompt_logprob_start=stem_length,
        skip_reading_prefix_cache=False,
    )
    return replace(stem, tokens=stem.tokens + ending, sampling=sampling)


def _tiling(processor: Any) -> dict[str, Any] | None:
    """A checkpoint's files say how it tiles images. The base must be told, so that it sees the same."""
    images: Any = getattr(processor, "image_processor", None)
    if not hasattr(images, "do_image_splitting"):
        return None
    return {"do_image_splitting": images.do_image_splitting, "size": {"longest_edge": images.size["longest_edge"]}}
