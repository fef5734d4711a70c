"""Read a chat completion."""

import re
from collections.abc import Iterator
from math import exp, isnan
from typing import Any

from flexjudge.models.backend import FILTERED, Reply, Request, Token
from flexjudge.models.endpoint.faults import Fault, FaultKind
from flexjudge.models.endpoint.parameters import START, Changes
from flexjudge.records.usage import Usage

_ENDED_BY_A_FILTER = {"content_filter", "refusal", "safety", "recitation", "prohibited_content", "blocklist"}
_ENDED_BY_THE_LIMIT = {"length", "max_tokens", "model_length"}
_ENDED_BY_AN_ERROR = {"error", "abort"}
_COUNTS = "prompt_tokens", "cached_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
_THINK_TAG = re.compile(r"</?think>", re.IGNORECASE)


def reply_of(completion: Any, request: Request, changes: Changes) -> Reply:
    """Raises a Fault where the completion holds no reply."""
    choice = _only_choice(completion)
    usage = _usage(completion, changes)
    ending = str(choice.get("finish_reason")).lower()
    message = _object(choice.get("message"))
    if ending in _ENDED_BY_A_FILTER or (message.get("refusal") and not message.get("content")):
        return Reply("", failure=FILTERED, usage=usage)
    cut_off = ending in _ENDED_BY_THE_LIMIT
    reasoning, content = _reasoning(message), _text(message.get("content"))
    if ending in _ENDED_BY_AN_ERROR or (content is None and not reasoning and not cut_off):
        raise Fault(FaultKind.BROKEN, f"its reply has no whole message, and the finish reason {ending}")
    start, content, tokens = request.prompt.start, content or "", _tokens(choice)
    # Some hosts take a start for a finished turn, or send it back with the rest.
    if START in changes or (start.strip() and content.lstrip().startswith(start.strip())):
        start = ""
    if not (reasoning and request.wants_reasoning) or "</think>" in content:
        return Reply(start + content, cut_off, usage=usage, tokens=tokens)
    # The server has taken the reasoning out of the text. Put it back, as the model wrote it.
    if start.lstrip().startswith("<think>"):
        return Reply(f"{start}{reasoning}</think>{content.lstrip()}", cut_off, usage=usage, tokens=tokens)
    return Reply(f"<think>{reasoning}</think>{(start + content).lstrip()}", cut_off, usage=usage, tokens=tokens)


def counts_of(completion: Any) -> tuple[int, int]:
    """The prompt's tokens, and those that the host had cached. Some leave the second out of the first."""
    usage = _object(_object(completion).get("usage"))
    counts = _object(usage.get("prompt_tokens_details")) | usage
    read, *cached = (count if isinstance(count := counts.get(name), int) else 0 for name in _COUNTS)
    return read, sum(cached)


def _tokens(choice: dict[str, Any]) -> tuple[Token, ...] | None:
    """None where the endpoint gives no log-probabilities, or none but those of the tokens that it wrote."""
    entries = _object(choice.get("logprobs")).get("content")
    if not isinstance(entries, list):
        return None
    written = list(map(_object, entries))
    if written and not any(next(_chances(entry.get("top_logprobs")), None) for entry in written):
        return None
    return tuple(map(_token, written))


def _token(entry: dict[str, Any]) -> Token:
    """A token that was sampled need not be among the likeliest."""
    text, chances = _text(entry.get("token")) or "", tuple(_chances(entry.get("top_logprobs")))
    is_listed = any(other == entry.get("token") for other, _ in chances)
    return Token(text, chances if is_listed else (*chances, *_chances([entry])))


def _chances(likeliest: Any) -> Iterator[tuple[str, float]]:
    for entry in likeliest if isinstance(likeliest, list) else ():
        match entry:
            case {"token": str(text), "logprob": int(logprob) | float(logprob)} if not isnan(logprob):
                yield text, exp(min(logprob, 0))


def _only_choice(completion: Any) -> dict[str, Any]:
    match completion:
        case {"choices": [dict(choice)]}:
            return choice
        case {"choices": list(choices)} if len(choices) != 1:
            raise Fault(FaultKind.BROKEN, f"it gave {len(choices)} choices for one request")
        case _:
            raise Fault(FaultKind.BROKEN, f"its reply is not a chat completion: {completion}")


def _reasoning(message: dict[str, Any]) -> str:
    """A model that muses on the format quotes our tags, which would end its reasoning early."""
    parts = message["content"] if isinstance(message.get("content"), list) else []
    thinking = "".join(_text(_object(part).get("thinking")) or "" for part in parts)
    reasoning = _text(message.get("reasoning")) or _text(message.get("reasoning_content")) or thinking
    return _THINK_TAG.sub("", reasoning).rstrip()


def _text(content: Any) -> str | None:
    """Text comes as a string, or as a list of parts."""
    if isinstance(content, list):
        return "".join(_text(_object(part).get("text")) or "" for part in content)
    # JSON can hold half of a character, which no file can.
    return content.encode(errors="replace").decode() if isinstance(content, str) else None


def _usage(completion: dict[str, Any], changes: Changes) -> Usage:
    counts = {name: count for name, count in _object(completion.get("usage")).items() if isinstance(count, int)}
    return Usage(
        served_model=_text(completion.get("model")) or None,
        prompt_tokens=counts.get("prompt_tokens", 0),
        completion_tokens=counts.get("completion_tokens", 0),
        changed_parameters=changes,
    )


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
