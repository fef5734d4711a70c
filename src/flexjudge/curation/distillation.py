"""Ask the teacher about the prompts, one shard at a time."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

from flexjudge.curation.selection import Selection
from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.session import Session
from flexjudge.judge.tasks import Task
from flexjudge.params.profile import DistillParams
from flexjudge.records.items import ORDERS, Item, Spelling, Trace


def traces_of(
    teacher: Session, items: Iterable[Item], params: DistillParams, shard: int, quota: Selection | None
) -> Iterator[Trace]:
    """Each trace holds its item as it was shown, so its reply and its label speak of the same sides.

    With a `quota`, the shard ends once that is full. The point depends only on the replies, so a second pass over
    cached ones ends at the same place.
    """
    orders = ORDERS if params.both_orders else ORDERS[:1]
    prompts = islice(items, shard, None, params.shards)
    requests = Task().requests(prompts, teacher.settings.prompt, params.seeds, orders)
    between_checks = params.batch_size * len(params.seeds) * len(orders)
    with closing(teacher.ask(requests)) as replies:
        for asked, (request, reply) in enumerate(replies, 1):
            if reply:
                trace = _trace(request, reply, teacher.settings.prompt.verdicts)
                if quota:
                    quota.add(trace)
                yield trace
            if quota and asked % between_checks == 0 and quota.is_full():
                return


def _trace(request: Request, reply: Reply, spelling: Spelling) -> Trace:
    """A field is written only where it says something. An answer key is never written."""
    assert isinstance(request.item, Item)
    shown = request.item.shown(request.order)
    fields = shown.model_dump(include=set(Item.model_fields), exclude_defaults=True)
    # An empty response is still one.
    fields |= {"response_a": shown.response_a, "response_b": shown.response_b}
    if spelling != "tags":
        fields["spelling"] = spelling
    if reply.failure:
        fields["failure"] = reply.failure
    return Trace(**fields, reply=reply.text, cut_off=reply.cut_off, seed=request.sample)
