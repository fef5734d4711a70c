"""Ask a model in batches. It is loaded only for what the cache lacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, TypeVar

from flexjudge.errors import InputError
from flexjudge.judge import verdicts
from flexjudge.judge.backends import Backend, Model, Reply, Request, Scorer
from flexjudge.judge.cache import ReplyCache
from flexjudge.judge.prompts import Choice, Prompt, pair_prompt
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import digest_of
from flexjudge.records.files import file_digest
from flexjudge.records.items import MEDIA_KINDS, ORDERS, Item, Modality
from flexjudge.store.locations import open_store

T = TypeVar("T")


def protocol_of(settings: JudgeSettings) -> str:
    """The digest of everything but the weights and the items that decides a judgment."""
    wording = pair_prompt(Item(question="?", response_a="", response_b="", label="tie"), settings.prompt)
    return digest_of([settings, wording, verdicts.VERSION])


class Session:
    def __init__(self, model: Model, settings: JudgeSettings, batch_size: int) -> None:
        self.model, self.settings, self.protocol = model, settings, protocol_of(settings)
        self.made = 0
        """How many answers came from the model rather than the cache."""
        self._batch_size = batch_size
        self._cache = ReplyCache(open_store(), model.weights, self.protocol) if model.weights else None
        self._digest = lru_cache(maxsize=1024)(file_digest)

    def require(self, modalities: Iterable[Modality], what: str) -> None:
        """Refuse, before any work, media that the model cannot take."""
        for modality in modalities:
            if modality in MEDIA_KINDS and self.model.modalities is not None and modality not in self.model.modalities:
                raise InputError(f"{what} has {modality}, which {self.model.name} does not take.")

    def judge_pairs(self, items: Iterable[Item], samples: int = 1) -> Iterator[tuple[Request, Reply | None]]:
        """Judge every pair in both orders, `samples` times in each."""
        requests = (
            Request(item, order, sample, prompt)
            for item in items
            for order in ORDERS
            for prompt in [pair_prompt(item.shown(order), self.settings.prompt)]
            for sample in range(samples)
        )
        greedy = self.settings.judge.decoding.temperature == 0

        def key(request: Request) -> object:
            # Under greedy decoding the same weights give one reply to a prompt, whichever item or sample asks.
            draw = None if greedy and self._cache else (request.item.id, request.order, request.sample)
            return self._content(request.prompt), draw

        def make(batch: Sequence[Request]) -> list[Any]:
            return [reply and astuple(reply) for reply in self._backend.generate(batch)]

        for request, answer in self._answers(requests, key, make):
            yield request, Reply(*answer) if answer else None

    def log_probabilities(self, choices: Iterable[Choice]) -> Iterator[list[float]]:
        def make(batch: Sequence[Choice]) -> list[Any]:
            if not isinstance(backend := self._backend, Scorer):
                raise InputError(f"Probes need log-probabilities, which {self.model.name} does not give.")
            return backend.log_probabilities(batch)

        answers = self._answers(choices, lambda c: (self._content(c.prompt), c.stem, c.endings), make)
        return (answer for _, answer in answers)

    def unload(self) -> None:
        vars(self).pop("_backend", None)

    @cached_property
    def _backend(self) -> Backend:
        return self.model.open(self.settings)

    def _content(self, prompt: Prompt) -> object:
        return prompt.system, [p if isinstance(p, str) else (p.kind, self._digest(p.path)) for p in prompt.parts]

    def _answers(
        self, asks: Iterable[T], key: Callable[[T], object], make: Callable[[Sequence[T]], list[Any]]
    ) -> Iterator[tuple[T, Any]]:
        remaining = iter(asks)
        while batch := list(islice(remaining, self._batch_size)):
            keys = [digest_of(key(ask))[:32] for ask in batch]
            known = {name: self._cache.get(name) for name in keys} if self._cache else {}
            if missing := {name: ask for name, ask in zip(keys, batch, strict=True) if known.get(name) is None}:
                made = dict(zip(missing, make(list(missing.values())), strict=True))
                self.made += len(made)
                known |= made
                if self._cache:
                    self._cache.add(made)
            yield from zip(batch, (known[name] for name in keys), strict=True)
