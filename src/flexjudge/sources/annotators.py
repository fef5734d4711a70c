"""Several people's answers on one item, as rows that repeat it or as a list in its label, made into one label."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, combinations
from statistics import fmean
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import digest_of, quoted
from flexjudge.records.cells import as_name, gist, is_empty
from flexjudge.records.items import MEDIA_KINDS, OPPOSITE, SKIPPED, Question
from flexjudge.records.labels import agreed_answer
from flexjudge.sources.tables import PlacedRow

_SHARED = ("question", "context", "rubric", "reference", "smiles", "response", "responses", "options", "answer")
_OF_A_SIDE = ("response", *MEDIA_KINDS)


def gathered(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    """One row for each item, whose label lists its annotators' answers. Only a file with annotators is held whole."""
    remaining = iter(rows)
    first = next(remaining)
    if "annotator" not in first[1]:
        yield from chain([first], remaining)
        return
    ballots: dict[str, _Ballot] = {}
    for place, row in chain([first], remaining):
        name = _content(row, "ab") if is_empty(row.get("id")) else as_name(row["id"])
        if name not in ballots:
            ballots[name] = _Ballot(place, row)
        ballots[name].add(place, row)
    yield from (ballot.as_one_row() for ballot in ballots.values())


class _Ballot:
    def __init__(self, place: str, row: dict[str, Any]) -> None:
        self._place, self._row = place, row
        self._people: set[str] = set()
        self._answers: list[Any] = []

    def add(self, place: str, row: dict[str, Any]) -> None:
        person = "" if is_empty(row.get("annotator")) else gist(as_name(row["annotator"]))
        if person in self._people and not is_empty(row.get("id")):
            raise InputError(
                f"{place}: id {quoted(row['id'])} is used twice by the annotator {quoted(person)}. Keep one answer."
            )
        label = row.get("label")
        answers: list[Any] = label if isinstance(label, list) else [label]
        if self._people and self._is_swapped(place, row):
            answers = [OPPOSITE.get(answer, answer) for answer in answers]
        self._people.add(person)
        self._answers += answers

    def as_one_row(self) -> PlacedRow:
        """One person's `scores` do not speak for the others."""
        gone = ("annotator", "scores") if len(self._answers) > 1 else ("annotator",)
        row = {name: cell for name, cell in self._row.items() if name not in gone}
        return self._place, row | {"label": self._answers} if "label" in row else row

    def _is_swapped(self, place: str, row: dict[str, Any]) -> bool:
        ours = _content(self._row, "ab")
        if ours not in (_content(row, "ab"), _content(row, "ba")):
            raise InputError(
                f"{place}: id {quoted(row['id'])} is another item's at {self._place}. "
                "Votes on one item need the same question and responses."
            )
        return ours != _content(row, "ab")


def _content(row: dict[str, Any], order: str) -> str:
    columns = (*_SHARED, *MEDIA_KINDS, *(f"{kind}_{side}" for side in order for kind in _OF_A_SIDE))
    return digest_of([[] if is_empty(row.get(column)) else str(row[column]).split() for column in columns])


def settled(rows: Iterable[PlacedRow], kind: type[Question], note: Callable[[str], None]) -> Iterator[PlacedRow]:
    """Each list of answers becomes their mean or majority. An item with neither is left out, if it needs a label."""
    tally, needs_label = _Tally(kind.when_disputed), kind.model_fields["label"].is_required()
    for place, row in rows:
        if isinstance(row.get("label"), list):
            row = row | {"label": tally.label_of(row["label"])}
            if row["label"] is None and needs_label:
                continue
        yield place, row
    if agreement := tally.agreement():
        note(agreement)
    if needs_label and tally.unsettled:
        note(f"leaving out {' and '.join(f'{count:,} items with {what}' for what, count in tally.unsettled.items())}")


class _Tally:
    def __init__(self, when_disputed: str | None) -> None:
        self._when_disputed = when_disputed
        self.unsettled = Counter[str]()
        self._items = self._answers = self._compared = self._same = 0
        self._gaps: list[float] = []

    def label_of(self, given: list[Any]) -> Any:
        answers = [answer for answer in given if answer not in (None, SKIPPED)]
        self._items += 1
        self._answers += len(answers)
        for one, other in combinations(answers, 2):
            self._compared += 1
            self._same += one == other
        if len(answers) > 1 and all(isinstance(answer, float) for answer in answers):
            self._gaps.append(fmean(abs(one - other) for one, other in combinations(answers, 2)))
        if (label := agreed_answer(answers)) is None:
            self.unsettled["no majority" if answers else "no answer"] += 1
            return self._when_disputed if answers else None
        return label

    def agreement(self) -> str | None:
        if not self._compared:
            return None
        counts = f"{self._answers:,} answers on {self._items:,} items"
        if self._gaps:
            return f"{counts}, each labelled by their mean. Two annotators are {fmean(self._gaps):.2f} apart on average"
        return (
            f"{counts}, each labelled by the majority. Two annotators agree in {self._same / self._compared:.1%} "
            f"of {self._compared:,} comparisons"
        )
