"""The items that people are asked about, and the answers that fit them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

from flexjudge.errors import InputError
from flexjudge.judge.prompts import TEN, Scale
from flexjudge.records.base import digest_of, quoted
from flexjudge.records.items import GRADES, OPPOSITE, Label, Order, Pair, Q, Single
from flexjudge.records.labels import Annotation, AnswerValue
from flexjudge.sources.labels import fingerprints_of, read_annotations


@dataclass(frozen=True)
class LabelBatch:
    items: Sequence[Pair | Single]
    """All of one kind, in the order in which to show them."""
    labels: Path
    next_command: str
    """What to run when they are labelled."""
    scale: Scale = TEN
    pass_fail: bool = False
    """Whether single responses pass or fail, in place of a score."""

    def __post_init__(self) -> None:
        low, high = self.scale
        if not (math.isfinite(low) and math.isfinite(high) and low < high):
            raise InputError(f"--scale {low:g} {high:g}: give the lowest score and then the highest, as in 1 5.")
        for item in self.items:
            if absent := [medium.path for medium in item.all_media() if not medium.path.is_file()]:
                raise InputError(
                    f"Item {quoted(item.id)}: there is no file {absent[0]}. Media paths are relative to the file."
                )

    @property
    def has_pairs(self) -> bool:
        return not self.items or isinstance(self.items[0], Pair)

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return fingerprints_of(self.items)

    def annotations(self) -> list[Annotation]:
        """What the labels file says about these items now."""
        found = read_annotations(self.labels, self.fingerprints)
        for annotation in {(row.id, row.annotator): row for row in found}.values():
            self.require_fit(annotation.label, f"{self.labels}, item {quoted(annotation.id)}")
        return found

    def require_fit(self, answer: AnswerValue, place: str) -> None:
        low, high = self.scale
        if self.has_pairs:
            fits, wanted = answer in get_args(Label), "a, b or tie, as a pair needs"
        elif self.pass_fail:
            fits, wanted = answer in GRADES, "pass or fail. For scores, leave out --pass-fail"
        else:
            fits = isinstance(answer, float) and low <= answer <= high
            wanted = f"a score from {low:g} to {high:g}. See --scale and --pass-fail"
        if not (fits or answer in ("skip", "undo")):
            raise InputError(f"{place}: {quoted(answer)} is not {wanted}.")

    def order_for(self, item: Pair | Single, viewer: str) -> Order:
        """It looks random and differs between people, but stays the same when one of them comes back to the item."""
        is_swapped = int(digest_of([self.fingerprints[item.id], viewer]), 16) % 2 == 1
        return "ba" if self.has_pairs and is_swapped else "ab"


def turned(answer: AnswerValue, order: Order) -> AnswerValue:
    """From the order shown to the item's own, or back."""
    if order == "ab" or answer not in OPPOSITE:
        return answer
    return "b" if answer == "a" else "a"


def in_sample_order(items: Iterable[Q]) -> list[Q]:
    """Any start of this is a random sample. It depends on the ids alone, so everyone gets the same one."""
    return sorted(items, key=lambda item: digest_of(item.id))
