"""Judge unlabelled responses, and combine the orders and votes into one result."""

from collections import Counter
from collections.abc import Iterable, Iterator
from string import ascii_uppercase
from typing import Any

from flexjudge.judge.parsing import reasoning_of
from flexjudge.judge.prompts import TEN, Scale
from flexjudge.judge.rulings import Ruling, rulings
from flexjudge.judge.tasks import Drawn, Task
from flexjudge.judge.verdicts import ONE_BY_ONE, Verdict
from flexjudge.models.session import Session
from flexjudge.params.judge import PromptParams
from flexjudge.records.base import Record
from flexjudge.records.items import Order, Question

FALLBACK = "fallback"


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
    of the best over the second. In a calibrated score, how far it is above the middle of a scale of 1 to 10."""
    engine: str | None = None
    """What ran the model: `transformers` or `vllm`, or `external` for one whose weights are not here."""
    confidence: float | None = None
    """The chance that the verdict is right, or would have been. None until the version is calibrated for the task."""
    abstained: bool = False
    """The verdict, or the score, is then None."""
    cause: str | None = None
    """Why it abstained."""
    judged_by: str = "judge"
    """`judge`, or `fallback` where a cascade handed the item over."""


class Comparison(Result):
    verdict: str | None
    """`a`, `b` or `tie`, by the most votes. An even split is a tie, and None says that no reply was readable, or
    that the judge abstained."""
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
    for ruling in _rulings(judge, Task(), pairs, votes):
        given, orders_agree = _given(ruling), ruling.verdict.orders_agree
        yield Comparison(**_shared(ruling), verdict=given.choice, scores=given.scores, orders_agree=orders_agree)


def score(judge: Session, items: Iterable[Question], votes: int = 1, scale: Scale = TEN) -> Iterator[Score]:
    for ruling in _rulings(judge, Task("score", scale), items, votes):
        shared, scores = _shared(ruling), _given(ruling).scores
        if ruling.calibration and ruling.has_verdict:
            shared["margin"] = ruling.margins_of_scores[0]
        yield Score(**shared, score=scores[0] if scores else None)


def rank(judge: Session, items: Iterable[Question], votes: int = 1) -> Iterator[Ranking]:
    for ruling in _rulings(judge, Task("ranking"), items, votes):
        verdict = ruling.verdict
        yield Ranking(
            **_shared(ruling),
            ranking=[index for place in verdict.places for index in place] or None,
            ties=[place for place in verdict.places if len(place) > 1],
            scores=verdict.scores,
            orders_agree=verdict.orders_agree,
        )


def _rulings(judge: Session, task: Task, items: Iterable[Question], votes: int) -> Iterator[Ruling]:
    def checked(item: Question) -> Question:
        judge.require(item.modalities(), f"Item {item.id}".strip())
        return item

    return rulings(judge, task, map(checked, items), [range(votes)], outlasting=True)


def _given(ruling: Ruling) -> Verdict:
    return Verdict() if ruling.abstention else ruling.verdict


def _shared(ruling: Ruling) -> dict[str, Any]:
    """The fields that every kind of result has."""
    drawn, verdict, judge = ruling.drawn, ruling.verdict, ruling.by
    example = drawn[verdict.agreeing[0] if verdict.agreeing else 0]
    return {
        "id": example.item.id,
        "reasoning": _reasoning(example, ruling.task, judge.settings.prompt),
        "shown": example.order,
        "unreadable": sum(not vote.is_readable for vote in ruling.votes),
        "replies": len(drawn),
        "cut_off": sum(judgment.cut_off for judgment in drawn),
        "failures": Counter(judgment.failure for judgment in drawn if judgment.failure and not judgment.cut_off),
        "vote_agreement": len(verdict.agreeing) / len(drawn),
        "margin": verdict.margin,
        "engine": judge.settings.judge.engine if judge.model.runs_here else "external",
        "confidence": ruling.confidence,
        "abstained": ruling.abstention is not None,
        "cause": ruling.abstention,
        "judged_by": FALLBACK if ruling.handed_over else "judge",
    }


def _reasoning(judgment: Drawn, task: Task, params: PromptParams) -> str:
    """A reply on one response alone does not know which that is, so its letter is put before it."""
    texts = [reasoning_of(text, params.verdicts) for text in judgment.texts]
    if task.form(params) in ONE_BY_ONE:
        texts = [f"Response {letter}: {text}" for letter, text in zip(ascii_uppercase, texts, strict=False)]
    return "\n".join(texts)
