"""From a judgment's stored replies to its verdict."""

from collections import defaultdict
from collections.abc import Iterable
from string import ascii_lowercase

from flexjudge.errors import InputError
from flexjudge.judge.matches import match_scores
from flexjudge.judge.parsing import parse_pair, parse_scores
from flexjudge.judge.spellings import FOREIGN
from flexjudge.records.base import quoted
from flexjudge.records.items import Order, Spelling, winner
from flexjudge.records.judgments import Judgment

# A judge now and then strays from its format. A second spelling that reads more than this share is no stray.
_STRAY_SHARE = 0.05


def with_verdict(row: Judgment) -> Judgment:
    """The row with the verdict that its reply gives. A reply that was cut off, or that failed, gives none."""
    verdict = None if row.cut_off or row.failure else _verdict(row, row.spelling or "tags")
    return row.model_copy(update={"verdict": verdict})


def has_our_tags(row: Judgment) -> bool:
    return any("<answer>" in reply.lower() for reply in (row.reply or "", *(row.replies or ()), *(row.matches or ())))


def spellings_of(rows: Iterable[Judgment], place: str) -> dict[str, Spelling]:
    """For each suite with none of our tags, the one other spelling that fits its replies."""
    tagged: set[str] = set()
    readings: dict[str, dict[Spelling, set[tuple[int, object]]]] = defaultdict(dict)
    for number, row in enumerate(rows):
        if has_our_tags(row):
            tagged.add(row.suite)
        for spelling in () if row.suite in tagged else FOREIGN:
            if (verdict := _verdict(row, spelling)) is not None:
                readings[row.suite].setdefault(spelling, set()).add((number, verdict))
    return {
        suite: _only_spelling(found, f"{place}: the suite {quoted(suite)}")
        for suite, found in readings.items()
        if suite not in tagged
    }


def _only_spelling(readings: dict[Spelling, set[tuple[int, object]]], place: str) -> Spelling:
    best = max(readings, key=lambda spelling: len(readings[spelling]))
    for rival, read in readings.items():
        if len(read - readings[best]) > _STRAY_SHARE * len(readings[best]):
            raise InputError(f"{place} has verdicts both as {best} and as {rival}. Name one in a column `spelling`.")
    return best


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
