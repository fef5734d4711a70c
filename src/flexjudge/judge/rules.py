"""A teacher that is no model: it writes its reasoning from the item's label."""

from collections.abc import Sequence

from flexjudge.judge.parsing import write_reply
from flexjudge.judge.prompts import inert
from flexjudge.models.backend import Reply, Request
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.items import Item
from flexjudge.records.keys import CheckedItem, KeyedItem

_RIGHT, _WRONG = 9, 2


class RulesBackend:
    """For short right answers and generated descriptions. Models of a laptop's size are at chance as teachers."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._prompt = settings.prompt

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        return [self._reply(request) for request in requests]

    def _reply(self, request: Request) -> Reply | None:
        if not isinstance(request.item, Item):
            return None
        item = request.item.shown(request.order)
        if isinstance(item, KeyedItem):
            reasoning = _from_key(item)
        elif isinstance(item, CheckedItem):
            reasoning = _from_errors(item)
        elif item.label in ("a", "b"):
            reasoning = _from_label(item)
        else:
            return None
        return Reply(write_reply(reasoning, *self._answers(item), spelling=self._prompt.verdicts))

    def _answers(self, item: Item) -> list[str]:
        if self._prompt.answer == "choice":
            return ["tie" if item.label == "tie" else item.label.upper()]
        scores = item.scores or ((_RIGHT, _WRONG) if item.label == "a" else (_WRONG, _RIGHT))
        return [f"{score:g}" for score in scores]


# Stating the answer before comparing is what carries over to images. A bare verdict does not.
def _from_key(item: KeyedItem) -> str:
    """Each response is put in a word or two, so that a long one is judged by what it claims."""
    steps = [f"{item.lead} {item.truth}."]
    for letter, response in zip("AB", (item.response_a, item.response_b), strict=True):
        claim = item.claims[response]
        steps.append(f"{letter} says {claim}: {'yes' if claim == item.truth else 'no'}.")
    return " ".join(steps)


def _from_errors(item: CheckedItem) -> str:
    steps = []
    for letter, response in zip("AB", (item.response_a, item.response_b), strict=True):
        errors = ", and ".join(item.errors[response])
        finding = f"wrongly claims {errors}" if errors else "matches the scene"
        steps.append(f"Response {letter} {finding}.")
    return " ".join(steps)


def _from_label(item: Item) -> str:
    """With no key, the better response stands for the answer."""
    first, second = inert(item.response_a), inert(item.response_b)
    if item.label == "a":
        return f"It is {first}. A gives {first}: yes. B gives {second}: no."
    return f"It is {second}. A gives {first}: no. B gives {second}: yes."
