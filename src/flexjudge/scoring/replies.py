"""From a judgment's stored replies to its verdict."""

from collections import defaultdict
from collections.abc import Iterable
from string import ascii_lowercase

from flexjudge.errors import InputError
from flexjudge.judge.spellings import FOREIGN
from flexjudge.judge.verdicts import Form, Vote, read_vote
from flexjudge.records.base import quoted
from flexjudge.records.items import Order, Spelling
from flexjudge.records.judgments import Judgment

# A judge now and then strays from its format. A second spelling that reads more than this share is no stray.
_STRAY_SHARE = 0.05


def with_verdict(row: Judgment) -> Judgment:
    """The row with the verdict that its reply gives. A reply that was cut off, or that failed, gives none."""
    verdict = None if row.cut_off or row.failure else _verdict(row, row.spelling or "tags")
    return row.model_copy(update={"verdict": verdict})


def ranking_scores(row: Judgment) -> tuple[float, ...] | None:
    """What a judgment gives each response. Where only its ranking is known, the last gets 0 and each place 1 more."""
    if row.verdict is None:
        return None
    vote = _vote(row, row.spelling or "tags")
    if vote.scores and _ranking(vote.scores, row.order) == row.verdict:
        return vote.scores
    worst_first = str(row.verdict)[::-1]
    return tuple(float(worst_first.index(letter)) for letter in sorted(worst_first))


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
    vote = _vote(row, spelling)
    if row.task == "pair" or vote.scores is None:
        return vote.choice
    return _ranking(vote.scores, row.order) if row.task == "ranking" else vote.scores[0]


def _vote(row: Judgment, spelling: Spelling) -> Vote:
    form: Form
    match row.task:
        case "probe":
            return Vote()
        case "pair" if row.replies:
            form, replies = "pointwise", list(row.replies)
        case "ranking" if row.replies:
            form, replies = "singles", list(row.replies)
        case "ranking" if row.matches:
            form, replies = "matches", list(row.matches)
        case "pair" | "ranking":
            form, replies = row.task, [row.reply or ""]
        case _:
            form, replies = "score", [row.reply or ""]
    return read_vote(form, replies, row.order, len(str(row.label)), row.scale, spelling)


def _ranking(scores: tuple[float, ...], order: Order) -> str:
    """The responses' letters, best first. Equal scores stay in the order shown."""
    score_of = dict(zip(ascii_lowercase, scores, strict=False))
    shown = sorted(score_of, reverse=order == "ba")
    return "".join(sorted(shown, key=lambda letter: -score_of[letter]))
