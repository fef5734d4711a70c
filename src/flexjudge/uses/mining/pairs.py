"""Find the pairs for a hard benchmark, as VL-RewardBench was built."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge import judging
from flexjudge.models.session import Session
from flexjudge.records.base import Record, quoted
from flexjudge.records.items import Candidates, Pair, Question
from flexjudge.records.text import word_count
from flexjudge.records.unread import Unread
from flexjudge.scoring.metrics import ACCURACY
from flexjudge.scoring.sheets import Sheet
from flexjudge.uses.mining.drafts import Draft


def hard_items(judges: Mapping[str, Sheet]) -> list[str]:
    """The items on which most judgments of every judge are wrong."""
    (first_name, first), *others = judges.items()
    for name, sheet in others:
        if odd := set(first.items) ^ set(sheet.items):
            raise InputError(f"Only one of {first_name} and {name} has the item {quoted(min(odd))}.")
        if (differ := first.labels != sheet.labels).any():
            raise InputError(f"{first_name} and {name} have different labels for {quoted(first.items[differ][0])}.")
    wrong = [set(sheet.items[ACCURACY.per_item(sheet) < 0.5]) for sheet in judges.values()]
    return sorted(set.intersection(*wrong))


def similar_pairs(items: Iterable[Candidates], gap: float) -> Iterator[Pair]:
    """Pair answers whose word counts differ by at most `gap` of the longer, so that length gives nothing away."""
    for item in items:
        shared = item.model_dump(include=set(Question.model_fields))
        for (a, first), (b, second) in combinations(enumerate(item.responses), 2):
            shorter, longer = sorted((word_count(first), word_count(second)))
            if first != second and longer - shorter <= gap * longer:
                yield Pair(**shared | {"id": f"{item.id}/{a}-{b}"}, response_a=first, response_b=second)


class Paired(Record):
    questions: int = 0
    kept: int = 0
    """The questions that gave a pair."""
    pairs: int = 0


class PairCounts(Paired):
    """The pairs are not the file's mix, since some kinds of question seldom have answers of like length."""

    dropped: dict[str, int]
    """Questions, by reason."""
    slices: dict[str, Paired]


def pairing_of(items: Sequence[Candidates], gap: float) -> tuple[list[Pair], PairCounts]:
    found = [(item, list(similar_pairs([item], gap))) for item in items]
    counts: dict[str, list[int]] = defaultdict(list)
    dropped = Counter[str]()
    for item, pairs in found:
        counts[item.slice or "no slice"].append(len(pairs))
        if not pairs:
            are_alike = len(set(item.responses)) == 1
            dropped["the answers are the same" if are_alike else f"the lengths differ by over {gap:.0%}"] += 1
    slices = {name: _paired(counts[name]) for name in sorted(counts)} if any(item.slice for item in items) else {}
    whole = _paired([len(pairs) for _, pairs in found])
    return [pair for _, pairs in found for pair in pairs], PairCounts(**dict(whole), dropped=dropped, slices=slices)


def _paired(counts: Sequence[int]) -> Paired:
    return Paired(questions=len(counts), kept=sum(map(bool, counts)), pairs=sum(counts))


def drafted(judge: Session, pairs: Sequence[Pair], votes: int) -> Iterator[Draft]:
    """A draft has a label only where the judge gives the same one in both orders."""
    results = list(judging.compare(judge, pairs, votes))
    if explanation := Unread.among(results).explanation():
        progress.note(explanation)
    for pair, result in zip(pairs, results, strict=True):
        note = "(The judge saw the responses swapped.) " if result.shown == "ba" else ""
        label = result.verdict if result.orders_agree else None
        yield Draft(
            **pair.model_dump(),
            label=label,
            rationale=note + result.reasoning,
            labelled_by=f"model-labelled: {judge.model.name}",
        )
