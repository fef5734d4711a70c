"""Ask the teacher about the prompts, one shard at a time."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from flexjudge.curation.selection import Selection
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Reply, Request
from flexjudge.models.session import Session
from flexjudge.params.judge import PromptParams
from flexjudge.params.profile import DistillParams
from flexjudge.records.items import ORDERS, Item, Pair, Trace

# As in "Assistant 1", "AI assistant #2" and "Assistants 1 and 2".
_ASSISTANT = re.compile(
    r"\b(?:AI )?assistant(?P<plural>s)?[ _]?#?(?P<first>[12])(?(plural)(?P<link> (?:and|or) )(?P<second>[12]))\b",
    re.IGNORECASE,
)
_LETTERS = {"1": "A", "2": "B"}


@dataclass(frozen=True)
class Teacher:
    session: Session
    params: DistillParams
    student: PromptParams
    """The prompt that the traces will be trained under."""

    def traces(self, prompts: Iterable[Pair], quota: Selection | None = None) -> Iterator[Trace]:
        """Each trace holds its item as it was shown, so its reply and its label speak of the same sides.

        With a `quota`, they end once that is full. The point depends only on the replies, so a second pass over
        cached ones ends at the same place.
        """
        orders = ORDERS if self.params.both_orders else ORDERS[:1]
        requests = Task().requests(prompts, self.session.settings.prompt, self.params.seeds, orders)
        between_checks = self.params.batch_size * len(self.params.seeds) * len(orders)
        with closing(self.session.ask(requests)) as replies:
            for asked, (request, reply) in enumerate(replies, 1):
                if reply:
                    trace = self._trace(request, reply)
                    if quota:
                        quota.add(trace)
                    yield trace
                if quota and asked % between_checks == 0 and quota.is_full():
                    return

    def _trace(self, request: Request, reply: Reply) -> Trace:
        """A field is written only where it says something. An answer key is never written."""
        assert isinstance(request.item, Pair)
        shown = request.item.shown(request.order)
        fields = shown.model_dump(include=set(Item.model_fields), exclude_defaults=True)
        # An empty response is still one.
        fields |= {"response_a": shown.response_a, "response_b": shown.response_b}
        if (spelling := self.session.settings.prompt.verdicts) != "tags":
            fields["spelling"] = spelling
        if reply.failure:
            fields["failure"] = reply.failure
        text = self._in_the_students_names(reply.text, shown)
        return Trace(**fields, reply=text, cut_off=reply.cut_off, seed=request.sample)

    def _in_the_students_names(self, reply: str, item: Pair) -> str:
        """JudgeLRM speaks of Assistant 1 and 2. A student that is shown A and B should not learn those names."""
        template = self.student.template.text if self.student.template else ""
        if any(_ASSISTANT.search(text) for text in (template, item.asked, item.response_a, item.response_b)):
            return reply
        return _ASSISTANT.sub(_as_response, reply)


def _as_response(name: re.Match[str]) -> str:
    first = _LETTERS[name["first"]]
    return f"Responses {first}{name['link']}{_LETTERS[name['second']]}" if name["plural"] else f"Response {first}"
