"""Ask a served judge about a pair whose answer is plain."""

from flexjudge.judge.backends import Request
from flexjudge.judge.backends.endpoint import EndpointBackend
from flexjudge.judge.prompts import pair_prompt
from flexjudge.judge.verdicts import parse_pair
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.profile import Source
from flexjudge.records.base import quoted
from flexjudge.records.items import ORDERS, Item
from flexjudge.synthetic.sources import load_items

TIMEOUT = 120


def known_pair(sees: bool) -> Item:
    return load_items(Source(source="generated:images" if sees else "generated:scenes", limit=1), Item)[0]


def smoke_failure(url: str, settings: JudgeSettings, item: Item) -> str | None:
    """What went wrong, or None. Decoding is greedy, so that chance cannot undo a release."""
    decoding = settings.judge.decoding.model_copy(update={"temperature": 0})
    greedy = settings.model_copy(update={"judge": settings.judge.model_copy(update={"decoding": decoding})})
    requests = [Request(item, order, 0, pair_prompt(item.shown(order), settings.prompt)) for order in ORDERS]
    for request, reply in zip(requests, EndpointBackend(url, greedy, TIMEOUT).generate(requests), strict=True):
        verdict = parse_pair(reply.text) if reply and not reply.cut_off else None
        if verdict is None or verdict.of_item(request.order) != item.label:
            return f"it misjudged a known pair, replying {quoted(reply.text if reply else '')}"
    return None
