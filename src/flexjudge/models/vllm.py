"""A model run in this process by vLLM, across as many GPUs as can share it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import takewhile
from math import exp
from pathlib import Path
from typing import Any

import torch
from vllm import LLM, SamplingParams
from vllm.exceptions import VLLMClientError, VLLMError

from flexjudge.errors import FlexjudgeError, InputError
from flexjudge.models import pretrained
from flexjudge.models.backend import ALTERNATIVES, Choice, Reply, Request, Token
from flexjudge.models.templating import Chat, ChatTemplate, check_length, check_sounds
from flexjudge.models.vllm_options import IF_OUT_OF_MEMORY, engine_options
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import quoted
from flexjudge.records.items import MEDIA_KINDS, Media
from flexjudge.sources.media import SAMPLE_RATE, decode

# An item's orders and votes follow one another, so a few entries decode each medium once.
_DECODED_MEDIA = 16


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
        options = engine_options(folder, settings, torch.cuda.device_count())
        try:
            self._llm = LLM(model=str(folder), mm_processor_kwargs=_tiling(self._processor), **options)
        except (RuntimeError, ValueError, VLLMError) as error:
            raise FlexjudgeError(f"vLLM did not start: {str(error).strip()}\n{IF_OUT_OF_MEMORY}") from None

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        outputs = [result.outputs[0] for result in self._run([self._judging(request) for request in requests])]
        return [
            Reply(request.prompt.start + output.text, output.finish_reason == "length", tokens=self._written(output))
            for request, output in zip(requests, outputs, strict=True)
        ]

    def log_probabilities(self, choices: Sequence[Choice]) -> list[list[float]]:
        """Each prompt is computed once. An ending's later tokens then find it in the prefix cache."""
        questions = [self._options(choice) for choice in choices]
        stems = self._run([options.stem for options in questions])
        totals, places, rests = [], [], []
        for row, (options, stem) in enumerate(zip(questions, stems, strict=True)):
            first_tokens = stem.outputs[0].logprobs[0]
            totals.append([float(first_tokens[ending[0]].logprob) for ending in options.endings])
            for column, ending in enumerate(options.endings):
                if len(ending) > 1:
                    places.append((row, column))
                    rests.append(_rest_of(ending, options.stem, len(stem.prompt_token_ids)))
        for (row, column), rest in zip(places, self._run(rests), strict=True):
            scored = zip(rest.prompt_token_ids, rest.prompt_logprobs, strict=True)
            totals[row][column] += sum(chances[token].logprob for token, chances in scored if chances)
        return totals

    def _judging(self, request: Request) -> _Generation:
        decoding, chat = self._params.decoding, self._template.chat(request.item.id, request.prompt)
        sampling = SamplingParams(
            temperature=decoding.temperature,
            top_p=decoding.top_p,
            max_tokens=decoding.max_new_tokens,
            seed=request.seed,
            logprobs=ALTERNATIVES if self._params.scores == "expected" else None,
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

    def _run(self, generations: Sequence[_Generation]) -> list[Any]:
        """They join the queue one by one, so that a refusal can name its item. They still run as one batch."""
        decoded = lru_cache(_DECODED_MEDIA)(partial(decode, params=self._params.media))
        queued: list[str] = []
        try:
            for generation in generations:
                queued += self._enqueue(generation, decoded)
        except InputError:
            self._llm.llm_engine.abort_request(queued, internal=True)
            raise
        results: list[Any] = self._llm.wait_for_completion(use_tqdm=False)
        for generation, result in zip(generations, results, strict=True):
            # vLLM shortens a reply to fit, so the verdict would depend on the size of the GPU.
            context = self._llm.model_config.max_model_len
            check_length(generation.chat, len(result.prompt_token_ids), generation.sampling.max_tokens, context)
        return results

    def _enqueue(self, generation: _Generation, decoded: Callable[[Media], Any]) -> list[str]:
        prompt = {"prompt_token_ids": generation.tokens, **self._media_inputs(generation.chat, decoded)}
        try:
            return list(self._llm.enqueue([prompt], generation.sampling, use_tqdm=False))
        except (ValueError, VLLMClientError) as error:
            raise InputError(f"vLLM refused item {quoted(generation.chat.name)}: {error}") from None

    def _media_inputs(self, chat: Chat, decoded: Callable[[Media], Any]) -> dict[str, Any]:
        images, clips, sounds = ([decoded(m) for m in chat.media if m.kind == kind] for kind in MEDIA_KINDS)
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
