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
    partner = np.arange(len(sheet.item_of))
    if not _shows_orders(sheet):
        return partner, partner
    swapped = np.bincount(sheet.item_of, sheet.swapped)
    whole = np.minimum(swapped, sheet.counts - swapped)
    straight_rows, swapped_rows = (_earliest(sheet, np.flatnonzero(sheet.swapped == way), whole) for way in (0, 1))
    partner[straight_rows] = swapped_rows
    firsts = np.union1d(straight_rows, np.flatnonzero(whole[sheet.item_of] == 0))
    return firsts, partner[firsts]


def _earliest(sheet: Sheet, rows: Indices, counts: Indices) -> Indices:
    """Of these rows, each item's first few."""
    items = sheet.item_of[rows]
    place = np.arange(len(rows)) - np.searchsorted(items, items)
    return rows[place < counts[items]]


def _distinct_votes(sheet: Sheet) -> tuple[list[Vote], Indices]:
    """Most judgments say one of a few things, so each combination is reduced only once."""
    if sheet.scores is not None:
        return [Vote(scores=scores) for scores in sheet.scores], np.arange(len(sheet.scores))
    outcomes, code_of = np.unique(sheet.verdicts, return_inverse=True)
    if sheet.task == "score":
        return [Vote() if np.isnan(score) else Vote(scores=(score,)) for score in outcomes.tolist()], code_of
    return [Vote(choice=choice or None) for choice in outcomes.tolist()], code_of


def _letters(verdict: Verdict, step: int) -> str:
    return "".join(ascii_lowercase[index] for place in verdict.places for index in place[::step])
