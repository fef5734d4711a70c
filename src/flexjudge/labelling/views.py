"""What the templates are given. Of an item, that is only what a judge would see."""

from dataclasses import dataclass
from itertools import count
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.items import Media, MediaKind, Order, Pair, Single
from flexjudge.records.labels import as_written
from flexjudge.uses.labels.agreement import label_report
from flexjudge.uses.labels.batch import LabelBatch
from flexjudge.uses.labels.worklist import Worklist

_DIGIT_KEYS = 10


@dataclass(frozen=True)
class _Button:
    answer: str
    words: str
    key: str


@dataclass(frozen=True)
class _Part:
    text: str
    media: list[tuple[MediaKind, str]]
    """Each with its address."""


@dataclass(frozen=True)
class _Shown:
    fingerprint: str
    question: _Part
    responses: list[_Part]
    rubric: str | None
    reference: str | None


_FOR_PAIRS = [_Button("a", "A is better", "a"), _Button("tie", "Tie", "t"), _Button("b", "B is better", "b")]
_FOR_GRADES = [_Button("pass", "Pass", "p"), _Button("fail", "Fail", "f")]


def view_of(worklist: Worklist) -> dict[str, Any]:
    batch, last = worklist.batch, worklist.last_answer()
    item, following, *_ = *(_shown(worklist, each) for each in worklist.upcoming(2)), None, None
    view = {
        "worklist": worklist,
        "batch": batch,
        "item": item,
        "following": following,
        "buttons": _buttons(batch),
        "last": last and {"fingerprint": batch.fingerprints[last[0].id], "words": as_written(last[1]).capitalize()},
    }
    return view if item else view | _ending(batch)


def _ending(batch: LabelBatch) -> dict[str, Any]:
    try:
        return {"report": label_report(batch), "problem": None}
    except InputError as error:
        # The last answer was saved, so a row that someone else spoilt must not look like a failure to save it.
        return {"report": None, "problem": str(error)}


def media_in_order(item: Pair | Single, order: Order) -> list[Media]:
    return [*item.media(), *(medium for response in item.shown_responses(order) for medium in response.media)]


def _shown(worklist: Worklist, item: Pair | Single) -> _Shown:
    fingerprint, numbers = worklist.batch.fingerprints[item.id], count()

    def part(text: str, media: tuple[Media, ...]) -> _Part:
        return _Part(text, [(medium.kind, f"media/{fingerprint}/{next(numbers)}") for medium in media])

    question = part(item.asked, item.media())
    if item.smiles:
        question.media.append(("image", f"molecules/{fingerprint}"))
    responses = [part(response.text, response.media) for response in item.shown_responses(worklist.order_of(item))]
    return _Shown(fingerprint, question, responses, item.rubric, item.reference)


def _buttons(batch: LabelBatch) -> list[_Button]:
    """None where a score must be typed, since the scale does not fit on the keys 1 to 9 and 0."""
    if batch.has_pairs:
        return _FOR_PAIRS
    if batch.pass_fail:
        return _FOR_GRADES
    low, high = batch.scale
    is_whole = low == int(low) and high == int(high)
    if not (is_whole and low >= 0 and high <= _DIGIT_KEYS and 1 < high - low < _DIGIT_KEYS):
        return []
    return [_Button(str(score), str(score), str(score)[-1]) for score in range(int(low), int(high) + 1)]
