"""What `flexjudge score` reports for a suite."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

from flexjudge.errors import InputError
from flexjudge.records.base import Record, quoted
from flexjudge.records.columns import AS_NAMED, LABEL_ADVICE, Columns
from flexjudge.records.items import Spelling
from flexjudge.records.judgments import Judgment, TaskKind
from flexjudge.records.slices import SliceNames
from flexjudge.records.unread import Unread
from flexjudge.scoring import behavior, votes
from flexjudge.scoring.figures import Figure, figures_of
from flexjudge.scoring.metrics import ACCURACY, AS_SERVED
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.servings import has_both_orders
from flexjudge.scoring.sheets import Mask, Sheet, sheets_of


class SliceScore(Record):
    items: int
    served_accuracy: float | None = None
    accuracy: float


class SuiteScore(Record):
    task: TaskKind
    items: int
    judgments: int
    served_accuracy: float | None = None
    """The share of servings that are right, where both orders were judged. A split between them is a tie."""
    accuracy: float
    """The share of single replies."""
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
    unread: Unread = Unread()
    """How many replies gave no verdict, and why."""
    spelling: Spelling = "tags"
    """That in which raw replies were read."""


def score_file(path: Path, columns: Columns = AS_NAMED) -> dict[str, SuiteScore]:
    tallies: dict[str, _Tally] = defaultdict(_Tally)

    def tallied(rows: Iterable[Judgment]) -> Iterator[Judgment]:
        for row in rows:
            tallies[row.suite].add(row)
            yield row

    scores = {}
    judgments = SliceNames().joined(read_judgments(path, columns=columns))
    for name, sheet in sheets_of(tallied(judgments)).items():
        tally = tallies[name]
        if not tally.has_scale:
            _refuse_numbered_sides(sheet, f"{path}: the suite {quoted(name)}")
        scores[name] = summarize(sheet).model_copy(update={"unread": tally.unread(), "spelling": tally.spelling})
    return scores


class _Tally:
    """What a suite's rows say that a sheet does not keep."""

    def __init__(self) -> None:
        self.spelling: Spelling = "tags"
        self.has_scale = False
        self._counts = Counter[str]()
        self._failures = Counter[str]()

    def add(self, row: Judgment) -> None:
        self.spelling = row.spelling or self.spelling
        # Our own rows name their protocol, and leave out the usual scale.
        self.has_scale |= bool(row.scale or row.protocol)
        self._counts["replies"] += 1
        if row.verdict is not None:
            return
        self._counts["unreadable"] += 1
        if row.cut_off:
            self._counts["cut_off"] += 1
        elif row.failure:
            self._failures[row.failure] += 1

    def unread(self) -> Unread:
        return Unread(**self._counts, failures=self._failures)


def _refuse_numbered_sides(sheet: Sheet, place: str) -> None:
    """A correlation of such labels can rise while the judge gets worse. And some data sets count sides from 0."""
    if (values := sheet.numbered_sides) and len(sheet.items) > len(values):
        raise InputError(
            f"{place} has only {' and '.join(f'{value:g}' for value in values)} as labels, which could name the better "
            f"response or be scores. {LABEL_ADVICE} For a check, they mean pass and fail. "
            "If they are scores, give a column `scale` such as [0, 1]."
        )


def summarize(sheet: Sheet) -> SuiteScore:
    accuracy = ACCURACY.per_item(sheet)

    def as_served(members: Mask | None = None) -> float | None:
        return AS_SERVED["accuracy"].value(sheet, members) if has_both_orders(sheet) else None

    slices = {
        name: SliceScore(items=int(mask.sum()), served_accuracy=as_served(mask), accuracy=accuracy[mask].mean())
        for name, mask in sheet.by_slice().items()
    }
    return SuiteScore(
        task=sheet.task,
        items=len(sheet.items),
        judgments=len(sheet.item_of),
        served_accuracy=as_served(),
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
