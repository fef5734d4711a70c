"""What `flexjudge score` reports for a suite."""

from pathlib import Path
from statistics import fmean

from flexjudge.records.base import Record
from flexjudge.records.judgments import Task
from flexjudge.scoring import behavior, votes
from flexjudge.scoring.figures import Figure, figures_of
from flexjudge.scoring.metrics import ACCURACY
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import Sheet, sheets_of


class SliceScore(Record):
    items: int
    accuracy: float


class SuiteScore(Record):
    task: Task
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
    """The accuracy of the best answer that ignores the item."""
    figures: dict[str, Figure]
    by_votes: dict[int, float | None]
    slices: dict[str, SliceScore]


def score_file(path: Path) -> dict[str, SuiteScore]:
    return {name: summarize(sheet) for name, sheet in sheets_of(read_judgments(path)).items()}


def summarize(sheet: Sheet) -> SuiteScore:
    accuracy = ACCURACY.per_item(sheet)
    slices = {
        name: SliceScore(items=int(mask.sum()), accuracy=accuracy[mask].mean())
        for name, mask in sheet.by_slice().items()
    }
    return SuiteScore(
        task=sheet.task,
        items=len(sheet.items),
        judgments=len(sheet.item_of),
        accuracy=accuracy.mean(),
        voted_accuracy=votes.voted(sheet).mean(),
        macro=fmean(score.accuracy for score in slices.values()) if slices else accuracy.mean(),
        unreadable=behavior.unreadable(sheet),
        cut_off=behavior.cut_off(sheet),
        tied=behavior.tied(sheet),
        order_consistency=behavior.order_consistency(sheet),
        constant_answer=behavior.constant_answer(sheet).mean(),
        figures=figures_of(sheet),
        by_votes=votes.curve(sheet),
        slices=slices,
    )
