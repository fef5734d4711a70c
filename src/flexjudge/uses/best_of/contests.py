"""Best-of-N: have a judge choose among candidates, and measure what that gains."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from random import Random
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from flexjudge.judge import judging
from flexjudge.judge.prompts import TEN
from flexjudge.models.session import Session
from flexjudge.records.base import Record
from flexjudge.records.cells import Folded, Listed, Text, gist
from flexjudge.records.items import Pair, Question, Single
from flexjudge.scoring.figures import Figure
from flexjudge.scoring.intervals import mean_estimate
from flexjudge.scoring.sheets import Floats
from flexjudge.uses.best_of.keys import concludes

Method = Literal["pointwise", "knockout"]


class Contest(Question):
    """A question with its candidates. The key is `correct`, or else `answer`, or else the labelled winner of a pair."""

    responses: Annotated[tuple[Text, ...], Listed] = ()
    correct: Annotated[tuple[bool, ...], Listed] = ()
    answer: Text | None = None
    response_a: Text | None = None
    response_b: Text | None = None
    label: Annotated[Text | None, Folded] = None

    @model_validator(mode="after")
    def _one_mark_each(self) -> Self:
        if self.correct and len(self.correct) != len(self.responses):
            raise ValueError(f"correct has {len(self.correct)} entries for {len(self.responses)} responses.")
        return self

    def marks(self) -> list[bool] | None:
        """Which responses are right, or None without a key."""
        key = self.answer or {"a": self.response_a, "b": self.response_b}.get(self.label or "")
        return list(self.correct) or ([concludes(response, key) for response in self.responses] if key else None)

    def drawn(self) -> list[int]:
        """The responses in a seeded random order, so that the first N are a fair sample whatever the file's order."""
        return Random(self.id).sample(range(len(self.responses)), len(self.responses))


class Curve(Record):
    """Accuracy for N from 1 up."""

    accuracy: list[float]
    gain: Figure | None = None
    """Over random choice at the largest N, with a 95% interval."""
    benchmark: float | None = None


@dataclass
class Choices:
    """What a judge made of one contest."""

    picks: list[int]
    """The response that is chosen among the first 1, 2, ... N."""
    results: list[judging.Result] = field(default_factory=list)

    @property
    def missing_verdicts(self) -> int:
        """How many of the comparisons or scores behind the choice had no readable reply, or were abstentions."""
        return sum(result.abstained or result.unreadable == result.replies for result in self.results)


def choices(judge: Session, contests: Sequence[Contest], method: Method, votes: int = 1) -> list[Choices]:
    return (_by_scores if method == "pointwise" else _by_knockout)(judge, contests, votes)


def _by_scores(judge: Session, contests: Sequence[Contest], votes: int) -> list[Choices]:
    singles = (_about(Single, c, f"{index}", response=c.responses[index]) for c in contests for index in c.drawn())
    results = judging.score(judge, singles, votes)
    made = []
    for contest in contests:
        order = contest.drawn()
        scored = list(islice(results, len(order)))
        # Of equal scores the first wins, which is a random one.
        scores = [_standing(result, contest.responses[index]) for index, result in zip(order, scored, strict=True)]
        picks = [order[int(np.argmax(scores[:count]))] for count in range(1, len(order) + 1)]
        made.append(Choices(picks, list(scored)))
    return made


def _standing(result: judging.Score, response: str) -> float:
    """A score that was too near the middle to be given still beats a sure fail. An unreadable one loses to all."""
    # Asked about an empty response to an image, a judge rates the image.
    if not response.strip():
        return -np.inf
    if result.score is not None:
        return result.score
    is_unsure = result.abstained and result.margin is not None
    return sum(TEN) / 2 if is_unsure else -np.inf


def _by_knockout(judge: Session, contests: Sequence[Contest], votes: int) -> list[Choices]:
    orders = [contest.drawn() for contest in contests]
    made = [Choices(order[:1]) for order in orders]
    for step in range(1, max(map(len, orders))):
        going = [index for index, order in enumerate(orders) if step < len(order)]
        pairs = (_duel(contests[index], step, made[index].picks[-1], orders[index][step]) for index in going)
        for index, result in zip(going, list(judging.compare(judge, pairs, votes)), strict=True):
            # The winner stays on, and keeps its place on a tie or where there is no verdict.
            holder, challenger = made[index].picks[-1], orders[index][step]
            made[index].picks.append(challenger if result.verdict == "b" else holder)
            made[index].results.append(result)
    return made


def _duel(contest: Contest, step: int, holder: int, challenger: int) -> Question:
    return _about(
        Pair, contest, f"{step}", response_a=contest.responses[holder], response_b=contest.responses[challenger]
    )


def baselines(contests: Sequence[Contest]) -> dict[str, Curve]:
    drawn = _marks(contests, [contest.drawn() for contest in contests])
    return {
        "random choice": Curve(accuracy=[drawn.mean()] * drawn.shape[1]),
        "perfect selector": Curve(accuracy=np.maximum.accumulate(drawn, axis=1).mean(0)),
    }


def curve(contests: Sequence[Contest], chosen: list[list[int]]) -> Curve:
    right, drawn = _marks(contests, chosen), _marks(contests, [contest.drawn() for contest in contests])
    _, clusters = np.unique([c.cluster or str(c.media() or gist(c.asked)) for c in contests], return_inverse=True)
    gain = mean_estimate(right[:, -1] - drawn.mean(1), clusters)
    lower, upper = gain.interval(0.025, widest=1)
    return Curve(accuracy=right.mean(0), gain=Figure(value=gain.value, lower=lower, upper=upper))


def _marks(contests: Sequence[Contest], picks: list[list[int]]) -> Floats:
    """Whether each pick is right, up to the largest N that every contest has."""
    most = min(map(len, picks))
    return np.array([np.take(c.marks() or [], row[:most]) for c, row in zip(contests, picks, strict=True)], dtype=float)


def _about(kind: type[Question], contest: Contest, part: str, **responses: str) -> Question:
    return kind(**contest.model_dump(include=set(Question.model_fields)) | responses | {"id": f"{contest.id}/{part}"})
