"""Ask the teacher about every prompt."""

from collections.abc import Iterator, Sequence

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge.session import Session
from flexjudge.records.items import ORDERS, Item, Trace


def traces_of(teacher: Session, items: Sequence[Item]) -> Iterator[Trace]:
    """A trace for each order. It holds the item as it was shown, so its reply and its label speak of the same sides."""
    answered = False
    for done, (request, reply) in enumerate(teacher.judge_pairs(items), 1):
        progress.tick("traces", done, len(ORDERS) * len(items))
        if reply:
            answered = True
            shown = request.item.shown(request.order).model_dump(exclude_none=True)
            yield Trace(**shown, reply=reply.text, cut_off=reply.cut_off)
    if not answered:
        raise InputError(f"The teacher {teacher.model.name} has a reply for none of the prompts. Check their ids.")
