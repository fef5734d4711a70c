"""How a judge behaves, apart from being right: unreadable replies, ties, and leaning on position."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexjudge.scoring.sheets import Floats, Sheet

TIES = ("tie", "both_good", "both_bad")


def unreadable(sheet: Sheet) -> float:
    return float((~sheet.readable).mean())


def cut_off(sheet: Sheet) -> float:
    return float(sheet.cut_off.mean())


def tied(sheet: Sheet) -> float | None:
    """The share of ties among the judgments on pairs that have a winner."""
    if sheet.task != "pair":
        return None
    decisive = ~np.isin(sheet.truth, TIES)
    return float(np.isin(sheet.verdicts[decisive], TIES).mean()) if decisive.any() else None


def order_consistency(sheet: Sheet) -> float | None:
    """The chance that an item's verdict in one order is readable and equals its verdict in the other."""
    if not sheet.has_positions:
        return None
    agreement = np.zeros(len(sheet.items))
    for outcome in ("a", "b", *TIES):
        gave = sheet.verdicts == outcome
        agreement += sheet.per_item(gave, ~sheet.swapped) * sheet.per_item(gave, sheet.swapped)
    both = ~np.isnan(agreement)
    return float(agreement[both].mean()) if both.any() else None


def first_share(sheet: Sheet, outcomes: NDArray[Any]) -> Floats:
    """For each item, how often an outcome that names a response names the one shown first."""
    first = sheet.shown_first(outcomes)
    return sheet.per_item(first, first | sheet.shown_second(outcomes))


def constant_answer(sheet: Sheet) -> Floats:
    """Each item's accuracy under the best answer that ignores the item, such as always "first"."""
    truth = sheet.truth
    if sheet.task == "pair":
        # A judge that scores each response alone has no position to favor. Its best blind guess is a coin.
        coin = np.isin(truth, ("a", "b")) / 2
        sides = [sheet.shown_first(truth), sheet.shown_second(truth)] if sheet.has_positions else [coin]
        answers = [*sides, *(truth == tie for tie in TIES)]
        return max((sheet.per_item(answer) for answer in answers), key=lambda values: round(values.sum(), 9))
    labels, counts = np.unique(sheet.labels, return_counts=True)
    return np.asarray(sheet.labels == labels[counts.argmax()], dtype=float)
