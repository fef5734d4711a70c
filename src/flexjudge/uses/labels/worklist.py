"""One person's way through a batch."""

from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.cells import gist
from flexjudge.records.items import Order, Pair, Single
from flexjudge.records.labels import AnswerValue, same_person
from flexjudge.sources.labels import annotation_of, append_labels
from flexjudge.uses.labels.batch import LabelBatch, turned

_LONGEST_NAME = 80


class Worklist:
    """It starts from what the labels file holds, and writes each answer there before it moves on."""

    def __init__(self, batch: LabelBatch, annotator: str) -> None:
        self.batch, self.annotator = batch, annotator.strip()
        if not (gist(annotator) and self.annotator.isprintable() and len(self.annotator) <= _LONGEST_NAME):
            raise InputError(f"--as {quoted(annotator)}: give a name of 1 to {_LONGEST_NAME} characters, on one line.")
        self._items = {item.id: item for item in batch.items}
        self._answers: dict[str, AnswerValue] = {}
        for annotation in batch.annotations():
            if same_person(annotation.annotator, annotator):
                self._keep(annotation.id, annotation.label)
        self._waiting = [name for name in self._items if name not in self._answers]
        # So that a file that cannot be written is found out now, and not at the first answer.
        append_labels(batch.labels, [])

    @property
    def done(self) -> int:
        return len(self._items) - len(self._waiting)

    @property
    def skipped(self) -> list[str]:
        return [name for name, answer in self._answers.items() if answer == "skip"]

    def upcoming(self, count: int) -> list[Pair | Single]:
        return [self._items[name] for name in self._waiting[:count]]

    def last_answer(self) -> tuple[Pair | Single, AnswerValue] | None:
        """The one that an undo takes back, as this person saw it."""
        name = next(reversed(self._answers), None)
        if name is None:
            return None
        return self._items[name], turned(self._answers[name], self.order_of(self._items[name]))

    def order_of(self, item: Pair | Single) -> Order:
        return self.batch.order_for(item, gist(self.annotator))

    def answer(self, item: Pair | Single, as_shown: AnswerValue) -> None:
        """After `undo`, that item comes next."""
        self.batch.require_fit(as_shown, "The answer")
        label = turned(as_shown, self.order_of(item))
        append_labels(self.batch.labels, [annotation_of(item, self.annotator, label, self.batch.fingerprints[item.id])])
        self._keep(item.id, label)
        if item.id in self._waiting:
            self._waiting.remove(item.id)
        if label == "undo":
            self._waiting.insert(0, item.id)

    def return_to_skipped(self) -> None:
        self._waiting = list(dict.fromkeys(self._waiting + self.skipped))

    def _keep(self, name: str, label: AnswerValue) -> None:
        self._answers.pop(name, None)
        if label != "undo":
            self._answers[name] = label
