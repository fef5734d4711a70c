"""What `flexjudge score` reports for a suite."""

from statistics import fmean

import numpy as np

from flexjudge.records.base import Record
from flexjudge.scoring import behavior
from flexjudge.scoring.metrics import ACCURACY, METRICS, right
from flexjudge.scoring.sheets import Floats, Sheet


class SliceScore(Record):
    items: int
    accuracy: float


class SuiteScore(Record):
    items: int
    judgments: int
    accuracy: float
    voted_accuracy: float
    macro: float
    unreadable: float
    cut_off: float
    tied: float | None
    order_consistency: float | None
    constant_answer: float
    metrics: dict[str, float | None]
    """Correlations and distances, for suites whose labels are scores or rankings."""
    slices: dict[str, SliceScore]


def summarize(sheet: Sheet) -> SuiteScore:
    accuracy = ACCURACY.per_item(sheet)
    slices = {
        name: SliceScore(items=int(mask.sum()), accuracy=accuracy[mask].mean())
        for name, mask in sheet.by_slice().items()
    }
    others = [metric for metric in METRICS.values() if sheet.task in metric.tasks and metric is not ACCURACY]
    return SuiteScore(
        items=len(sheet.items),
        judgments=len(sheet.item_of),
        accuracy=accuracy.mean(),
        voted_accuracy=voted(sheet).mean(),
        macro=fmean(score.accuracy for score in slices.values()) if slices else accuracy.mean(),
        unreadable=behavior.unreadable(sheet),
        cut_off=behavior.cut_off(sheet),
        tied=behavior.tied(sheet),
        order_consistency=behavior.order_consistency(sheet),
        constant_answer=behavior.constant_answer(sheet).mean(),
        metrics={metric.name: metric.value(sheet) for metric in others},
        slices=slices,
    )


def voted(sheet: Sheet) -> Floats:
    """1 for each item whose right answer has more votes than any other, with "unreadable" as one of the others."""
    correct = right(sheet)
    _, codes = np.unique(sheet.verdicts, return_inverse=True)
    ballots, votes = np.unique(np.column_stack([sheet.item_of, codes])[~correct], axis=0, return_counts=True)
    best_rival = np.zeros(len(sheet.items))
    np.maximum.at(best_rival, ballots[:, 0], votes)
    return (np.bincount(sheet.item_of, correct) > best_rival).astype(float)
