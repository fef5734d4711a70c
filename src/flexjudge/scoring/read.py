"""Read a judgments file from any harness."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import quoted, validated
from flexjudge.records.columns import AS_NAMED, Columns, is_blank
from flexjudge.records.items import MEDIA_KINDS, Spelling, cluster_digest, shorter_of
from flexjudge.records.judgments import Judgment
from flexjudge.scoring.formats.rows import judgment_rows
from flexjudge.scoring.replies import has_our_tags, spellings_of
from flexjudge.scoring.replies import with_verdict as with_verdict

_ANSWERS = {"verdict", "reply", "replies", "matches", "failure"}


def read_judgments(
    path: Path, reparse: bool = False, columns: Columns = AS_NAMED, kind: type[Judgment] = Judgment
) -> Iterator[Judgment]:
    """Yield rows that agree with each other. With `reparse`, a stored reply counts and its stored verdict does not.

    Otherwise a reply is read only where its row has no `verdict` at all. A null or blank one says "unreadable".
    """
    consistency, spellings = _Consistency(), _Spellings(path, columns, kind)
    unused_replies = Counter[str]()
    for place, row, has_verdict in _rows(path, columns, kind):
        consistency.require(row, place)
        if reparse and not row.probe:
            yield with_verdict(row)
        elif not has_verdict:
            yield with_verdict(spellings.applied(row))
        else:
            if row.verdict is None and with_verdict(row).verdict is not None:
                unused_replies[row.suite] += 1
            yield row
    for suite, count in unused_replies.items():
        progress.note(
            f"{path}: {count:,} rows of {suite} count as unreadable, since their verdict is empty. "
            "To have their replies read, remove the column verdict."
        )


def _rows(path: Path, columns: Columns, kind: type[Judgment]) -> Iterator[tuple[str, Judgment, bool]]:
    """Each with its place, and whether it states a verdict."""
    for place, cells in judgment_rows(path, columns):
        if not cells.keys() & _ANSWERS:
            raise InputError(f"{place}: verdict is missing. Give a verdict, null if unreadable, or the raw reply.")
        if kind is Judgment and is_blank(cells.get("label")):
            raise InputError(f"{place}: label is missing. Only `flexjudge gate --pool` takes pairs that have none.")
        for column in cells.keys() & {"label", "verdict"}:
            cells[column] = columns.meaning(cells[column], f"{place}: {column}")
        if cells.get("finish_reason") == "length":
            cells["cut_off"] = True
        if isinstance(verdict := cells.get("verdict"), str) and verdict.strip().lower() in ("null", "none"):
            cells["verdict"] = None
        if is_blank(cells.get("cluster")) and not is_blank(cells.get("question")):
            cells["cluster"] = _cluster_of(cells)
        responses = cells.get("response_a"), cells.get("response_b")
        if is_blank(cells.get("shorter")) and isinstance(responses[0], str) and isinstance(responses[1], str):
            cells["shorter"] = shorter_of(responses[0], responses[1])
        yield place, validated(kind, cells, place), "verdict" in cells


def _cluster_of(cells: dict[str, Any]) -> str:
    media = [str(cells[kind]) for kind in MEDIA_KINDS if cells.get(kind)]
    asked = (str(cells[column]) for column in ("context", "question") if not is_blank(cells.get(column)))
    smiles = None if is_blank(cells.get("smiles")) else str(cells["smiles"])
    return cluster_digest(media, " ".join(asked), smiles)[:12]


class _Consistency:
    """What the rows so far have said."""

    def __init__(self) -> None:
        self._drawn: dict[tuple[str, str, int], set[str]] = defaultdict(set)
        self._items: dict[str, dict[str, int]] = defaultdict(dict)
        self._suites: dict[str, tuple[object, ...]] = {}

    def require(self, row: Judgment, place: str) -> None:
        item, drawn = sys.intern(row.item), self._drawn[row.suite, row.order, row.sample]
        if item in drawn:
            raise InputError(f"{place}: item {quoted(item)} already has a row with this suite, order and sample.")
        drawn.add(item)
        facts = hash(repr((row.label, row.slice, row.cluster, row.system)))
        if self._items[row.suite].setdefault(item, facts) != facts:
            raise InputError(
                f"{place}: item {quoted(item)} has another label, slice, cluster or question in an earlier row."
            )
        is_on_no_known_scale = row.task == "pass_fail" and not (row.scale or row.exam)
        if is_on_no_known_scale and isinstance(row.verdict, float) and not 1 <= row.verdict <= 10:
            raise InputError(
                f"{place}: verdict {row.verdict:g} is off the scale of 1 to 10. Write pass or fail, or give a column "
                "`scale` such as [0, 1]."
            )
        method = row.task, row.protocol, row.exam, row.replies is None or row.handed_over is not None
        if self._suites.setdefault(row.suite, method) != method:
            raise InputError(
                f"{place}: suite {quoted(row.suite)} has another protocol, exam or kind of label further up."
            )


class _Spellings:
    """The spelling of each suite's raw replies. It takes a pass over the file, so it is found only when needed."""

    def __init__(self, path: Path, columns: Columns, kind: type[Judgment]) -> None:
        self._path, self._columns, self._kind = path, columns, kind

    def applied(self, row: Judgment) -> Judgment:
        if row.spelling or has_our_tags(row) or row.suite not in self._found:
            return row
        return row.model_copy(update={"spelling": self._found[row.suite]})

    @cached_property
    def _found(self) -> dict[str, Spelling]:
        rows = (row for _, row, _ in _rows(self._path, self._columns, self._kind) if not row.spelling)
        found = spellings_of(rows, str(self._path))
        for suite, spelling in found.items():
            progress.note(f"{self._path}: reading the verdicts of {suite} in the spelling {spelling}")
        return found
