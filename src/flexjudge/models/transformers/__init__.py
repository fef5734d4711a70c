"""A model run in this process by transformers.

`LocalBackend` turns requests into chats, and hands them to one of two engines. `plain` calls transformers' `generate`,
and works for any architecture. `prefix_engine` computes what requests have in common only once: it encodes each image
and clip (`images`), reads the prompts as one tree (`prefixes`), and writes the replies together (`branches`).
It keeps the part of a prompt that holds a picture for later batches (`openings`).
Under `judge.precision: int8`, it runs them on the kernels in `int8`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from flexjudge.errors import InputError
from flexjudge.models import pretrained
from flexjudge.models.backend import ALTERNATIVES, Choice, Reply, Request, Token
from flexjudge.models.hardware import gpu_memory_advice
from flexjudge.models.templating import ChatTemplate
from flexjudge.models.transformers.conversions import TensorDigests
from flexjudge.models.transformers.plain import PlainEngine
from flexjudge.models.transformers.prefix_engine import SharingEngine
from flexjudge.models.transformers.tokens import end_tokens
from flexjudge.params.judge import JudgeSettings

_SMALLER_BATCHES = "Lower evaluate.batch_size, or distill.batch_size for a teacher."


class LocalBackend:
    @gpu_memory_advice("The model does not fit beside what else is on it.")
    def __init__(self, folder: Path, settings: JudgeSettings, share: bool = True) -> None:
        """Without `share`, every prompt goes through transformers' own `generate`."""
        is_int8 = settings.judge.precision == "int8"
        digests = TensorDigests(folder if is_int8 else None)
        model, processor = pretrained.load(folder, settings.judge.media, full_precision=is_int8)
        shares = share and SharingEngine.supports(model)
        if is_int8 and not shares:
            raise InputError(
                f"`judge.precision: int8` works for SmolVLM and Llama, and {folder} is a {model.config.model_type}. "
                "Set it to float."
            )
        model = model.to("cuda" if torch.cuda.is_available() and not is_int8 else "cpu").eval()
        _widen_head(model)
        self._template = ChatTemplate(processor)
        self._tokenizer = pretrained.tokenizer_of(processor)
        self._ends = end_tokens(model, self._tokenizer)
        self._keeps_chances = settings.judge.scores == "expected"
        self._text = cache(self._tokenizer.decode)
        parts = model, processor, settings.judge
        self._engine = SharingEngine(*parts, digests) if shares else PlainEngine(*parts)

    @gpu_memory_advice(_SMALLER_BATCHES)
    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        chats = [self._template.chat(request.item.id, request.prompt) for request in requests]

        def ended(row: int, tokens: list[int]) -> bool:
            return self._has_ended(requests[row], tokens)

        likeliest: list[list[dict[int, float]]] = [[] for _ in requests]

        def watch(row: int, logits: Any) -> None:
            chances, tokens = logits.float().softmax(-1).topk(ALTERNATIVES)
            likeliest[row].append(dict(zip(tokens.tolist(), chances.tolist(), strict=True)))

        seeds = [request.seed for request in requests]
        with torch.inference_mode():
            written = self._engine.generate(chats, seeds, ended, watch if self._keeps_chances else None)
        return [self._reply(*row) for row in zip(requests, written, likeliest, strict=True)]

    @gpu_memory_advice(_SMALLER_BATCHES)
    def log_probabilities(self, choices: Sequence[Choice]) -> list[list[float]]:
        chats, lengths = [], []
        for choice in choices:
            stem = self._template.stem(choice)
            for ending in self._template.endings(choice):
                chats.append(replace(stem, text=stem.text + ending))
                lengths.append(self._count(choice.stem + ending) - self._count(choice.stem))
        with torch.inference_mode():
            totals = iter(self._engine.ending_log_probabilities(chats, lengths))
        return [[next(totals) for _ in choice.endings] for choice in choices]

    def _has_ended(self, request: Request, tokens: list[int]) -> bool:
        """At the model's own end token, or as soon as the verdict is whole."""
        if tokens[-1] in self._ends:
            return True
        closes_tag = ">" in self._tokenizer.decode(tokens[-1:])
        return closes_tag and request.is_complete(request.prompt.start + self._tokenizer.decode(tokens))

    def _reply(self, request: Request, tokens: list[int], likeliest: list[dict[int, float]]) -> Reply:
        text = self._tokenizer.decode([token for token in tokens if token not in self._ends])
        kept = tuple(map(self._token, tokens, likeliest)) if self._keeps_chances else None
        return Reply((request.prompt.start + text).strip(), cut_off=not self._has_ended(request, tokens), tokens=kept)

    def _token(self, chosen: int, likeliest: dict[int, float]) -> Token:
        return Token(self._text(chosen), tuple((self._text(token), chance) for token, chance in likeliest.items()))

    def _count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))


def _widen_head(model: Any) -> None:
    """Compute logits in fp32. In bf16, those near 20 move in steps of 0.125, and close options would tie."""
    head = model.get_output_embeddings()
    # New parameters, so that input embeddings which are tied to the head keep their own precision.
    for name, tensor in list(head.named_parameters()):
        setattr(head, name, torch.nn.Parameter(tensor.float(), requires_grad=False))
    head.register_forward_pre_hook(lambda _, given: given[0].float())
