"""From another tool's prompt, which is a string or chat messages, to a question and its media."""

from collections.abc import Iterable, Mapping
from typing import Any

from flexjudge.records.items import MEDIA_KINDS
from flexjudge.sources.messages import tool_calls_of

Conversation = str | Iterable[Mapping[str, Any]]

# A captioning prompt may be a picture with no words.
_OF_MEDIA_ALONE = "Describe this."


def question_of(prompt: Conversation) -> str:
    """One message's text, or a transcript of several."""
    if isinstance(prompt, str):
        return prompt
    turns = [(message["role"], _text(message)) for message in prompt]
    if len(turns) == 1:
        return turns[0][1] if turns[0][1].strip() else _OF_MEDIA_ALONE
    return "\n\n".join(f"{role}: {text}" for role, text in turns)


def response_of(completion: Conversation) -> str:
    """What the assistant said. What its tools returned is not its work."""
    if isinstance(completion, str):
        return completion
    return "\n\n".join(filter(None, (_text(message) for message in completion if message["role"] == "assistant")))


def media_of(prompt: Conversation) -> dict[str, list[Any]]:
    """The media that are placed in the messages, by kind."""
    parts = [] if isinstance(prompt, str) else [part for message in prompt for part in _parts(message)]
    found = {kind: [medium for part in parts if (medium := _medium(part, kind)) is not None] for kind in MEDIA_KINDS}
    return {kind: media for kind, media in found.items() if media}


def _medium(part: Mapping[str, Any], kind: str) -> Any:
    if part["type"] == f"{kind}_url":
        return part[f"{kind}_url"]["url"]
    if part["type"] == "input_audio" and kind == "audio":
        return f"data:audio/{part['input_audio']['format']};base64,{part['input_audio']['data']}"
    if part["type"] == kind:
        return next((part[key] for key in (kind, "url", "path") if part.get(key) is not None), None)
    return None


def _text(message: Mapping[str, Any]) -> str:
    texts = [part["text"] for part in _parts(message) if part["type"] in ("text", "input_text", "output_text")]
    return "\n".join(filter(None, [*texts, tool_calls_of(message)]))


def _parts(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    content = message.get("content")
    if content is None:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
