"""The Python interface: `from flexjudge import Judge`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self, TypedDict, Unpack

from flexjudge.errors import InputError
from flexjudge.judge import judging
from flexjudge.judge.judging import Comparison, Ranking, Score
from flexjudge.judge.prompts import TEN
from flexjudge.judge.session import Session
from flexjudge.records.items import Candidates, Pair, Q, Single
from flexjudge.registry.models import load_judge
from flexjudge.sources.files import items_of

Files = str | Path | Sequence[str | Path]


class Context(TypedDict, total=False):
    """What the question is about."""

    image: Files
    video: Files
    audio: Files
    smiles: str


class PairContext(Context, total=False):
    """Also responses that are media themselves."""

    image_a: Files
    image_b: Files
    video_a: Files
    video_b: Files
    audio_a: Files
    audio_b: Files


class Judge:
    """Failures raise `flexjudge.errors.FlexjudgeError`. Nothing that is judged is stored."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @classmethod
    def load(cls, model: str | Path = "@champion", profile: str | None = None, overrides: Sequence[str] = ()) -> Self:
        """A version, `@champion`, a folder, a hub id or an endpoint URL. A checkpoint brings its own settings."""
        found, params = load_judge(str(model), profile, overrides)
        return cls(Session(found, params.settings, params.evaluate.batch_size))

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
        pair = _item(Pair, votes, question=question, response_a=response_a, response_b=response_b, **context)
        return next(judging.compare(self._session, [pair], votes))

    def score(
        self,
        question: str,
        response: str = "",
        *,
        scale: tuple[float, float] = TEN,
        votes: int = 1,
        **context: Unpack[Context],
    ) -> Score:
        return next(
            judging.score(
                self._session, [_item(Single, votes, question=question, response=response, **context)], votes, scale
            )
        )

    def rank(self, question: str, responses: Sequence[str], *, votes: int = 1, **context: Unpack[Context]) -> Ranking:
        """Score all the responses side by side, in the order given and in reverse."""
        return next(
            judging.rank(
                self._session, [_item(Candidates, votes, question=question, responses=responses, **context)], votes
            )
        )


def _item(kind: type[Q], votes: int, **fields: object) -> Q:
    if unknown := fields.keys() - kind.model_fields.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if votes < 1:
        raise InputError("votes must be at least 1.")
    return next(items_of([("The item", fields)], kind, Path()))
