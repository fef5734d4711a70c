"""Voting over an item's judgments."""

from dataclasses import replace

import numpy as np

from flexjudge.scoring.metrics import METRICS, mean_score, right
from flexjudge.scoring.sheets import Floats, Sheet


def voted(sheet: Sheet) -> Floats:
    """1 for each item whose right answer has more votes than any other, with "unreadable" as one of the others."""
    correct = right(sheet)
    _, codes = np.unique(sheet.verdicts, return_inverse=True)
    ballots, votes = np.unique(np.column_stack([sheet.item_of, codes])[~correct], axis=0, return_counts=True)
    best_rival = np.zeros(len(sheet.items))
    np.maximum.at(best_rival, ballots[:, 0], votes)
    return (np.bincount(sheet.item_of, correct) > best_rival).astype(float)


def curve(sheet: Sheet) -> dict[int, float | None]:
    """The result from each item's first K judgments: voted accuracy for odd K, or the correlation of mean scores."""
    place = np.arange(len(sheet.item_of)) - np.searchsorted(sheet.item_of, sheet.item_of)
    points: dict[int, float | None] = {}
    for count in range(1, int(np.bincount(sheet.item_of).min()) + 1, 1 if sheet.task == "score" else 2):
        first = sheet.with_judgments(place < count)
        points[count] = _correlation_of_means(first) if sheet.task == "score" else float(voted(first).mean())
    return points


def _correlation_of_means(sheet: Sheet) -> float | None:
    one_for_each_item = sheet.with_judgments(np.searchsorted(sheet.item_of, np.arange(len(sheet.items))))
    return METRICS["pearson"].value(replace(one_for_each_item, verdicts=mean_score(sheet)))
