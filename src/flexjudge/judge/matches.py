"""Ranking by comparing every two responses, for a judge that knows only pairs."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from flexjudge.judge.parsing import parse_pair
from flexjudge.records.items import Spelling

_POINTS = {"a": (1.0, 0.0), "b": (0.0, 1.0)}
_TIE_POINTS = (0.5, 0.5)


def match_scores(replies: Sequence[str], count: int, spelling: Spelling) -> list[float] | None:
    """Each response's mean score, or its share of wins where the judge only chooses. None if any reply is unreadable.

    The replies are about the first response and the second, the first and the third, and so on.
    """
    matches = list(combinations(range(count), 2))
    verdicts = [verdict for reply in replies if (verdict := parse_pair(reply, spelling))]
    if not len(matches) == len(replies) == len(verdicts):
        return None
    scored = [verdict.scores for verdict in verdicts if verdict.scores]
    if len(scored) < len(verdicts):
        scored = [_POINTS.get(verdict.choice, _TIE_POINTS) for verdict in verdicts]
    earned: list[list[float]] = [[] for _ in range(count)]
    for (first, second), (first_score, second_score) in zip(matches, scored, strict=True):
        earned[first].append(first_score)
        earned[second].append(second_score)
    return [fmean(scores) for scores in earned]
