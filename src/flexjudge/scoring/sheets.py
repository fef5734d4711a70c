"""One judge's judgments on one suite, as columns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexjudge.records.judgments import Judgment, Task

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Sheet:
    task: Task
    protocol: str | None
    # One entry for each item, sorted by name. An empty slice or cluster means none.
    items: NDArray[np.object_]
    labels: NDArray[Any]
    slices: NDArray[np.object_]
    clusters: NDArray[np.object_]
    # One entry for each judgment. An unreadable verdict is "", or NaN among numbers.
    item_of: Indices
    swapped: Mask
    verdicts: NDArray[Any]
    cut_off: Mask

    @property
    def readable(self) -> Mask:
        return np.asarray(~np.isnan(self.verdicts) if self.task == "score" else self.verdicts != "")

    @property
    def truth(self) -> NDArray[Any]:
        """The label of each judgment's item."""
        return self.labels[self.item_of]

    def per_item(self, values: NDArray[Any], where: Mask | None = None) -> Floats:
        """Each item's mean over its judgments, or NaN where it has none."""
        chosen = slice(None) if where is None else where
        index, size = self.item_of[chosen], len(self.items)
        with np.errstate(invalid="ignore"):
            return np.bincount(index, values[chosen], size) / np.bincount(index, minlength=size)

    def shown_first(self, outcomes: NDArray[Any]) -> Mask:
        """Whether each outcome names the response that was shown first."""
        return np.asarray(outcomes == np.where(self.swapped, "b", "a"))

    def shown_second(self, outcomes: NDArray[Any]) -> Mask:
        return np.asarray(outcomes == np.where(self.swapped, "a", "b"))

    def by_slice(self) -> dict[str, Mask]:
        return {name: self.slices == name for name in sorted(set(self.slices) - {""})}


def sheets_of(judgments: Iterable[Judgment]) -> dict[str, Sheet]:
    """A sheet for each suite, in order of name. Replies are not kept."""
    facts: dict[str, dict[str, tuple[Any, str, str]]] = defaultdict(dict)
    rows: dict[str, list[tuple[str, bool, int, Any, bool]]] = defaultdict(list)
    methods: dict[str, tuple[Task, str | None]] = {}
    for row in judgments:
        task, _ = methods.setdefault(row.suite, (row.task, row.protocol))
        facts[row.suite][row.item] = row.label, row.slice or "", row.cluster or ""
        verdict = row.verdict if row.verdict is not None else np.nan if task == "score" else ""
        rows[row.suite].append((row.item, row.order == "ba", row.sample, verdict, row.cut_off))
    return {suite: _sheet(*methods[suite], facts[suite], rows[suite]) for suite in sorted(rows)}


def _sheet(task: Task, protocol: str | None, facts: dict[str, Any], rows: list[Any]) -> Sheet:
    index = {name: number for number, name in enumerate(sorted(facts))}
    labels, slices, clusters = zip(*(facts[name] for name in index), strict=True)
    names, swapped, _, verdicts, cut_off = zip(*sorted(rows, key=lambda row: row[:3]), strict=True)
    return Sheet(
        task=task,
        protocol=protocol,
        items=np.array(list(index), dtype=object),
        labels=np.array(labels),
        slices=np.array(slices, dtype=object),
        clusters=np.array(clusters, dtype=object),
        item_of=np.array([index[name] for name in names]),
        swapped=np.array(swapped),
        verdicts=np.array(verdicts),
        cut_off=np.array(cut_off),
    )
