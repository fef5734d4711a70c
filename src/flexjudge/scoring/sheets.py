"""One judge's judgments on one suite, as columns."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from sys import intern
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexjudge.records.judgments import Judgment, TaskKind
from flexjudge.scoring.replies import ranking_scores

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

_USUAL_SCALE = (1.0, 10.0)


@dataclass(frozen=True, eq=False)
class Sheet:
    task: TaskKind
    protocol: str | None
    # One entry for each item, sorted by name. An empty slice or cluster means none.
    items: NDArray[np.object_]
    labels: NDArray[Any]
    slices: NDArray[np.object_]
    clusters: NDArray[np.object_]
    # One entry for each judgment, by item and then as drawn. An unreadable verdict is "", or NaN among numbers.
    item_of: Indices
    samples: Indices
    swapped: Mask
    verdicts: NDArray[Any]
    cut_off: Mask
    scores: NDArray[np.object_] | None = None
    """In a ranking, what each judgment gives each response."""
    failed: Mask | None = None
    """Whether each judgment's request got no reply, where any did not."""
    abstained: Mask | None = None
    """Whether a caller would have got no verdict from each, where the judge may abstain."""
    handed_over: Mask | None = None
    """In a cascade, whether each is the fallback's."""
    systems: NDArray[np.object_] | None = None
    pointwise: bool = False
    independent: bool = False
    """Whether each judgment is known to have been drawn by itself, so that any two orders make a serving."""
    exam: str | None = None
    scale: tuple[float, float] | None = None
    judged_by: str | None = None
    shorter_is_better: frozenset[str] = frozenset()
    """The pairs where the better response has fewer characters."""
    mined: frozenset[str] = frozenset()
    """The items that were picked because this judge got them wrong."""

    @property
    def has_positions(self) -> bool:
        """Whether two responses were shown one after the other."""
        return self.task == "pair" and not self.pointwise

    @property
    def readable(self) -> Mask:
        return np.asarray(~np.isnan(self.verdicts) if self.task == "score" else self.verdicts != "")

    @cached_property
    def truth(self) -> NDArray[Any]:
        """The label of each judgment's item."""
        return self.labels[self.item_of]

    @property
    def as_shown(self) -> NDArray[Any]:
        """For each judgment, the ranking that only repeats the order shown."""
        pairs = zip(self.truth.tolist(), self.swapped.tolist(), strict=True)
        return np.array(["".join(sorted(label, reverse=swapped)) for label, swapped in pairs])

    @cached_property
    def counts(self) -> Indices:
        """How many judgments each item has."""
        return np.bincount(self.item_of)

    @property
    def orders_shown(self) -> Indices:
        """In how many orders each item was judged."""
        swapped = np.bincount(self.item_of, self.swapped)
        return np.where((swapped > 0) & (swapped < self.counts), 2, 1)

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest score, by the scale where it is known and by the labels."""
        ends = [*(self.scale or ()), float(self.labels.min()), float(self.labels.max())]
        return min(ends), max(ends)

    @property
    def numbered_sides(self) -> list[float]:
        """The labels, where they are numbers that could as well name the better response or a tie."""
        if self.task != "score":
            return []
        values: list[float] = np.unique(self.labels).tolist()
        # Some data sets write 0 or -1 for a verdict that could not be read.
        only_these = np.isin(self.verdicts[self.readable], [*values, 0, -1]).all()
        with_a_tie = len(values) == 3 and values[-1] - values[0] <= 2 and only_these and not self.scale
        return values if len(values) <= 2 or with_a_tie else []

    def per_item(self, values: NDArray[Any], where: Mask | None = None) -> Floats:
        """Each item's mean over its judgments, or NaN where it has none."""
        chosen = slice(None) if where is None else where
        index, size = self.item_of[chosen], len(self.items)
        with np.errstate(invalid="ignore"):
            return np.bincount(index, values[chosen], size) / np.bincount(index, minlength=size)

    def among(self, items: frozenset[str]) -> Mask:
        """Whether each item is one of these."""
        if not items:
            return np.zeros(len(self.items), dtype=bool)
        return np.array([item in items for item in self.items], dtype=bool)

    def with_judgments(self, chosen: Mask | Indices) -> "Sheet":
        return replace(
            self,
            item_of=self.item_of[chosen],
            samples=self.samples[chosen],
            swapped=self.swapped[chosen],
            verdicts=self.verdicts[chosen],
            cut_off=self.cut_off[chosen],
            scores=None if self.scores is None else self.scores[chosen],
            failed=None if self.failed is None else self.failed[chosen],
            abstained=None if self.abstained is None else self.abstained[chosen],
            handed_over=None if self.handed_over is None else self.handed_over[chosen],
        )

    def shown_first(self, outcomes: NDArray[Any]) -> Mask:
        """Whether each outcome names the response that was shown first."""
        return np.asarray(outcomes == np.where(self.swapped, "b", "a"))

    def shown_second(self, outcomes: NDArray[Any]) -> Mask:
        return np.asarray(outcomes == np.where(self.swapped, "a", "b"))

    def by_slice(self) -> dict[str, Mask]:
        return self._by_slice

    @cached_property
    def _by_slice(self) -> dict[str, Mask]:
        return {name: self.slices == name for name in sorted(set(self.slices) - {""})}


_NOTHING = np.array([], dtype=int)
EMPTY = Sheet("pair", None, *[_NOTHING] * 9)  # type: ignore[arg-type]
"""Stands for a suite that a file lacks."""


def sheets_of(judgments: Iterable[Judgment]) -> dict[str, Sheet]:
    """A sheet for each suite, in order of name. Replies are not kept."""
    drafts: dict[str, _Draft] = {}
    for row in judgments:
        if row.suite not in drafts:
            drafts[row.suite] = _Draft(row)
        drafts[row.suite].add(row)
    return {suite: drafts[suite].sheet() for suite in sorted(drafts)}


class _Draft:
    def __init__(self, first: Judgment) -> None:
        self._first, self._task = first, first.task
        self._index: dict[str, int] = {}
        self._facts: list[tuple[Any, str, str, str]] = []
        self._numbers = array("q")
        self._verdicts: list[Any] = []
        self._scores: list[tuple[float, ...] | None] = []
        self._shorter_is_better: set[str] = set()
        self._mined: set[str] = set()

    def add(self, row: Judgment) -> None:
        if row.item not in self._index:
            self._add_item(row)
        self._numbers.extend((self._index[row.item], row.sample, row.order == "ba", row.cut_off, bool(row.failure)))
        self._numbers.extend((bool(row.abstained), bool(row.handed_over)))
        self._verdicts.append(self._verdict(row))
        if self._task == "ranking":
            self._scores.append(ranking_scores(row))

    def sheet(self) -> Sheet:
        first, items = self._first, np.array(list(self._index), dtype=object)
        by_name = items.argsort()
        labels, slices, clusters, systems = np.array(self._facts, dtype=object)[by_name].T
        index, samples, swapped, cut_off, failed, abstained, handed_over = np.array(self._numbers).reshape(-1, 7).T
        is_cascade = first.handed_over is not None
        item_of = by_name.argsort()[index]
        order = np.lexsort((swapped, samples, item_of))
        return Sheet(
            task=self._task,
            protocol=first.protocol,
            items=items[by_name],
            labels=np.array(labels.tolist()),
            slices=slices,
            clusters=clusters,
            item_of=item_of[order],
            samples=samples[order],
            swapped=swapped[order] == 1,
            verdicts=np.array(self._verdicts)[order],
            cut_off=cut_off[order] == 1,
            scores=np.fromiter(self._scores, dtype=object)[order] if self._scores else None,
            systems=systems if any(systems) else None,
            # A cascade's pairs are in both orders throughout, whichever of its judges scores each response alone.
            pointwise=first.replies is not None and not (is_cascade and self._task == "pair" and swapped.any()),
            abstained=abstained[order] == 1 if first.abstained is not None or abstained.any() else None,
            handed_over=handed_over[order] == 1 if is_cascade else None,
            exam=first.exam,
            # Our own rows name their exam, and leave out the usual scale.
            scale=first.scale or (_USUAL_SCALE if first.exam else None),
            judged_by=first.judged_by,
            shorter_is_better=frozenset(self._shorter_is_better),
            failed=failed[order] == 1 if failed.any() else None,
            mined=frozenset(self._mined),
        )

    def _add_item(self, row: Judgment) -> None:
        item = intern(row.item)
        self._index[item] = len(self._facts)
        self._facts.append((row.label, intern(row.slice or ""), intern(row.cluster or ""), intern(row.system or "")))
        if row.shorter == row.label != "tie":
            self._shorter_is_better.add(item)
        if row.judged_by in row.mined_from:
            self._mined.add(item)

    def _verdict(self, row: Judgment) -> str | float:
        if row.verdict is None:
            return np.nan if self._task == "score" else ""
        if self._task == "pass_fail" and isinstance(row.verdict, float):
            middle = sum(row.scale or _USUAL_SCALE) / 2
            return "pass" if row.verdict > middle else "fail"
        return row.verdict
