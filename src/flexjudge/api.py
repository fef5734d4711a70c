"""The Python interface: `from flexjudge import Judge`."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, TypeVar, Unpack, overload

from flexjudge.errors import InputError
from flexjudge.judge.asks import AnyResult, Ask, AskKind, Outcome, ask_of, unknown_fields
from flexjudge.judge.judging import Comparison, Ranking, Score
from flexjudge.judge.local import LocalJudge
from flexjudge.judge.prompts import TEN
from flexjudge.judge.remote import VerdictClient
from flexjudge.models.api_keys import key_for
from flexjudge.models.engines import runnable
from flexjudge.params import references
from flexjudge.params.profile import ModelParams
from flexjudge.release.opening import load_judge
from flexjudge.store.workspace import Workspace

if TYPE_CHECKING:
    from PIL.Image import Image

    Medium = str | Path | bytes | Image
else:
    Medium = Any

Attachments = Medium | Sequence[Medium] | None
"""Each is a path, the bytes of a file, a data URL or a PIL image."""

R = TypeVar("R", bound=AnyResult)
Answer = Callable[[Sequence[Ask]], list[Outcome]]

# Media are held in memory while their items are judged, so a long list goes this many at a time.
_AT_ONCE = 256


class Context(TypedDict, total=False):
    """What the question is about, and what to judge by."""

    image: Attachments
    video: Attachments
    audio: Attachments
    context: str | Sequence[str] | None
    smiles: str | None
    rubric: str | None
    reference: str | None


class PairContext(Context, total=False):
    """Also responses that are media themselves."""

    image_a: Attachments
    image_b: Attachments
    video_a: Attachments
    video_b: Attachments
    audio_a: Attachments
    audio_b: Attachments


class Judge:
    """Threads may share one, and their calls are then batched.

    Failures raise `flexjudge.errors.FlexjudgeError`. Nothing that is judged is stored.
    """

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    @classmethod
    def load(cls, model: str | Path = "@champion", profile: str | None = None, overrides: Sequence[str] = ()) -> Self:
        """A version, `@champion`, a folder, a hub id, or the URL of a verdict server or another endpoint.

        A checkpoint and a verdict server bring their own settings. Given a profile, overrides, a `#NAME` or an
        `api-version`, a URL is called as a plain chat endpoint.
        """
        name = str(model)
        is_url = isinstance(ModelParams.named(name).reference, references.Endpoint)
        # A client leaves nothing in the folder that it is called from.
        workspace = replace(Workspace.from_environment(), read_only=is_url)
        is_bare_url = is_url and not (profile or overrides or "#" in name or "?" in name)
        return cls(_AtUrl(workspace, name) if is_bare_url else _in_this_process(workspace, name, profile, overrides))

    def compare(
        self,
        question: str,
        response_a: str = "",
        response_b: str = "",
        *,
        votes: int = 1,
        **context: Unpack[PairContext],
    ) -> Comparison:
        """Judge the pair `votes` times in each order."""
        pair = {"question": question, "response_a": response_a, "response_b": response_b}
        return self._one("compare", Comparison, {**context, **pair, "votes": votes})

    def score(
        self,
        question: str,
        response: str = "",
        *,
        scale: tuple[float, float] = TEN,
        votes: int = 1,
        **context: Unpack[Context],
    ) -> Score:
        """Rate one response. The score is the mean of the readable votes."""
        fields = {"question": question, "response": response, "scale": scale}
        return self._one("score", Score, {**context, **fields, "votes": votes})

    def rank(self, question: str, responses: Sequence[str], *, votes: int = 1, **context: Unpack[Context]) -> Ranking:
        """Order the responses, best first."""
        return self._one("rank", Ranking, {**context, "question": question, "responses": responses, "votes": votes})

    @overload
    def batch(
        self, items: Iterable[Mapping[str, Any]], *, return_errors: Literal[False] = False
    ) -> list[AnyResult]: ...
    @overload
    def batch(self, items: Iterable[Mapping[str, Any]], *, return_errors: Literal[True]) -> list[Outcome]: ...
    def batch(self, items: Iterable[Mapping[str, Any]], *, return_errors: bool = False) -> Sequence[Outcome]:
        """Judge many items together. Each holds the arguments of `compare`, `score` or `rank`, by name.

        With `return_errors`, a bad item's error takes the place of its result instead of being raised.
        """
        outcomes: list[Outcome] = []
        remaining = iter(items)
        while some := list(islice(remaining, _AT_ONCE)):
            asks = [_ask_or_error(fields) for fields in some]
            answers = iter(self._answer([ask for ask in asks if isinstance(ask, Ask)]))
            for ask in asks:
                outcome = next(answers) if isinstance(ask, Ask) else ask
                if isinstance(outcome, InputError) and not return_errors:
                    raise type(outcome)(f"items[{len(outcomes)}]: {outcome}")
                outcomes.append(outcome)
        return outcomes

    def _one(self, task: AskKind, kind: type[R], fields: Mapping[str, Any]) -> R:
        if unknown := unknown_fields(task, fields):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        (outcome,) = self._answer([ask_of(fields, task)])
        if isinstance(outcome, InputError):
            raise outcome
        assert isinstance(outcome, kind)
        return outcome


class _AtUrl:
    """Finds out on first use whether a URL is a verdict server, so that a judge can be made before its server is up."""

    def __init__(self, workspace: Workspace, url: str) -> None:
        self._workspace = workspace
        self._url, self._client = url, VerdictClient(url, key=key_for(workspace, url))
        self._answer: Answer | None = None
        self._lock = threading.Lock()

    def __call__(self, asks: Sequence[Ask]) -> list[Outcome]:
        with self._lock:
            if self._answer is None:
                gives_verdicts = self._client.is_verdict_server()
                self._answer = (
                    self._client.judge if gives_verdicts else _in_this_process(self._workspace, self._url, None, ())
                )
        return self._answer(asks)


def _in_this_process(workspace: Workspace, name: str, profile: str | None, overrides: Sequence[str]) -> Answer:
    model, params = load_judge(workspace, name, profile, overrides)
    return LocalJudge.loading_on_demand(model, runnable(model, params.settings), params.evaluate.batch_size).judge


def _ask_or_error(fields: Mapping[str, Any]) -> Ask | InputError:
    try:
        return ask_of(fields)
    except InputError as error:
        return error
