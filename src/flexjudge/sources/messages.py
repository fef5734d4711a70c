"""A cell of chat messages as turns, in the forms of OpenAI, Anthropic, Gemini, ShareGPT and Hugging Face.

What a message holds either reaches its turn, or is an error that names it.
"""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.cells import is_empty, written_list, written_object
from flexjudge.records.columns import plain_names
from flexjudge.records.items import MEDIA_KINDS, MediaKind
from flexjudge.records.text import word_count

_SPEAKERS = {"human": "User", "gpt": "Assistant", "model": "Assistant"}
_ANSWERERS = {"Assistant", "Function_call", "Tool_call", "Bot", "Ai"}
# Anthropic's HH-RLHF. A spreadsheet may have trimmed the empty lines at its start.
_TRANSCRIPT_TURN = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant): ?")
# Where such a cell is no list, it was cut short or holds objects that Python prints its own way.
_PRINTED_MESSAGES = re.compile(r"\s*\[\{'(?:role|content|from|value)':")

_ROLES = ("role", "from")
_CONTENTS = ("content", "value", "text", "parts", "refusal")
_REASONINGS = ("reasoning_content", "reasoning", "thinking")
_CALLS = ("tool_calls", "function_call", "function_response", "functionCall", "functionResponse")
_ATTACHED = {name: kind for kind in MEDIA_KINDS for name in (kind, f"{kind}s")}
_BOOKKEEPING = {*_ROLES, "type", "name", "id", "call_id", "tool_call_id", "tool_use_id", "index", "signature"}
_ALWAYS_CONTENT = {"attachments", "files", "documents", "inline_data", "inlineData", "file_data", "fileData"}
_WORDS_OF_PROSE = 4

_TEXT_TYPES = {"text", "input_text", "output_text", "refusal", "thinking", "reasoning", "tool_result"}
_CALL_TYPES = {"tool_use", "server_tool_use", "tool_call", "function_call", "function"}
_RESULT_TYPES = {"function_call_output", "tool_response"}
_MEDIA_TYPES = {name: kind for kind in MEDIA_KINDS for name in (kind, f"{kind}_url", f"input_{kind}")}
_SOURCES = (*_MEDIA_TYPES, "url", "path", "value", "source")


def mark_of(kind: MediaKind) -> str:
    """Stands in a turn's text where a part was a medium."""
    return f"\ufffc{kind}\ufffc"


@dataclass(frozen=True)
class Turn:
    speaker: str
    text: str
    media: tuple[tuple[MediaKind, Any], ...] = ()
    """For each mark in the text, what a media cell would hold, or None where the part only keeps a medium's place."""
    unshown: Mapping[str, Any] = field(default_factory=dict)
    """The message's other fields, such as a rating."""

    @property
    def is_answer(self) -> bool:
        return self.speaker in _ANSWERERS

    def is_like(self, other: "Turn") -> bool:
        """Whether they differ at most in spacing."""
        return (self.speaker, self.text.split(), self.media) == (other.speaker, other.text.split(), other.media)


def as_text(turns: list[Turn]) -> str:
    """One turn needs no speaker."""
    return turns[0].text if len(turns) == 1 else "\n\n".join(f"{turn.speaker}: {turn.text}" for turn in turns)


def holds_messages(cell: Any) -> bool:
    """Also where they are written out, as in a CSV cell."""
    listed = [cell] if isinstance(cell, dict) else written_list(cell)
    if isinstance(listed, str):
        return bool(_PRINTED_MESSAGES.match(listed))
    return isinstance(listed, list) and bool(listed) and all(map(_is_message, listed))


def written_answer(cell: Any) -> dict[str, Any] | None:
    """The one message of the assistant that a text cell holds, as a CSV cell would."""
    message = written_object(cell)
    return message if _is_message(message) and _speaker_of(message) in _ANSWERERS else None


def tool_calls_of(message: Mapping[str, Any]) -> str:
    """A call of a tool is part of what the assistant said, so the judge must see it."""
    return "\n".join(_as_json(message[key]) for key in _CALLS if message.get(key))


@dataclass(frozen=True)
class ChatReader:
    """Reads the cells of one row."""

    place: str
    ignored: Collection[str] = ()
    """Fields of messages that the user has left out."""

    def turns(self, cell: Any, column: str, speaker: str) -> list[Turn]:
        """At least one. Plain text is one turn of `speaker`."""
        listed = [cell] if isinstance(cell, dict) else written_list(cell)
        if holds_messages(listed):
            return self._messages(listed, column)
        if isinstance(cell, list) and cell and all(isinstance(entry, dict) and "type" in entry for entry in cell):
            return [self._turn({"role": speaker, "content": cell}, column)]
        if isinstance(cell, list) and len(cell) == 1:
            return self.turns(cell[0], column, speaker)
        if isinstance(cell, list) and cell and all(isinstance(entry, str) for entry in cell):
            raise InputError(
                f"{self.place}: {column} has {len(cell)} texts, which could be the turns of one conversation or "
                "separate responses. Give each turn a role and content, or each pair a row."
            )
        if not isinstance(cell, str | int | float) or (isinstance(cell, float) and math.isnan(cell)):
            raise InputError(
                f"{self.place}: {column} is neither text nor messages with a role and content. "
                f"To read a field inside it, give --column {column}={column}.FIELD."
            )
        return _transcript(str(cell), is_prompt=speaker == "User") or [Turn(speaker, str(cell))]

    def _messages(self, listed: Any, column: str) -> list[Turn]:
        if isinstance(listed, str):
            raise InputError(
                f"{self.place}: {column} is a printed array of messages, which cannot be read back. "
                "Save the file as JSON Lines or Parquet."
            )
        return [self._turn(_with_role(message), column) for message in listed]

    def _turn(self, message: dict[str, Any], column: str) -> Turn:
        media: list[tuple[MediaKind, Any]] = []
        unshown: dict[str, Any] = {}
        text = self._said(message, column, media, unshown)
        return Turn(_speaker_of(message), text, tuple(media), unshown)

    def _said(
        self, entry: dict[str, Any], column: str, media: list[tuple[MediaKind, Any]], unshown: dict[str, Any]
    ) -> str:
        """The text of a message or of a text part. What else it has is added to `media` and `unshown`."""
        if entry.keys() == {"role", "content"} and isinstance(entry["content"], str) and not self.ignored:
            return entry["content"]
        entry = self._kept(entry)
        parts: list[Any] = [
            {"type": kind, kind: each} for key, kind in _ATTACHED.items() for each in _listed(entry.get(key))
        ]
        parts += [f"Reasoning: {_as_words(entry[key])}" for key in _REASONINGS if key in entry]
        parts += [part for key in _CONTENTS for part in _listed(entry.get(key))]
        texts = [self._part(part, column, media, unshown) for part in parts]
        text = "\n".join(filter(None, [*texts, tool_calls_of(entry)]))
        for key in entry.keys() - {*_ATTACHED, *_REASONINGS, *_CONTENTS, *_CALLS, *_BOOKKEEPING}:
            if key in _ALWAYS_CONTENT or _has_words(entry[key], _WORDS_OF_PROSE if text else 1):
                raise InputError(
                    f"{self.place}: the judge would not see the field {key} of a message in {column}. "
                    f"Put it in the message's content, or give --ignore-column {key}."
                )
            unshown[key] = entry[key]
        return text

    def _part(self, part: Any, column: str, media: list[tuple[MediaKind, Any]], unshown: dict[str, Any]) -> str:
        if not isinstance(part, dict):
            return _as_words(part)
        form = str(part.get("type") or "text")
        if form in _TEXT_TYPES:
            return self._said(part, column, media, unshown)
        if form in _CALL_TYPES | _RESULT_TYPES:
            return _as_json(self._kept(part))
        if kind := _MEDIA_TYPES.get(form):
            media.append((kind, _source_of(part)))
            return mark_of(kind)
        if self._is_ignored(form):
            return ""
        raise InputError(
            f"{self.place}: {column} has a part of the type {form}, which the judge would not see. "
            f"Give it as text or as a medium, or give --ignore-column {form}."
        )

    def _kept(self, entry: dict[str, Any]) -> dict[str, Any]:
        """In Parquet, each message has the fields of all the others, with nothing in them."""
        return {key: value for key, value in entry.items() if not (_is_void(value) or self._is_ignored(key))}

    def _is_ignored(self, name: str) -> bool:
        return bool(self.ignored) and plain_names((name,))[0] in self.ignored


def _is_void(value: Any) -> bool:
    return is_empty(value) and not (isinstance(value, str) and value)


def _is_message(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    if entry.keys().isdisjoint(_ROLES):
        # OpenAI's Responses API lists calls and their results between the messages.
        return entry.get("type") in ("function_call", "function_call_output")
    return "value" in entry or ("role" in entry and not entry.keys().isdisjoint((*_CONTENTS, *_CALLS)))


def _speaker_of(message: dict[str, Any]) -> str:
    role = str(message.get("role") or message.get("from")).lower()
    return _SPEAKERS.get(role, role.capitalize())


def _with_role(message: dict[str, Any]) -> dict[str, Any]:
    if any(map(message.get, _ROLES)):
        return message
    return {"role": "tool" if message.get("type") in _RESULT_TYPES else "assistant", "content": [message]}


def _source_of(part: dict[str, Any]) -> Any:
    """What a cell of a media column would hold."""
    source = next((part[key] for key in _SOURCES if not is_empty(part.get(key))), None)
    if not isinstance(source, dict) or source.keys() & {"bytes", "path"}:
        return source
    return f"data:;base64,{source['data']}" if source.get("data") else source.get("url")


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _as_words(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _as_json(value)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _has_words(value: Any, least: int) -> bool:
    return any(word_count(text) >= least for text in _texts_in(value))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def _transcript(text: str, is_prompt: bool) -> list[Turn]:
    """No turns where the text is no transcript."""
    if not _TRANSCRIPT_TURN.match(text):
        return []
    _, *pieces = _TRANSCRIPT_TURN.split(text)
    if pieces[0] != "Human" or "Assistant" not in pieces[::2]:
        return []
    said = zip(pieces[::2], pieces[1::2], strict=True)
    turns = [Turn("User" if speaker == "Human" else speaker, words.strip()) for speaker, words in said]
    # A prompt ends by giving the assistant the word.
    return turns[:-1] if is_prompt and not turns[-1].text else turns
