"""Find the pairs for a hard benchmark, as VL-RewardBench was built."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge import judging
from flexjudge.models.session import Session
from flexjudge.records.base import quoted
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
