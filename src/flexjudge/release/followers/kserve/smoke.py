"""Ask a served judge about a pair whose answer is plain, through the routes that its callers use."""

from dataclasses import replace

from flexjudge.errors import ServiceError
from flexjudge.judge.asks import MEDIA_FIELDS, ask_of
from flexjudge.judge.remote import VerdictClient
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import quoted
from flexjudge.records.items import Item, winner

SAMPLED_VOTES = 9
"""In each order, for a version that samples, so that one unlucky reply cannot undo a release."""


def smoke_failure(client: VerdictClient, weights: str, settings: JudgeSettings, item: Item) -> str | None:
    """What went wrong, or None. Raises ServiceError while these weights are not the ones that answer."""
    ask = ask_of(item.model_dump(include={"question", "response_a", "response_b", *MEDIA_FIELDS}))
    votes = SAMPLED_VOTES if settings.judge.decoding.temperature else 1
    (reply,) = client.replies([replace(ask, votes=votes)])
    if "error" in reply:
        raise ServiceError(f"{client.url} refused a known pair: {reply['error']}")
    if reply.get("weights") != weights:
        raise ServiceError(f"{client.url} still answers with other weights")
    if reply.get("abstained") and reply["margin"] is None:
        return f"it abstained on a known pair. {reply['cause']}"
    # The threshold was set on other traffic, so an abstention counts by the verdict that it held back.
    verdict = winner(reply["margin"], 0) if reply.get("abstained") else reply["verdict"]
    if verdict != item.label or not reply["orders_agree"]:
        return f"it misjudged a known pair, replying {quoted(reply['reasoning'])}"
    return None
