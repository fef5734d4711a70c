"""People's answers about items, and the label that they agree on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BeforeValidator

from flexjudge.records.base import quoted
from flexjudge.records.cells import Folded, Name, Row, Text, gist, outcome_name
from flexjudge.records.items import Grade, Label, score_or_grade

UNNAMED = "unnamed"
"""The annotator of a row that names none."""

LabelValue = Label | Grade | float
AnswerValue = LabelValue | Literal["skip", "undo"]
LabelStatus = Literal["agreed", "disputed", "skipped", "unanswered"]
A = TypeVar("A")

_WORDS = (*get_args(Label), *get_args(Grade), "skip", "undo")


def _word_or_number(cell: Any) -> Any:
    if (word := outcome_name(cell)) in _WORDS:
        return word
    if isinstance(cell, bool) or not any(character.isdigit() for character in str(cell)):
        raise ValueError(f"{quoted(cell)} is not a number or one of {', '.join(_WORDS)}.")
    return score_or_grade(cell)


class Annotation(Row):
    """One row of a labels file. It replaces the same person's earlier rows on that item."""

    id: Name
    fingerprint: Annotated[str | None, Folded] = None
    """Of the item that the person saw. A row that has none is matched by its id."""
    time: Text | None = None
    annotator: Name = UNNAMED
    label: Annotated[AnswerValue, BeforeValidator(_word_or_number)]
    """In the item's own order, whichever way round it was shown."""


@dataclass(frozen=True)
class Consensus:
    """Where one item stands."""

    answers: Mapping[str, LabelValue]
    """By annotator."""
    skipped_by: tuple[str, ...] = ()

    @property
    def label(self) -> LabelValue | None:
        return agreed_answer(self.answers.values())

    @property
    def status(self) -> LabelStatus:
        """Only an item that is `agreed` has a label. One that is `disputed` has answers, but no majority."""
        if self.answers:
            return "disputed" if self.label is None else "agreed"
        return "skipped" if self.skipped_by else "unanswered"


def agreed_answer(answers: Collection[A]) -> A | float | None:
    """The mean of scores, or else the answer of more than half of those who gave one."""
    if not answers:
        return None
    scores = [answer for answer in answers if isinstance(answer, float)]
    if len(scores) == len(answers):
        return fmean(scores)
    ((commonest, count),) = Counter(answers).most_common(1)
    return commonest if 2 * count > len(answers) else None


def as_written(answer: AnswerValue) -> str:
    return f"{answer:g}" if isinstance(answer, float) else answer


def same_person(one: str, other: str) -> bool:
    return gist(one) == gist(other)


def agreed_labels(ids: Iterable[str], annotations: Iterable[Annotation]) -> dict[str, Consensus]:
    """Where each of these items stands, in the order of `ids`, after annotations given oldest first."""
    spellings: dict[str, str] = {}
    latest: dict[str, dict[str, AnswerValue]] = defaultdict(dict)
    for annotation in annotations:
        person = spellings.setdefault(gist(annotation.annotator), annotation.annotator)
        latest[annotation.id][person] = annotation.label
    return {name: _consensus(latest[name]) for name in ids}


def _consensus(latest: Mapping[str, AnswerValue]) -> Consensus:
    answers: dict[str, LabelValue] = {}
    skipped_by = []
    for person, answer in latest.items():
        if answer == "skip":
            skipped_by.append(person)
        elif answer != "undo":
            answers[person] = answer
    return Consensus(answers, tuple(skipped_by))
