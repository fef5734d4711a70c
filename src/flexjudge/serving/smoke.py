"""Ask a served judge about a pair whose answer is plain."""

from flexjudge.judge.backends import Model
from flexjudge.judge.backends.endpoint import EndpointBackend
from flexjudge.judge.session import Session
from flexjudge.judge.tasks import Task
from flexjudge.judge.verdicts import parse_pair
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import quoted
from flexjudge.records.items import Item

TIMEOUT = 120


def smoke_failure(url: str, settings: JudgeSettings, item: Item) -> str | None:
    """What went wrong, or None. Decoding is greedy, so that chance cannot undo a release."""
    judge = Session(
        Model(url, lambda greedy: EndpointBackend(url, greedy, TIMEOUT, any_key=False)), settings.changed(temperature=0)
    )
    for request, reply in judge.ask(Task().requests([item], settings.prompt)):
        verdict = parse_pair(reply.text) if reply and not reply.cut_off else None
        if verdict is None or verdict.of_item(request.order) != item.label:
            return f"it misjudged a known pair, replying {quoted(reply.text if reply else '')}"
    return None
