"""Tell a file's format, and give its rows in ours."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from flexjudge.records.columns import Columns, Header
from flexjudge.scoring.formats import inspect_logs, rewards, vl_rewardbench
from flexjudge.sources.tables import PlacedRow, read_table

_OUR_HEADER = ("suite", "item", "label")
_POOL_HEADER = ("suite", "item")
_TABLES: dict[Header, Callable[[Iterable[PlacedRow]], Iterator[PlacedRow]]] = {
    vl_rewardbench.LMMS_EVAL_HEADER: vl_rewardbench.from_lmms_eval,
    vl_rewardbench.VLMEVALKIT_HEADER: vl_rewardbench.from_vlmevalkit,
    **dict.fromkeys(rewards.HEADERS, rewards.judgments),
}


def judgment_rows(path: Path, columns: Columns) -> Iterator[PlacedRow]:
    if inspect_logs.fits(path):
        return inspect_logs.judgments(path)
    rows = read_table(path, _OUR_HEADER, *_TABLES, _POOL_HEADER, columns=columns)
    place, first = next(rows)
    rows = chain([(place, first)], rows)
    if "label" in first:
        return rows
    reader = next((read for header, read in _TABLES.items() if first.keys() >= set(header)), None)
    return reader(rows) if reader else rows
