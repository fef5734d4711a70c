"""Judge unlabelled responses, and combine the orders and votes into one result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from math import comb
from statistics import fmean, mode
from typing import Any

from flexjudge.judge.matches import match_scores
from flexjudge.judge.parsing import PairAnswer, parse_pair, parse_scores, reasoning_of
from flexjudge.judge.prompts import TEN, Scale
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Reply
from flexjudge.models.session import Session
from flexjudge.records.base import Record
from flexjudge.records.items import ORDERS, Order, Question, Spelling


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
    scores: list[float] | None
    vote_agreement: float
    orders_agree: bool


@dataclass(frozen=True)
class _Vote:
    """One judgment in one order. It has one reply, or for a ranking by pairs one on every two responses."""

    order: Order
    replies: list[Reply]
    spelling: Spelling

    @property
    def texts(self) -> list[str]:
        """What a verdict is read from. A reply that was cut off gives none, whatever it ends with."""
        return ["" if reply.cut_off else reply.text for reply in self.replies]

    @property
    def cut_off(self) -> bool:
        return any(reply.cut_off for reply in self.replies)

    @property
    def failure(self) -> str | None:
        return next((reply.failure for reply in self.replies if reply.failure), None)

    def verdict(self) -> PairAnswer | None:
        return parse_pair(self.texts[0], self.spelling)

    def scores(self, count: int, scale: Scale = TEN) -> list[float] | None:
        return parse_scores(self.texts[0], count, scale, self.spelling)

    def reasoning(self) -> str:
        return "\n".join(reasoning_of(reply.text, self.spelling) for reply in self.replies)


def compare(judge: Session, pairs: Iterable[Question], votes: int = 1) -> Iterator[Comparison]:
    for item, cast in _asked(judge, Task(), pairs, votes):
        read = [(vote, verdict) for vote in cast if (verdict := vote.verdict())]
        choices = [(vote, verdict.of_item(vote.order)) for vote, verdict in read]
        winner = _plurality(choice for _, choice in choices)
        by_order = [_plurality(choice for vote, choice in choices if vote.order == order) for order in ORDERS]
        agreeing = [vote for vote, choice in choices if choice == winner]
        yield Comparison(
            **_shared(item, cast, len(read), agreeing),
            verdict=winner,
            scores=_means([_unswapped(verdict.scores, vote.order) for vote, verdict in read if verdict.scores]),
            orders_agree=winner is not None and by_order == [winner, winner],
        )


def score(judge: Session, items: Iterable[Question], votes: int = 1, scale: Scale = TEN) -> Iterator[Score]:
    for item, cast in _asked(judge, Task("score", scale), items, votes):
        read = [(vote, found[0]) for vote in cast if (found := vote.scores(1, scale))]
        values = [value for _, value in read]
        usual = mode(values) if values else None
        agreeing = [vote for vote, value in read if value == usual]
        yield Score(**_shared(item, cast, len(read), agreeing), score=fmean(values) if values else None)


def rank(judge: Session, items: Iterable[Question], votes: int = 1) -> Iterator[Ranking]:
    task = Task("ranking")

    def scores_in(vote: _Vote, count: int) -> list[float] | None:
        if task.by_matches(judge.settings.prompt):
            return match_scores(vote.texts, count, vote.spelling)
        return vote.scores(count)

    for item, cast in _asked(judge, task, items, votes):
        count = len(item.shown_responses())
        read = [(vote, _unswapped(found, vote.order)) for vote in cast if (found := scores_in(vote, count))]
        scores = _means([found for _, found in read])
        ranking = _best_first(scores)
        by_order = [_best_first(_means([found for vote, found in read if vote.order == order])) for order in ORDERS]
        agreeing = [vote for vote, found in read if _best_first(found) == ranking]
        yield Ranking(
            **_shared(item, cast, len(read), agreeing),
            ranking=ranking,
            scores=scores,
            orders_agree=by_order[0] is not None and by_order[0] == by_order[1],
        )


def _asked(judge: Session, task: Task, items: Iterable[Question], votes: int) -> Iterator[tuple[Question, list[_Vote]]]:
    def checked(item: Question) -> Question:
        judge.require(item.modalities(), f"Item {item.id}".strip())
        return item

    params = judge.settings.prompt
    answers = judge.ask(task.requests(map(checked, items), params, range(votes)))
    for request, reply in answers:
        each = comb(len(request.item.shown_responses()), 2) if task.by_matches(params) else 1
        replies = chain([reply], (later for _, later in answers))
        cast = [
            _Vote(order, [found or Reply("") for found in islice(replies, each)], params.verdicts)
            for order in task.orders
            for _ in range(votes)
        ]
        yield request.item, cast


def _shared(item: Question, cast: list[_Vote], readable: int, agreeing: list[_Vote]) -> dict[str, Any]:
    """The fields that every kind of result has."""
    example = (agreeing or cast)[0]
    cut_off = [vote for vote in cast if vote.cut_off]
    failures = [vote.failure for vote in cast if not vote.cut_off]
    return {
        "id": item.id,
        "reasoning": example.reasoning(),
        "shown": example.order,
        "unreadable": len(cast) - readable,
        "replies": len(cast),
        "cut_off": len(cut_off),
        "failures": Counter(failure for failure in failures if failure),
        "vote_agreement": len(agreeing) / len(cast),
    }


def _plurality(choices: Iterable[str]) -> str | None:
    top = Counter(choices).most_common(2)
    return None if not top else "tie" if len(top) == 2 and top[0][1] == top[1][1] else top[0][0]


def _unswapped(scores: Sequence[float], order: Order) -> Sequence[float]:
    return scores if order == "ab" else scores[::-1]


def _means(rows: Sequence[Sequence[float]]) -> list[float] | None:
    return [fmean(column) for column in zip(*rows, strict=True)] or None


def _best_first(scores: Sequence[float] | None) -> list[int] | None:
    return sorted(range(len(scores)), key=lambda index: -scores[index]) if scores else None
