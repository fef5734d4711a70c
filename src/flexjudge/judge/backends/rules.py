"""A teacher that is no model: it writes its reasoning from the item's label."""

from collections.abc import Sequence

from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.prompts import inert
from flexjudge.judge.verdicts import write_reply
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.items import Item


class RulesBackend:
    """For questions with one short right answer. Models small enough for a laptop are at chance as teachers."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._answer = settings.prompt.answer

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        return [self._reply(request) for request in requests]

    def _reply(self, request: Request) -> Reply | None:
        if not isinstance(request.item, Item) or request.item.label not in ("a", "b"):
            return None
        item = request.item.shown(request.order)
        first, second = inert(item.response_a), inert(item.response_b)
        # Stating the answer before comparing is what carries over to images. A bare verdict does not.
        if item.label == "a":
            reasoning, scores = f"It is {first}. A gives {first}: yes. B gives {second}: no.", (9, 2)
        else:
            reasoning, scores = f"It is {second}. A gives {first}: no. B gives {second}: yes.", (2, 9)
        if self._answer == "choice":
            return Reply(write_reply(reasoning, item.label.upper()))
        return Reply(write_reply(reasoning, *(f"{score:g}" for score in item.scores or scores)))
