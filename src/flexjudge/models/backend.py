"""The interface that every teacher and judge stands behind."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Protocol, runtime_checkable

from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
from flexjudge.params.references import ModelReference
from flexjudge.records.base import digest_of
from flexjudge.records.items import Media, Modality, Order, Question
from flexjudge.records.usage import Usage

# Some of the causes for which a request gets no reply.
FILTERED = "filtered"
FAILED = "failed on the server"
TIMED_OUT = "timed out"

ALTERNATIVES = 20
"""How many tokens' probabilities are kept at each step, under `judge.scores: expected`. Endpoints give no more."""

INT8_FORMAT = 2
"""Raise it whenever int8's arithmetic changes. Converted models and cached replies are both kept under it."""

VLLM_FORMAT = 2
"""Raise it whenever a reply is read from vLLM otherwise. Cached replies are kept under it."""


@dataclass(frozen=True)
class Prompt:
    parts: tuple[str | Media, ...]
    system: str | None = None
    start: str = ""
    """Words put in the model's mouth, which it then continues."""
    answers: int = 0
    """How many answer tags complete a reply, so that an engine can stop there. 0 leaves that to the model."""

    @property
    def media(self) -> list[Media]:
        return [part for part in self.parts if isinstance(part, Media)]

    def messages(self, render: Callable[[Media], dict[str, Any]]) -> list[dict[str, Any]]:
        """Chat messages up to the reply, with each medium in the form that `render` gives it."""
        content: Any = [
            {"type": "text", "text": part} if isinstance(part, str) else render(part) for part in self.parts
        ]
        user = {"role": "user", "content": content if self.media else self.parts[0]}
        return [{"role": "system", "content": self.system}, user] if self.system else [user]


@dataclass(frozen=True)
class Choice:
    """A prompt whose reply starts with `stem` and goes on with one of `endings`."""

    prompt: Prompt
    stem: str
    endings: tuple[str, ...]
    item: str = ""
    """The id of its probe, for messages."""


@dataclass(frozen=True)
class Request:
    """One judgment to make. Models see only `prompt`; the rest tells recorded and rule-based replies apart."""

    item: Question
    order: Order
    sample: int
    prompt: Prompt
    scale: tuple[float, float] = (1, 10)
    """Of the scores that are asked for."""
    wants_reasoning: bool = True
    """Whether reasoning that a server gives apart belongs in the reply. It does in a judgment, and not in an answer."""
    is_complete: Callable[[str], bool] = field(default=lambda _: False, compare=False)
    """Whether a reply that has just closed a tag is whole, so that an engine can stop there."""

    @property
    def seed(self) -> int:
        return int(digest_of([self.item.id, self.order, self.sample])[:7], 16)


@dataclass(frozen=True)
class Token:
    text: str
    chances: tuple[tuple[str, float], ...]
    """The likeliest tokens in its place, each with its probability before any temperature."""


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool = False
    failure: str | None = None
    """Why the model gave no reply to this one request, such as `filtered`. The text is then empty."""
    usage: Usage | None = field(default=None, compare=False)
    """From an endpoint."""
    tokens: tuple[Token, ...] | None = field(default=None, compare=False)
    """What the model wrote after the prompt's `start`, under `judge.scores: expected`. They are never stored."""


class Backend(Protocol):
    def generate(self, requests: Sequence[Request]) -> Sequence[Reply | None]:
        """One reply for each request, or None where a recording has none. A reply includes its prompt's `start`."""


@runtime_checkable
class ConcurrentBackend(Protocol):
    """A back end that takes requests one by one, from several threads at once."""

    concurrency: int

    def reply(self, request: Request, stop: Event) -> Reply:
        """Gives up on what is not yet paid for, once `stop` is set."""


@runtime_checkable
class Closable(Protocol):
    """A back end with processes of its own."""

    def close(self) -> None:
        """Returns once they have ended."""


@runtime_checkable
class Scorer(Protocol):
    """A back end that can also answer probes."""

    def log_probabilities(self, choices: Sequence[Choice]) -> list[list[float]]:
        """The log-probability of each ending of each choice."""


@dataclass(frozen=True)
class Model:
    """A teacher or judge that is not loaded yet, and need not be when its replies are cached."""

    name: str
    open: Callable[[JudgeSettings], Backend]
    weights: str | None = None
    """The digest of its files. Replies that cannot be tied to weights are not cached."""
    revision: str | None = None
    modalities: frozenset[Modality] | None = None
    """None where only the model's server knows."""
    settings: JudgeSettings | None = None
    """Those stored with a checkpoint that flexjudge trained."""
    reference: ModelReference | None = None
    """What the user named, where they named it."""
    tensors: Callable[[], str] | None = None
    """Gives the digest of its tensors alone, which takes reading them all."""
    files: Mapping[str, str] | None = field(default=None, compare=False)
    """The digest of each file, where it is a sealed checkpoint."""
    fallback: "Model | None" = None
    """Where its settings make it a cascade."""

    def weights_under(self, settings: JudgeSettings) -> str | None:
        """The digest that it would have, if it were sealed with these settings."""
        if self.files is None or settings == self.settings:
            return self.weights
        return digest_of({**self.files, JUDGE_FILE: hashlib.sha256(settings.encode()).hexdigest()})

    @property
    def runs_here(self) -> bool:
        """Whether we have its weights. A hosted version has a digest in their place."""
        return self.weights is not None and self.modalities is not None
