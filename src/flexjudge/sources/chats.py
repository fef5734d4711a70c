"""Preference data as trainers keep it: `prompt`, `chosen` and `rejected`, as text, messages or transcripts."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.cells import written_list
from flexjudge.records.columns import is_blank
from flexjudge.records.items import MEDIA_KINDS

_SPEAKERS = {"human": "User", "gpt": "Assistant", "model": "Assistant"}
# Anthropic's HH-RLHF. A spreadsheet may have trimmed the empty lines at its start.
_TRANSCRIPT_TURN = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant): ?")
# pandas writes a numpy array to CSV with no commas between its entries.
_PRINTED_MESSAGES = re.compile(r"\s*\[\{'(?:role|content|from|value)':")
_OUR_RESPONSES = {"response_a", "response", "responses", "options", "image_a", "video_a", "audio_a"}
_EARLIER_TURNS = ("conversations", "messages")


@dataclass(frozen=True)
class Turn:
    speaker: str
    text: str

    def is_like(self, other: "Turn") -> bool:
        """Whether they differ at most in spacing."""
        return self.speaker == other.speaker and self.text.split() == other.text.split()


def with_our_names(row: dict[str, Any], place: str) -> dict[str, Any]:
    """The row with `question`, and with `chosen` as a winning `response_a`. Our own columns stand before these."""
    row = dict(row)
    for kind in MEDIA_KINDS:
        if kind not in row and f"{kind}s" in row:
            row[kind] = row.pop(f"{kind}s")
    chat = _Chat(place, has_media=any(row.get(kind) for kind in MEDIA_KINDS))
    if row.keys() & {"chosen", "rejected"} and not row.keys() & _OUR_RESPONSES:
        return _pair(row, chat)
    if "question" not in row and "prompt" in row:
        row["question"] = row.pop("prompt")
    if isinstance(row.get("question"), list) or _holds_messages(row.get("question")):
        row["question"] = _written(chat.turns(row["question"], "question", "User"))
    return row


def _pair(row: dict[str, Any], chat: "_Chat") -> dict[str, Any]:
    for column in ("chosen", "rejected"):
        if row.get(column) is None:
            raise InputError(f"{chat.place}: {column} is missing.")
    if is_blank(row["chosen"]) and is_blank(row["rejected"]):
        raise InputError(f"{chat.place}: chosen and rejected are both empty. Remove the row.")
    if not is_blank(row.get("label")):
        raise InputError(
            f"{chat.place}: both label and chosen could say which response is better. Give --ignore-column label, "
            "or --column response_a=chosen --column response_b=rejected."
        )
    chosen, rejected = (chat.turns(row.pop(column), column, "Assistant") for column in ("chosen", "rejected"))
    turn_by_turn = zip(chosen[:-1], rejected[:-1], strict=False)
    shared = [ours for ours, _ in takewhile(lambda both: both[0].is_like(both[1]), turn_by_turn)]
    chosen, rejected = chosen[len(shared) :], rejected[len(shared) :]
    if chosen[0].speaker != "Assistant" or rejected[0].speaker != "Assistant":
        raise InputError(f"{chat.place}: chosen and rejected must share their turns up to an answer of the assistant.")
    question = _question(row, shared, chat)
    return row | {"question": question, "response_a": _written(chosen), "response_b": _written(rejected), "label": "a"}


def _question(row: dict[str, Any], shared: list[Turn], chat: "_Chat") -> str | None:
    """The turns that both sides share, or else the row's own prompt."""
    columns = ("question", "prompt") if shared else ("question", "prompt", *_EARLIER_TURNS)
    column = next((name for name in columns if not is_blank(row.get(name))), None)
    stated = chat.turns(row.pop(column), column, "User") if column else []
    if column in _EARLIER_TURNS and stated[-1].speaker == "Assistant":
        raise InputError(f"{chat.place}: {column} ends with an answer, so it could be the prompt or one response.")
    if shared and any(turn.text.strip() not in _written(shared) for turn in stated):
        raise InputError(
            f"{chat.place}: both {column} and the turns that chosen and rejected share could be the question, and they "
            f"differ. To use the turns, give --ignore-column {column}."
        )
    turns = shared or stated
    if isinstance(row.get("system"), str) and row["system"].strip() and turns and turns[0].speaker != "System":
        turns = [Turn("System", row.pop("system")), *turns]
    return _written(turns) if turns else None


def _written(turns: list[Turn]) -> str:
    """One turn needs no speaker."""
    return turns[0].text if len(turns) == 1 else "\n\n".join(f"{turn.speaker}: {turn.text}" for turn in turns)


@dataclass(frozen=True)
class _Chat:
    """Reads the cells of one row as turns."""

    place: str
    has_media: bool

    def turns(self, cell: Any, column: str, speaker: str) -> list[Turn]:
        """At least one. Plain text is one turn of `speaker`."""
        listed = [cell] if isinstance(cell, dict) else written_list(cell)
        if isinstance(listed, list) and listed and all(map(_is_message, listed)):
            return [self._turn(message, column) for message in listed]
        if isinstance(listed, str) and _PRINTED_MESSAGES.match(listed):
            raise InputError(
                f"{self.place}: {column} is a printed array of messages, which cannot be read back. "
                "Save the file as JSON Lines or Parquet."
            )
        if isinstance(cell, list) and len(cell) == 1:
            return self.turns(cell[0], column, speaker)
        if isinstance(cell, list) and cell and all(isinstance(entry, str) for entry in cell):
            raise InputError(
                f"{self.place}: {column} has {len(cell)} texts, which could be the turns of one conversation or "
                "separate responses. Give each turn a role and content, or each pair a row."
            )
        if not isinstance(cell, str | int | float) or (isinstance(cell, float) and math.isnan(cell)):
            raise InputError(f"{self.place}: {column} is neither text nor messages with a role and content.")
        return _transcript(str(cell), is_prompt=speaker == "User") or [Turn(speaker, str(cell))]

    def _turn(self, message: dict[str, Any], column: str) -> Turn:
        role = str(message.get("role") or message.get("from")).lower()
        content = message.get("content", message.get("value"))
        parts = content if isinstance(content, list) else [content or ""]
        texts = [self._text(part, column) for part in parts]
        text = "\n".join(filter(None, [*texts, tool_calls_of(message)]))
        return Turn(_SPEAKERS.get(role, role.capitalize()), text)

    def _text(self, part: Any, column: str) -> str:
        if not isinstance(part, dict):
            return str(part)
        if part.get("type", "text") == "text":
            return str(part.get("text") or "")
        if not self.has_media:
            raise InputError(
                f"{self.place}: {column} has a part of the type {part['type']}, which the judge would not see. "
                "Put media in the column image, video or audio."
            )
        return ""


def tool_calls_of(message: Mapping[str, Any]) -> str:
    """A call of a tool is part of what the assistant said, so the judge must see it."""
    calls = message.get("tool_calls")
    return json.dumps(calls, ensure_ascii=False, default=str) if calls else ""


def _holds_messages(cell: Any) -> bool:
    """Whether a text cell is a list of messages, written out."""
    listed = written_list(cell)
    if isinstance(listed, str):
        return bool(_PRINTED_MESSAGES.match(listed))
    return isinstance(listed, list) and bool(listed) and all(map(_is_message, listed))


def _is_message(entry: Any) -> bool:
    shapes = ({"role", "content"}, {"role", "tool_calls"}, {"from", "value"})
    return isinstance(entry, dict) and any(entry.keys() >= shape for shape in shapes)


def _transcript(text: str, is_prompt: bool) -> list[Turn]:
    """No turns where the text is no transcript."""
    before, *pieces = _TRANSCRIPT_TURN.split(text)
    if before or pieces[:1] != ["Human"] or "Assistant" not in pieces[::2]:
        return []
    said = zip(pieces[::2], pieces[1::2], strict=True)
    turns = [Turn("User" if speaker == "Human" else speaker, words.strip()) for speaker, words in said]
    # A prompt ends by giving the assistant the word.
    return turns[:-1] if is_prompt and not turns[-1].text else turns
