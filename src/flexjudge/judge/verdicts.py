"""From replies to the verdict that a caller gets. The server, `Judge`, the metrics and the gate all come through here.

`read_vote` reads one judgment, and `combine` reduces an item's votes to its verdict. Both are pure.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from statistics import fmean, mode
from typing import Literal

from flexjudge.judge.parsing import parse_pair, parse_scores
from flexjudge.records.items import ORDERS, Order, Spelling, winner

Form = Literal["pair", "pointwise", "score", "ranking", "matches", "singles"]
"""How one judgment is made up. `pointwise` has a reply on each response of a pair, `singles` one on each response of a
ranking, and `matches` one on every two."""
ONE_BY_ONE: tuple[Form, ...] = ("pointwise", "singles")
"""The forms that show nothing side by side, and so have no order."""

_POINTS = {"a": (1.0, 0.0), "b": (0.0, 1.0)}
_TIE_POINTS = (0.5, 0.5)
# Means of the same scores in another order can differ in their last bit.
_DIGITS = 9


@dataclass(frozen=True)
class Vote:
    """What one judgment says, in the item's own order. An unreadable one has neither a choice nor scores."""

    order: Order | None = "ab"
    """None where each response was scored alone, which holds for both orders."""
    choice: str | None = None
    """Of a pair."""
    scores: tuple[float, ...] | None = None
    """One for each response."""

    @property
    def is_readable(self) -> bool:
        return self.choice is not None or self.scores is not None


@dataclass(frozen=True)
class Verdict:
    """What an item's votes come to. It is empty where none was readable."""

    choice: str | None = None
    """Of a pair, by the most votes. An even split is a tie."""
    scores: tuple[float, ...] | None = None
    """Each response's mean."""
    margin: float | None = None
    """How far a leads b in a pair, or the best leads the second in a ranking."""
    orders_agree: bool = False
    agreeing: tuple[int, ...] = ()
    """The positions of the votes that say the same."""

    @property
    def places(self) -> list[list[int]]:
        return _places(self.scores)


def read_vote(
    form: Form,
    replies: Sequence[str],
    order: Order = "ab",
    responses: int = 2,
    scale: tuple[float, float] | None = None,
    spelling: Spelling = "tags",
) -> Vote:
    match form:
        case "pair":
            answer = parse_pair(replies[0], spelling)
            return Vote(order, answer.of_item(order), _unswapped(answer.scores, order)) if answer else Vote(order)
        case "pointwise":
            both = _single_scores(replies, 2, scale, spelling)
            return Vote(None, winner(*both) if both else None, both)
        case "singles":
            return Vote(None, scores=_single_scores(replies, responses, scale, spelling))
        case "score":
            return Vote(order, scores=_unswapped(parse_scores(replies[0], 1, scale, spelling), order))
        case "ranking":
            return Vote(order, scores=_unswapped(parse_scores(replies[0], responses, scale, spelling), order))
        case "matches":
            return Vote(order, scores=_unswapped(_match_scores(replies, responses, spelling), order))


def combine(votes: Sequence[Vote]) -> Verdict:
    """The one reducer. Unreadable votes are left out, and never guessed at."""
    if any(vote.choice for vote in votes):
        return _of_a_pair(votes)
    scores = _means(votes)
    if scores is None:
        return Verdict()
    return _of_a_score(votes, scores) if len(scores) == 1 else _of_a_ranking(votes, scores)


def lead_of(verdict: Verdict) -> float:
    """The size of a pair's margin. It is 0 unless the votes and the margin take the same side."""
    toward = {"a": 1, "b": -1}.get(verdict.choice or "", 0)
    return max(0.0, round(toward * (verdict.margin or 0), _DIGITS))


def _of_a_pair(votes: Sequence[Vote]) -> Verdict:
    choice = _plurality(votes)
    by_order = [_plurality(vote for vote in votes if vote.order in (order, None)) for order in ORDERS]
    scores = _means(votes)
    points = [_POINTS.get(vote.choice, _TIE_POINTS) for vote in votes if vote.choice]
    return Verdict(
        choice=choice,
        scores=scores,
        margin=scores[0] - scores[1] if scores else fmean(first - second for first, second in points),
        orders_agree=by_order == [choice, choice],
        agreeing=tuple(position for position, vote in enumerate(votes) if vote.choice == choice),
    )


def _of_a_score(votes: Sequence[Vote], scores: tuple[float, ...]) -> Verdict:
    usual = mode(vote.scores for vote in votes if vote.scores)
    agreeing = tuple(position for position, vote in enumerate(votes) if vote.scores == usual)
    return Verdict(scores=scores, agreeing=agreeing)


def _of_a_ranking(votes: Sequence[Vote], scores: tuple[float, ...]) -> Verdict:
    places = _places(scores)
    by_order = [_places(_means([vote for vote in votes if vote.order in (order, None)])) for order in ORDERS]
    best, second, *_ = sorted(scores, reverse=True)
    # Where all responses tie there is no ranking to agree on.
    is_ranked = len(places) > 1
    return Verdict(
        scores=scores,
        margin=best - second,
        orders_agree=is_ranked and by_order[0] == by_order[1],
        agreeing=tuple(position for position, vote in enumerate(votes) if _places(vote.scores) == places),
    )


def _plurality(votes: Iterable[Vote]) -> str | None:
    top = Counter(vote.choice for vote in votes if vote.choice).most_common(2)
    if not top:
        return None
    is_split = len(top) == 2 and top[0][1] == top[1][1]
    return "tie" if is_split else top[0][0]


def _means(votes: Sequence[Vote]) -> tuple[float, ...] | None:
    rows = [vote.scores for vote in votes if vote.scores]
    return tuple(fmean(column) for column in zip(*rows, strict=True)) or None


def _places(scores: Sequence[float] | None) -> list[list[int]]:
    """The responses' indices, best first. Those with equal scores share a place."""
    rounded = [round(score, _DIGITS) for score in scores or ()]
    best_first = sorted(range(len(rounded)), key=lambda index: -rounded[index])
    return [list(equal) for _, equal in groupby(best_first, key=rounded.__getitem__)]


def _unswapped(scores: Sequence[float] | None, order: Order) -> tuple[float, ...] | None:
    if scores is None:
        return None
    return tuple(scores if order == "ab" else reversed(scores))


def _single_scores(
    replies: Sequence[str], responses: int, scale: tuple[float, float] | None, spelling: Spelling
) -> tuple[float, ...] | None:
    """None if any reply is unreadable."""
    scores = [score for reply in replies for score in parse_scores(reply, 1, scale, spelling) or ()]
    return tuple(scores) if len(scores) == len(replies) == responses else None


def _match_scores(replies: Sequence[str], responses: int, spelling: Spelling) -> list[float] | None:
    """Each response's mean score, or its share of wins where the judge only chooses. None if any reply is unreadable.

    The replies are about the first response and the second, the first and the third, and so on.
    """
    matches = list(combinations(range(responses), 2))
    answers = [answer for reply in replies if (answer := parse_pair(reply, spelling))]
    if not len(matches) == len(replies) == len(answers):
        return None
    scored = [answer.scores for answer in answers if answer.scores]
    if len(scored) < len(answers):
        scored = [_POINTS.get(answer.choice, _TIE_POINTS) for answer in answers]
    earned: list[list[float]] = [[] for _ in range(responses)]
    for (first, second), (first_score, second_score) in zip(matches, scored, strict=True):
        earned[first].append(first_score)
        earned[second].append(second_score)
    return [fmean(scores) for scores in earned]
