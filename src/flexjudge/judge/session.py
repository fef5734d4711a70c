"""Ask a model in batches. It is loaded only for what the cache lacks."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, TypeVar

from flexjudge.errors import InputError
from flexjudge.judge import molecules, verdicts
from flexjudge.judge.backends import Backend, Model, Reply, Request, Scorer
from flexjudge.judge.cache import ReplyCache
from flexjudge.judge.prompts import Choice, Prompt, judge_prompt
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import digest_of
from flexjudge.records.files import file_digest
from flexjudge.records.items import MEDIA_KINDS, Media, Modality, Question, Response
from flexjudge.store.locations import media_file, open_store

Ask = TypeVar("Ask", Request, Choice)

# Requests are sorted by length within this many batches, so that a batch has little padding.
_WINDOW = 4


def protocol_of(settings: JudgeSettings) -> str:
    """The digest of everything but the weights and the items that decides a judgment."""
    forms = [(1, False), (2, False), (2, True), (3, False)]
    wording = [
        judge_prompt(Question(question="?"), [Response("!")] * n, settings.prompt, four_way=four) for n, four in forms
    ]
    return digest_of([settings, wording, verdicts.VERSION])


class Session:
    def __init__(
        self, model: Model, settings: JudgeSettings, batch_size: int = 32, cache_as: str | None = None
    ) -> None:
        """Replies are cached only under `cache_as`, which is the weights' digest wherever there is one."""
        self.model, self.settings, self.protocol = model, settings, protocol_of(settings)
        self.made = 0
        """How many answers came from the model rather than the cache."""
        self.cache = ReplyCache(open_store(), cache_as, self.protocol) if cache_as else None
        self._batch_size = batch_size
        self._digest = lru_cache(maxsize=256)(file_digest)

    def require(self, modalities: Iterable[Modality], what: str) -> None:
        """Refuse, before any work, media that the model cannot take."""
        for modality in modalities:
            if modality in MEDIA_KINDS and self.model.modalities is not None and modality not in self.model.modalities:
                raise InputError(f"{what} has {modality}, which {self.model.name} does not take.")

    def ask(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply | None]]:
        """Replies come in the order of the requests."""
        # Under greedy decoding the same weights give one reply to a prompt, whichever item or sample asks.
        repeats = self.settings.judge.decoding.temperature == 0 and self.model.weights

        def key(request: Request) -> object:
            return self._content(request.prompt), None if repeats else (request.item.id, request.order, request.sample)

        for request, answer in self._answers(map(self._drawn, requests), key, self._generate):
            yield request, Reply(*answer) if answer else None

    def log_probabilities(self, choices: Iterable[Choice]) -> Iterator[list[float]]:
        def make(batch: Sequence[Choice]) -> list[Any]:
            if not isinstance(backend := self._backend, Scorer):
                raise InputError(f"Probes need log-probabilities, which {self.model.name} does not give.")
            return backend.log_probabilities(batch)

        answers = self._answers(choices, lambda c: (self._content(c.prompt), c.stem, c.endings), make)
        return (answer for _, answer in answers)

    def unload(self) -> None:
        """The next model needs the GPU's memory, which an engine frees only when it is collected."""
        if vars(self).pop("_backend", None) is not None:
            gc.collect()

    @cached_property
    def _backend(self) -> Backend:
        return self.model.open(self.settings)

    def _drawn(self, request: Request) -> Request:
        wanted = self.settings.judge.media.draw_molecules
        if not request.item.smiles or not ("image" in (self.model.modalities or ()) if wanted is None else wanted):
            return request
        picture = Media("image", media_file(molecules.drawing(request.item.smiles)))
        return replace(request, prompt=replace(request.prompt, parts=(picture, *request.prompt.parts)))

    def _generate(self, requests: Sequence[Request]) -> list[Any]:
        decoding = self.settings.judge.decoding
        replies = self._continue(requests, [decoding.start] * len(requests))
        # Budget forcing: take the verdict away, and have the judge think on.
        for _ in range(decoding.waits):
            replies = self._continue(requests, [verdicts.reopened(reply.text if reply else "") for reply in replies])
        if self.settings.prompt.verdict_first:
            replies = [reply and replace(reply, text=verdicts.verdict_last(reply.text)) for reply in replies]
        return [reply and astuple(reply) for reply in replies]

    def _continue(self, requests: Sequence[Request], starts: Sequence[str]) -> Sequence[Reply | None]:
        started = [replace(r, prompt=replace(r.prompt, start=start)) for r, start in zip(requests, starts, strict=True)]
        return self._backend.generate(started)

    def _content(self, prompt: Prompt) -> object:
        return prompt.system, [p if isinstance(p, str) else (p.kind, self._digest(p.path)) for p in prompt.parts]

    def _answers(
        self, asks: Iterable[Ask], key: Callable[[Ask], object], make: Callable[[Sequence[Ask]], list[Any]]
    ) -> Iterator[tuple[Ask, Any]]:
        remaining = iter(asks)
        while window := list(islice(remaining, _WINDOW * self._batch_size)):
            keys = [digest_of(key(ask))[:32] for ask in window]
            known = {name: self.cache.get(name) for name in keys} if self.cache else {}
            missing = {name: ask for name, ask in zip(keys, window, strict=True) if known.get(name) is None}
            names = sorted(missing, key=lambda name: _size(missing[name].prompt))
            for start in range(0, len(names), self._batch_size):
                batch = names[start : start + self._batch_size]
                made = dict(zip(batch, make([missing[name] for name in batch]), strict=True))
                self.made += len(made)
                known |= made
                if self.cache:
                    self.cache.add(made)
            yield from zip(window, (known[name] for name in keys), strict=True)


def _size(prompt: Prompt) -> tuple[list[str], int]:
    """Sorts by length, but keeps the prompts about one medium together."""
    return sorted(str(media.path) for media in prompt.media), sum(len(p) for p in prompt.parts if isinstance(p, str))
