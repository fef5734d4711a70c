"""Ask the teacher about the prompts, one shard at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice

from flexjudge.curation.selection import Selection
from flexjudge.judge.session import Session
from flexjudge.judge.tasks import Task
from flexjudge.params.profile import DistillParams
from flexjudge.records.items import ORDERS, Item, Trace


def traces_of(
    teacher: Session, items: Iterable[Item], params: DistillParams, shard: int, quota: Selection | None
) -> Iterator[Trace]:
    """Each trace holds its item as it was shown, so its reply and its label speak of the same sides.

    With a `quota`, the shard ends once that is full. The point depends only on the replies, so a second pass over
    cached ones ends at the same place.
    """
    remaining, orders = islice(items, shard, None, params.shards), ORDERS[: 1 + params.both_orders]
    while chunk := list(islice(remaining, params.batch_size)):
        for request, reply in teacher.ask(Task().requests(chunk, teacher.settings.prompt, params.seeds, orders)):
            if reply and isinstance(request.item, Item):
                shown = request.item.shown(request.order)
                fields = shown.model_dump(exclude_defaults=True) | shown.model_dump(
                    include={"response_a", "response_b"}
                )
                trace = Trace(**fields, reply=reply.text, cut_off=reply.cut_off, seed=request.sample)
                if quota:
                    quota.add(trace)
                yield trace
        if quota and quota.is_full():
            return
