"""The verdicts that callers would get from a sheet's judgments.

A serving is what one request with default options draws: a judgment in each order, or a single one where nothing is
shown side by side. Each is marked by itself, so a judge never looks better for being sampled more.
"""

from dataclasses import replace
from functools import lru_cache
from string import ascii_lowercase

import numpy as np

from flexjudge.judge.verdicts import Verdict, Vote, combine
from flexjudge.scoring.sheets import Indices, Sheet


def has_both_orders(sheet: Sheet) -> bool:
    """Whether a serving is two judgments, and most items have them."""
    return _shows_orders(sheet) and len(sheet.items) > 0 and bool((sheet.orders_shown == 2).mean() > 0.5)


@lru_cache(maxsize=16)
def served(sheet: Sheet) -> Sheet:
    """The same items, with a row for each serving."""
    firsts, seconds = _servings(sheet)
    votes, code_of = _distinct_votes(sheet)
    kinds, kind_of = np.unique(code_of[firsts] * len(votes) + code_of[seconds], return_inverse=True)
    verdicts = [combine([votes[code] for code in divmod(kind, len(votes))]) for kind in kinds.tolist()]
    if sheet.task == "ranking":
        # A tie is marked both ways round, since a file may list the best response first throughout.
        both_ways = np.array([[_letters(verdict, step) for step in (1, -1)] for verdict in verdicts])
        return replace(sheet.with_judgments(np.repeat(firsts, 2)), verdicts=both_ways[kind_of].ravel())
    if sheet.task == "score":
        outcomes = np.array([verdict.scores[0] if verdict.scores else np.nan for verdict in verdicts])
    else:
        outcomes = np.array([verdict.choice or "" for verdict in verdicts])
    return replace(sheet.with_judgments(firsts), verdicts=outcomes[kind_of])


def _shows_orders(sheet: Sheet) -> bool:
    return sheet.has_positions or sheet.task == "ranking"


def _servings(sheet: Sheet) -> tuple[Indices, Indices]:
    """The two judgments of each serving. One that stands alone is named twice, which gives the same verdict."""
    if not _shows_orders(sheet):
        return np.arange(len(sheet.item_of)), np.arange(len(sheet.item_of))
    straight, swapped = np.flatnonzero(~sheet.swapped), np.flatnonzero(sheet.swapped)
    firsts, seconds = (_every_two if sheet.independent else _in_turn)(sheet, straight, swapped)
    alone = np.flatnonzero(sheet.orders_shown[sheet.item_of] == 1)
    firsts, seconds = np.concatenate([firsts, alone]), np.concatenate([seconds, alone])
    by_item = firsts.argsort(kind="stable")
    return firsts[by_item], seconds[by_item]


def _every_two(sheet: Sheet, straight: Indices, swapped: Indices) -> tuple[Indices, Indices]:
    """Each judgment with each of its item's in the other order. The mean is the same, and less noisy."""
    starts, ends = (
        np.searchsorted(sheet.item_of[swapped], sheet.item_of[straight], side) for side in ("left", "right")
    )
    firsts = np.repeat(straight, ends - starts)
    return firsts, swapped[np.repeat(starts, ends - starts) + _places(firsts)]


def _in_turn(sheet: Sheet, straight: Indices, swapped: Indices) -> tuple[Indices, Indices]:
    """An item's first judgment in each order, then its second, for as long as both orders have one."""
    in_swapped = np.bincount(sheet.item_of, sheet.swapped)
    whole = np.minimum(in_swapped, sheet.counts - in_swapped)
    firsts, seconds = (rows[_places(sheet.item_of[rows]) < whole[sheet.item_of[rows]]] for rows in (straight, swapped))
    return firsts, seconds


def _places(ordered: Indices) -> Indices:
    """For each entry, how many equal ones come before it."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def _distinct_votes(sheet: Sheet) -> tuple[list[Vote], Indices]:
    """Most judgments say one of a few things, so each combination is reduced only once."""
    if sheet.scores is not None:
        codes: dict[tuple[float, ...] | None, int] = {}
        code_of = np.array([codes.setdefault(scores, len(codes)) for scores in sheet.scores])
        return [Vote(scores=scores) for scores in codes], code_of
    outcomes, code_of = np.unique(sheet.verdicts, return_inverse=True)
    if sheet.task == "score":
        return [Vote() if np.isnan(score) else Vote(scores=(score,)) for score in outcomes.tolist()], code_of
    return [Vote(choice=choice or None) for choice in outcomes.tolist()], code_of


def _letters(verdict: Verdict, step: int) -> str:
    return "".join(ascii_lowercase[index] for place in verdict.places for index in place[::step])
