"""Ask a model: concurrently on vLLM or an endpoint, and else in batches. It is loaded at the first cache miss."""

import gc
import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, RLock
from typing import Any, TypeVar

from flexjudge.errors import InputError
from flexjudge.models.backend import (
    FILTERED,
    Backend,
    Choice,
    Closable,
    ConcurrentBackend,
    Model,
    Prompt,
    Reply,
    Request,
    Scorer,
)
from flexjudge.models.cache import ReplyCache, restored_reply, stored_reply
from flexjudge.models.ordered_map import ordered_map
from flexjudge.models.tally import Tally
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import digest_of
from flexjudge.records.files import file_digest
from flexjudge.records.items import MEDIA_KINDS, Media, Modality
from flexjudge.records.usage import Usage
from flexjudge.sources import molecules

_Asked = TypeVar("_Asked", Request, Choice)
Generate = Callable[[Sequence[Request]], Sequence[Reply | None]]
Write = Callable[[Sequence[Request], Generate], Sequence[Reply | None]]
"""Gets whole replies out of a back end, which may take it several rounds."""

# Requests are sorted by length within this many batches, so that a batch has little padding.
_WINDOW = 4


class Session:
    """Any thread may ask, and several at once. A model on transformers then answers one batch at a time."""

    def __init__(
        self,
        model: Model,
        settings: JudgeSettings,
        protocol: str,
        write: Write,
        batch_size: int,
        cache: ReplyCache | None,
    ) -> None:
        self.model, self.settings, self.protocol = model, settings, protocol
        self._write = write
        self.made = 0
        """How many answers came from the model rather than the cache."""
        self.cache = cache
        self.fallback: Session | None = None
        """Who gets the unsure items of a cascade. `ask` never goes there."""
        self.tally = Tally(model.name)
        self._batch_size = batch_size
        self._digest = lru_cache(maxsize=256)(file_digest)
        self._loaded: Backend | None = None
        self._turn = RLock()

    @property
    def usage(self) -> Usage | None:
        """Of all replies so far, cached ones included, where they came from an endpoint."""
        return self.tally.usage

    @property
    def protocol_as_sent(self) -> str:
        """Differs from `protocol` once an endpoint has rejected a decoding setting."""
        changes = self.usage and self.usage.changed_parameters
        return digest_of([self.protocol, changes]) if changes else self.protocol

    def require(self, modalities: Iterable[Modality], what: str) -> None:
        """Refuse, before any work, media that the model cannot take."""
        for modality in modalities:
            if modality in MEDIA_KINDS and self.model.modalities is not None and modality not in self.model.modalities:
                raise InputError(f"{what} has {modality}, which {self.model.name} does not take.")

    def ask(self, requests: Iterable[Request]) -> Generator[tuple[Request, Reply | None]]:
        """Replies come in the order of the requests."""
        with ExitStack() as stack:
            drawings = _folder_on_demand(stack)
            drawn = (self._with_drawing(request, drawings) for request in requests)
            for request, reply in stack.enter_context(closing(self._replies(drawn))):
                if reply:
                    self.tally.add(request, reply)
                yield request, reply

    def log_probabilities(self, choices: Iterable[Choice]) -> Iterator[list[float]]:
        def make(batch: Sequence[Choice]) -> list[Any]:
            if not isinstance(backend := self._backend(), Scorer):
                raise InputError(f"Probes need log-probabilities, which {self.model.name} does not give.")
            return backend.log_probabilities(batch)

        return (answer for _, answer in self._in_batches(choices, make))

    def unanswered(self, asks: Iterable[_Asked]) -> Iterator[_Asked]:
        """The distinct asks that the cache lacks. No model is loaded, and the store is only read."""
        if self.cache:
            self.cache.load(may_merge=False)
        seen: set[str] = set()
        with ExitStack() as stack:
            drawings = _folder_on_demand(stack)
            for ask in asks:
                key = self._key(self._with_drawing(ask, drawings) if isinstance(ask, Request) else ask)
                if key not in seen and not (self.cache and self.cache.get(key)):
                    seen.add(key)
                    yield ask

    def unload(self) -> None:
        """The next model needs the GPU's memory, which torch frees only when a model is collected."""
        if isinstance(self._loaded, Closable):
            self._loaded.close()
        if self.fallback:
            self.fallback.unload()
        if self._loaded is not None:
            self._loaded = None
            gc.collect()

    def _backend(self) -> Backend:
        with self._turn:
            if self._loaded is None:
                self._loaded = self.model.open(self.settings)
            return self._loaded

    def _replies(self, requests: Iterator[Request]) -> Generator[tuple[Request, Reply | None]]:
        for request in requests:
            if reply := self._cached(request):
                yield request, reply
                continue
            backend, rest = self._backend(), chain([request], requests)
            yield from (
                self._concurrently(backend, rest)
                if isinstance(backend, ConcurrentBackend)
                else self._batched(backend, rest)
            )
            return

    def _concurrently(self, backend: ConcurrentBackend, requests: Iterator[Request]) -> Iterator[tuple[Request, Reply]]:
        def work(request: Request, stop: Event) -> Reply:
            (reply,) = self._write([request], lambda one: [backend.reply(one[0], stop)])
            assert reply
            self.tally.require_same_model(reply)
            with self._turn:
                self.made += 1
            return reply

        def keep(made: list[tuple[Request, Reply]]) -> None:
            assert self.cache
            # Other failures may pass, or be mended at the server, and are then worth asking again.
            lasting = [(request, reply) for request, reply in made if reply.failure in (None, FILTERED)]
            self.cache.add({self._key(request): stored_reply(reply, request.item.id) for request, reply in lasting})

        # Only our own weights give one reply to several requests.
        key = self._key if self.model.runs_here else None
        return ordered_map(requests, work, backend.concurrency, self._cached, keep if self.cache else None, key)

    def _batched(self, backend: Backend, requests: Iterator[Request]) -> Iterator[tuple[Request, Reply | None]]:
        def make(batch: Sequence[Request]) -> list[Any]:
            replies = zip(batch, self._write(batch, backend.generate), strict=True)
            return [reply and stored_reply(reply, request.item.id) for request, reply in replies]

        for request, stored in self._in_batches(requests, make):
            yield request, restored_reply(stored)

    def _in_batches(
        self, asks: Iterable[_Asked], make: Callable[[Sequence[_Asked]], list[Any]]
    ) -> Iterator[tuple[_Asked, Any]]:
        """Each ask with its answer, in the form in which the cache holds it."""
        remaining = iter(asks)
        while window := list(islice(remaining, _WINDOW * self._batch_size)):
            keys = [self._key(ask) for ask in window]
            known = {name: self.cache.get(name) for name in keys} if self.cache else {}
            missing = {name: ask for name, ask in zip(keys, window, strict=True) if known.get(name) is None}
            names = sorted(missing, key=lambda name: _size(missing[name].prompt))
            for start in range(0, len(names), self._batch_size):
                batch = names[start : start + self._batch_size]
                with self._turn:
                    made = dict(zip(batch, make([missing[name] for name in batch]), strict=True))
                    self.made += sum(answer is not None for answer in made.values())
                known |= made
                if self.cache:
                    self.cache.add(made)
            yield from zip(window, (known[name] for name in keys), strict=True)

    def _cached(self, request: Request) -> Reply | None:
        return restored_reply(self.cache.get(self._key(request))) if self.cache else None

    def _key(self, ask: Request | Choice) -> str:
        content = self._content(ask.prompt)
        if isinstance(ask, Choice):
            return _short_digest((content, ask.stem, ask.endings))
        # Under greedy decoding the same weights give one reply to a prompt, whichever item or sample asks.
        repeats = self.settings.judge.decoding.temperature == 0 and self.model.runs_here
        draw = None if repeats else (ask.item.id, ask.order, ask.sample)
        # A score that is worked out depends on the scale, which its prompt need not name.
        scale = [tuple(map(float, ask.scale))] if self.settings.works_scores_out else []
        return _short_digest((content, draw, *scale))

    def _content(self, prompt: Prompt) -> object:
        return prompt.system, [p if isinstance(p, str) else (p.kind, self._digest(p.path)) for p in prompt.parts]

    def _with_drawing(self, request: Request, folder: Callable[[], Path]) -> Request:
        wanted = self.settings.judge.media.draw_molecules
        if wanted is None:
            wanted = "image" in (self.model.modalities or ())
        if not (wanted and request.item.smiles):
            return request
        path = folder() / hashlib.sha256(request.item.smiles.encode()).hexdigest()
        if not path.exists():
            path.write_bytes(molecules.drawing(request.item.smiles))
        return replace(request, prompt=replace(request.prompt, parts=(Media("image", path), *request.prompt.parts)))


def _folder_on_demand(stack: ExitStack) -> Callable[[], Path]:
    """Drawings of molecules last only as long as the call that needs them, since what users judge is not stored."""
    return cache(lambda: Path(stack.enter_context(TemporaryDirectory())))


def _short_digest(value: object) -> str:
    return digest_of(value)[:32]


def _size(prompt: Prompt) -> tuple[list[str], int]:
    """Sorts by length, but keeps the prompts about one medium together."""
    return sorted(str(media.path) for media in prompt.media), sum(len(p) for p in prompt.parts if isinstance(p, str))
