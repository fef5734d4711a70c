"""Read a judgments file from any harness."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase

from flexjudge.errors import InputError
from flexjudge.judge.matches import match_scores
from flexjudge.judge.verdicts import parse_pair, parse_scores
from flexjudge.records.base import quoted, validated
from flexjudge.records.items import Order, Spelling, winner
from flexjudge.records.judgments import Judgment
from flexjudge.records.tables import read_table


def read_judgments(path: Path, reparse: bool = False) -> Iterator[Judgment]:
    """Yield rows that agree with each other. With `reparse`, a stored reply counts and its stored verdict does not."""
    seen: dict[tuple[str, str, int], set[str]] = defaultdict(set)
    items: dict[str, dict[str, int]] = defaultdict(dict)
    suites: dict[str, tuple[object, ...]] = {}
    for place, cells in read_table(path, ("suite", "item", "label")):
        if not cells.keys() & {"verdict", "reply", "replies", "matches"}:
            raise InputError(f"{place}: verdict is missing. Give a verdict, null if unreadable, or the raw reply.")
        if isinstance(verdict := cells.get("verdict"), str) and verdict.strip().lower() in ("null", "none"):
            cells["verdict"] = None
        elif verdict == "" and cells.get("reply"):
            del cells["verdict"]
        row = validated(Judgment, cells, place)
        item, drawn = sys.intern(row.item), seen[row.suite, row.order, row.sample]
        if item in drawn:
            raise InputError(f"{place}: item {quoted(item)} already has a row with this suite, order and sample.")
        drawn.add(item)
        facts = hash(repr((row.label, row.slice, row.cluster, row.system)))
        if items[row.suite].setdefault(item, facts) != facts:
            raise InputError(f"{place}: item {quoted(item)} has another label, slice or cluster in an earlier row.")
        method = row.task, row.protocol, row.replies is None
        if suites.setdefault(row.suite, method) != method:
            raise InputError(f"{place}: suite {quoted(row.suite)} has another protocol or kind of label further up.")
        yield with_verdict(row) if "verdict" not in cells or (reparse and not row.probe) else row


def with_verdict(row: Judgment) -> Judgment:
    """The row with the verdict that its reply gives. A reply that was cut off, or that failed, gives none."""
    verdict = None if row.cut_off or row.failure else _verdict(row, row.spelling or "tags")
    return row.model_copy(update={"verdict": verdict})


def _verdict(row: Judgment, spelling: Spelling) -> str | float | None:
    reply = row.reply or ""
    match row.task:
        case "pair" if row.replies:
            first, second = (parse_scores(alone, 1, row.scale, spelling) for alone in row.replies)
            return winner(first[0], second[0]) if first and second else None
        case "pair":
            verdict = parse_pair(reply, spelling)
            return verdict.of_item(row.order) if verdict else None
        case "score":
            scores = parse_scores(reply, 1, row.scale, spelling)
            return scores[0] if scores else None
        case "ranking" if row.matches:
            return _ranking(match_scores(row.matches, len(str(row.label)), spelling), row.order)
        case "ranking":
            return _ranking(parse_scores(reply, len(str(row.label)), row.scale, spelling), row.order)
        case _:
            return None


def _ranking(scores: list[float] | None, order: Order) -> str | None:
    """The responses' letters, best first, from their scores in the order shown."""
    if not scores:
        return None
    letters = ascii_lowercase[: len(scores)]
    score_of = dict(zip(letters if order == "ab" else reversed(letters), scores, strict=True))
    return "".join(sorted(score_of, key=lambda letter: -score_of[letter]))
