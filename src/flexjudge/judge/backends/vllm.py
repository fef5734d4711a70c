"""A model run in this process by vLLM, across as many GPUs as can share it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from vllm import LLM, SamplingParams

from flexjudge.errors import InputError
from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.backends.chat import CONTINUING, ChatWriter
from flexjudge.judge.hardware import tensor_parallel
from flexjudge.judge.prompts import Choice
from flexjudge.params.judge import JudgeSettings


class VllmBackend:
    def __init__(self, folder: Path, settings: JudgeSettings) -> None:
        self._decoding, self._chats = settings.judge.decoding, ChatWriter(settings.judge.media)
        self._llm = LLM(
            model=str(folder),
            tensor_parallel_size=tensor_parallel(folder, torch.cuda.device_count()),
            trust_remote_code=False,
            load_format="safetensors",
            # The protocol names every decoding setting, so the checkpoint's own do not apply.
            generation_config="vllm",
            enable_prefix_caching=True,
        )

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        decoding = self._decoding
        sampling = [
            SamplingParams(
                temperature=decoding.temperature, top_p=decoding.top_p, max_tokens=decoding.max_new_tokens, seed=r.seed
            )
            for r in requests
        ]
        chats = [self._chats.messages(request.prompt) for request in requests]
        results = self._chat(chats, sampling, continuing=bool(requests[0].prompt.start))
        return [
            Reply(request.prompt.start + result.outputs[0].text, cut_off=result.outputs[0].finish_reason == "length")
            for request, result in zip(requests, results, strict=True)
        ]

    def log_probabilities(self, choices: Sequence[Choice]) -> list[list[float]]:
        rows = [(choice, ending) for choice in choices for ending in choice.endings]
        chats = [self._chats.messages(replace(choice.prompt, start=choice.stem + ending)) for choice, ending in rows]
        results = self._chat(chats, SamplingParams(temperature=0, max_tokens=1, prompt_logprobs=0), continuing=True)
        totals = iter(
            self._ending(result, choice.stem, ending) for result, (choice, ending) in zip(results, rows, strict=True)
        )
        return [[next(totals) for _ in choice.endings] for choice in choices]

    def _ending(self, result: Any, stem: str, ending: str) -> float:
        whole, start = (
            len(self._llm.get_tokenizer().encode(text, add_special_tokens=False)) for text in (stem + ending, stem)
        )
        places = zip(result.prompt_token_ids[start - whole :], result.prompt_logprobs[start - whole :], strict=True)
        return float(sum(chances[token].logprob for token, chances in places))

    def _chat(self, chats: list[Any], sampling: Any, continuing: bool) -> Any:
        try:
            return self._llm.chat(chats, sampling, use_tqdm=False, **(CONTINUING if continuing else {}))
        except ValueError as error:
            # Such as a prompt that is longer than the model reads. It is never cut.
            raise InputError(f"vLLM refused a prompt: {error}") from None
