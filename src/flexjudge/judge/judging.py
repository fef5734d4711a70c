"""Judge unlabelled responses, and combine the orders and votes into one result."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from string import ascii_uppercase
from typing import Any

from flexjudge.judge.parsing import reasoning_of
from flexjudge.judge.prompts import TEN, Scale
from flexjudge.judge.tasks import Drawn, Task
from flexjudge.judge.verdicts import ONE_BY_ONE, Verdict, Vote, combine, read_vote
from flexjudge.models.session import Session
from flexjudge.params.judge import PromptParams
from flexjudge.records.base import Record
from flexjudge.records.items import Order, Question


class Result(Record):
    id: str
    reasoning: str
    """Of one reply that agrees with the result, which names the responses in the order `shown`."""
    shown: Order
    unreadable: int
    """Of the replies. These are never guessed at."""
    replies: int
    cut_off: int = 0
    """How many of the unreadable replies ran into `judge.decoding.max_new_tokens`."""
    failures: dict[str, int] = {}
    """How many of them the model never gave, by cause, such as `filtered`."""
    margin: float | None = None
    """In a pair, the mean of a's score minus b's, or of +1 and -1 where the judge only chooses. In a ranking, the lead
    of the best over the second."""
    engine: str | None = None
    """What ran the model: `transformers` or `vllm`, or `external` for one whose weights are not here."""


class Comparison(Result):
    verdict: str | None
    """`a`, `b` or `tie`, by the most votes. An even split is a tie, and None says that no reply was readable."""
    scores: tuple[float, float] | None
    vote_agreement: float
    """The share of all replies that gave the verdict."""
    orders_agree: bool
    """Whether each order, taken alone, gives the verdict."""


class Score(Result):
    score: float | None
    """The mean over the votes."""
    vote_agreement: float


class Ranking(Result):
    ranking: list[int] | None
    """The responses' indices, best first."""
    ties: list[list[int]] = []
    """Each group of responses that the judge could not tell apart. Their order in `ranking` means nothing."""
    scores: list[float] | None
    vote_agreement: float
    orders_agree: bool
    """Whether each order, taken alone, gives the same ranking. Never where all responses tie."""


def compare(judge: Session, pairs: Iterable[Question], votes: int = 1) -> Iterator[Comparison]:
    for verdict, shared in _verdicts(judge, Task(), pairs, votes):
        yield Comparison(**shared, verdict=verdict.choice, scores=verdict.scores, orders_agree=verdict.orders_agree)


def score(judge: Session, items: Iterable[Question], votes: int = 1, scale: Scale = TEN) -> Iterator[Score]:
    for verdict, shared in _verdicts(judge, Task("score", scale), items, votes):
        yield Score(**shared, score=verdict.scores[0] if verdict.scores else None)


def rank(judge: Session, items: Iterable[Question], votes: int = 1) -> Iterator[Ranking]:
    for verdict, shared in _verdicts(judge, Task("ranking"), items, votes):
        yield Ranking(
            **shared,
            ranking=[index for place in verdict.places for index in place] or None,
            ties=[place for place in verdict.places if len(place) > 1],
            scores=verdict.scores,
            orders_agree=verdict.orders_agree,
        )


def _verdicts(
    judge: Session, task: Task, items: Iterable[Question], votes: int
) -> Iterator[tuple[Verdict, dict[str, Any]]]:
    """Each item's verdict, with the fields that every kind of result has."""

    def checked(item: Question) -> Question:
        judge.require(item.modalities(), f"Item {item.id}".strip())
        return item

    params = judge.settings.prompt
    judgments = task.drawn(judge.ask(task.requests(map(checked, items), params, range(votes))), params)
    while drawn := list(islice(judgments, votes * task.judgments_per_serving(params))):
        cast = [_vote(judgment, task, params) for judgment in drawn]
        verdict = combine(cast)
        example = drawn[verdict.agreeing[0] if verdict.agreeing else 0]
        shared = {
            "id": example.item.id,
            "reasoning": _reasoning(example, task, params),
            "shown": example.order,
            "unreadable": sum(not vote.is_readable for vote in cast),
            "replies": len(drawn),
            "cut_off": sum(judgment.cut_off for judgment in drawn),
            "failures": Counter(judgment.failure for judgment in drawn if judgment.failure and not judgment.cut_off),
            "vote_agreement": len(verdict.agreeing) / len(drawn),
            "margin": verdict.margin,
            "engine": judge.settings.judge.engine if judge.model.runs_here else "external",
        }
        yield verdict, shared


def _reasoning(judgment: Drawn, task: Task, params: PromptParams) -> str:
    """A reply on one response alone does not know which that is, so its letter is put before it."""
    texts = [reasoning_of(text, params.verdicts) for text in judgment.texts]
    if task.form(params) in ONE_BY_ONE:
        texts = [f"Response {letter}: {text}" for letter, text in zip(ascii_uppercase, texts, strict=False)]
    return "\n".join(texts)


def _vote(judgment: Drawn, task: Task, params: PromptParams) -> Vote:
    """A reply that was cut off gives none, whatever it ends with."""
    if judgment.cut_off or judgment.failure:
        return Vote(judgment.order)
    responses = len(judgment.item.shown_responses())
    return read_vote(task.form(params), judgment.texts, judgment.order, responses, task.scale, params.verdicts)
