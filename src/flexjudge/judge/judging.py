"""Judge unlabelled responses, and combine the orders and votes into one result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import fmean

from flexjudge.judge.prompts import TEN, Scale
from flexjudge.judge.session import Session
from flexjudge.judge.tasks import Task
from flexjudge.judge.verdicts import parse_pair, parse_scores, reasoning_of
from flexjudge.records.base import Record
from flexjudge.records.items import ORDERS, Order, Question


class Result(Record):
    id: str
    reasoning: str
    """Of one reply that agrees with the result, which names the responses in the order `shown`."""
    shown: Order
    unreadable: int
    """Of the replies. These are never guessed at."""
    replies: int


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


_Answers = list[tuple[Order, str]]


def compare(judge: Session, pairs: Iterable[Question], votes: int = 1) -> Iterator[Comparison]:
    for item, answers in _asked(judge, Task(), pairs, votes):
        read = [(order, text, verdict) for order, text in answers if (verdict := parse_pair(text))]
        choices = [(order, verdict.of_item(order)) for order, _, verdict in read]
        winner = _plurality(choice for _, choice in choices)
        scores = [_unswapped(verdict.scores, order) for order, _, verdict in read if verdict.scores]
        agreeing = [(order, text) for order, text, verdict in read if verdict.of_item(order) == winner]
        yield Comparison(
            **_shared(item, answers, len(read), agreeing),
            verdict=winner,
            scores=_means(scores),
            orders_agree=all(winner and _plurality(c for o, c in choices if o == order) == winner for order in ORDERS),
        )


def score(judge: Session, items: Iterable[Question], votes: int = 1, scale: Scale = TEN) -> Iterator[Score]:
    for item, answers in _asked(judge, Task("score", scale), items, votes):
        read = [(answer, found[0]) for answer in answers if (found := parse_scores(answer[1], 1, scale))]
        usual = Counter(value for _, value in read).most_common(1)
        agreeing = [answer for answer, value in read if value == usual[0][0]]
        yield Score(**_shared(item, answers, len(read), agreeing), score=fmean(v for _, v in read) if read else None)


def rank(judge: Session, items: Iterable[Question], votes: int = 1) -> Iterator[Ranking]:
    for item, answers in _asked(judge, Task("ranking"), items, votes):
        count = len(item.shown_responses())
        read = [
            (answer, _unswapped(found, answer[0])) for answer in answers if (found := parse_scores(answer[1], count))
        ]
        scores = _means([found for _, found in read])
        by_order = [_best_first(_means([found for answer, found in read if answer[0] == order])) for order in ORDERS]
        agreeing = [answer for answer, found in read if _best_first(found) == _best_first(scores)]
        yield Ranking(
            **_shared(item, answers, len(read), agreeing),
            ranking=_best_first(scores),
            scores=scores,
            orders_agree=by_order[0] is not None and by_order[0] == by_order[1],
        )


def _asked(judge: Session, task: Task, items: Iterable[Question], votes: int) -> Iterator[tuple[Question, _Answers]]:
    def checked(item: Question) -> Question:
        judge.require(item.modalities(), f"Item {item.id}".strip())
        return item

    replies = judge.ask(task.requests(map(checked, items), judge.settings.prompt, range(votes)))
    while group := list(islice(replies, votes * len(task.orders))):
        # A reply that was cut off keeps its words, in a reasoning that never closes.
        yield (
            group[0][0].item,
            [(r.order, (reply.text + "<think>" * reply.cut_off) if reply else "") for r, reply in group],
        )


def _shared(item: Question, answers: _Answers, readable: int, agreeing: _Answers) -> dict[str, object]:
    shown, text = (agreeing or answers)[0]
    return {
        "id": item.id,
        "reasoning": reasoning_of(text).removesuffix("<think>"),
        "shown": shown,
        "unreadable": len(answers) - readable,
        "replies": len(answers),
        "vote_agreement": len(agreeing) / len(answers),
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
