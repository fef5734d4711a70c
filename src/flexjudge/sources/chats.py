"""Conversations as trainers and arenas keep them, made into a question and its responses."""

import json
import math
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.cells import as_name, is_empty, written_list
from flexjudge.records.columns import is_blank
from flexjudge.records.items import MEDIA_KINDS
from flexjudge.records.text import word_count
from flexjudge.sources.ignored import names_a_medium
from flexjudge.sources.messages import ChatReader, Turn, as_text, holds_messages, written_answer
from flexjudge.sources.placing import texts_and_media

_PAIR = ("response_a", "response_b")
_OUR_RESPONSES = {"response_a", "response", "responses", "options", "image_a", "video_a", "audio_a"}
_EARLIER_TURNS = ("conversations", "messages")
_SCORES = [
    (name.format("chosen"), name.format("rejected"))
    for name in ("score_{}", "{}_score", "rating_{}", "{}_rating", "{}_avg_rating")
]
_WORDS_IN_A_NAME = 4
_OF_A_SIDE = {side: [f"{kind}_{side}" for kind in ("response", *MEDIA_KINDS)] for side in "ab"}
_TEXTS = ("question", *_PAIR)
_PLAIN_COLUMNS = {*_TEXTS, "id", "label", "scores", "annotator", "slice", "cluster", "context", "rubric", "reference"}

_Row = dict[str, Any]
_Answers = dict[str, list[Turn]]


def is_preference(row: _Row) -> bool:
    """Our own columns stand before `chosen` and `rejected`."""
    return bool(row.keys() & {"chosen", "rejected"}) and not row.keys() & _OUR_RESPONSES


def with_our_names(row: _Row, place: str, ignored: Collection[str] = ()) -> _Row:
    """The row with its question and responses as text, each with its media. `chosen` becomes `response_a`."""
    row = dict(row)
    if _is_plain_pair(row):
        return row
    for kind in MEDIA_KINDS:
        if kind not in row and f"{kind}s" in row:
            row[kind] = row.pop(f"{kind}s")
    chat, is_chosen = ChatReader(place, ignored), is_preference(row)
    shared, answers = _preferred(row, chat) if is_chosen else _answers(row, chat)
    is_single = not (answers.keys() | row.keys()) & (_OUR_RESPONSES - {"response"})
    asked = _with_what_surrounds(row, _asked(row, shared, chat, is_chosen), chat, is_single)
    row |= texts_and_media(row, ({"question": asked} if asked else {}) | answers, place)
    _require_the_difference(row, answers, place)
    return row | {"label": "tie" if _is_level(row) else "a"} if is_chosen else row


def _is_plain_pair(row: _Row) -> bool:
    """The commonest row, in which there is nothing to take apart."""
    texts = map(row.get, _TEXTS)
    return row.keys() <= _PLAIN_COLUMNS and all(isinstance(text, str) and text.lstrip()[:1] != "[" for text in texts)


def _preferred(row: _Row, chat: ChatReader) -> tuple[list[Turn], _Answers]:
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
    # Where only one is a text that holds a message, that may be what was asked for.
    if (chosen := written_answer(row["chosen"])) and (rejected := written_answer(row["rejected"])):
        row |= {"chosen": chosen, "rejected": rejected}
    return _parted(row, ("chosen", "rejected"), chat)


def _answers(row: _Row, chat: ChatReader) -> tuple[list[Turn], _Answers]:
    """The turns that the responses share, and each one's own."""
    _join_lists_of_turns(row, chat.place)
    cells = [row.get(column) for column in _PAIR]
    # Where only one is a text that lists messages, that list may be what was asked for.
    if all(map(holds_messages, cells)) or (None not in cells and any(isinstance(cell, list | dict) for cell in cells)):
        return _parted(row, _PAIR, chat)
    if isinstance(row.get("response"), list | dict):
        turns = chat.turns(row.pop("response"), "response", "Assistant")
        start = 0 if turns[0].is_answer else len(turns) - 1
        return turns[:start], {"response": turns[start:]}
    return [], {column: [Turn("Assistant", row[column])] for column in _PAIR if isinstance(row.get(column), str)}


def _parted(row: _Row, columns: tuple[str, str], chat: ChatReader) -> tuple[list[Turn], _Answers]:
    first, second = (chat.turns(row.pop(column), column, "Assistant") for column in columns)
    turn_by_turn = zip(first[:-1], second[:-1], strict=False)
    shared = [ours for ours, _ in takewhile(lambda both: both[0].is_like(both[1]), turn_by_turn)]
    first, second = first[len(shared) :], second[len(shared) :]
    if not (first[0].is_answer and second[0].is_answer):
        raise InputError(
            f"{chat.place}: {' and '.join(columns)} must share their turns up to an answer of the assistant."
        )
    return shared, {"response_a": first, "response_b": second}


def _join_lists_of_turns(row: _Row, place: str) -> None:
    """Chatbot Arena's table lists the user's turns in one cell, and each side's answers in another."""
    column = "question" if "question" in row else "prompt"
    if (asked := _texts(row.get(column))) is None:
        return
    sides = {side: answers for side in _PAIR if (answers := _texts(row.get(side))) is not None}
    if len(sides) < len(_PAIR):
        return
    for side, answers in sides.items():
        if len(answers) != len(asked):
            raise InputError(
                f"{place}: {column} lists {len(asked)} turns, but {side} lists {len(answers)} answers. "
                "Give each turn one answer."
            )
        row[side] = _exchanges(zip(asked, answers, strict=True))
    del row[column]


def _texts(cell: Any) -> list[str | None] | None:
    listed = written_list(cell)
    is_texts = isinstance(listed, list) and listed and all(isinstance(entry, str | None) for entry in listed)
    return listed if is_texts else None


def _exchanges(pairs: Any) -> list[_Row]:
    roles = ("user", "assistant")
    return [{"role": role, "content": text} for pair in pairs for role, text in zip(roles, pair, strict=True)]


def _asked(row: _Row, shared: list[Turn], chat: ChatReader, may_be_transcript: bool) -> list[Turn]:
    """The turns that both sides share, or else the row's own prompt."""
    columns = ("question", "prompt") if shared else ("question", "prompt", "instruction", *_EARLIER_TURNS, "input")
    column = next((name for name in columns if not is_empty(row.get(name))), None)
    if column is None:
        return shared
    cell = row.pop(column)
    is_plain = isinstance(cell, str) and not (may_be_transcript or holds_messages(cell))
    stated = [Turn("User", cell)] if is_plain else chat.turns(cell, column, "User")
    if column in _EARLIER_TURNS and stated[-1].speaker == "Assistant":
        raise InputError(f"{chat.place}: {column} ends with an answer, so it could be the prompt or one response.")
    if shared and not _are_among(stated, shared):
        raise InputError(
            f"{chat.place}: both {column} and the turns that the responses share could be the question, and they "
            f"differ. To use the turns, give --ignore-column {column}."
        )
    return shared or stated


def _with_what_surrounds(row: _Row, turns: list[Turn], chat: ChatReader, is_single: bool) -> list[Turn]:
    """Alpaca's layout has columns for the system prompt, the earlier turns and the instruction's `input`."""
    if not turns:
        return turns
    if (given := _input(row)) and not _is_stated(given.strip(), as_text(turns)):
        turns = [*turns[:-1], replace(turns[-1], text=f"{turns[-1].text}\n\n{given}")]
    for earlier in (_history(row, chat), _system_prompt(row, is_single)):
        if not _are_among(earlier, turns[:-1]):
            turns = [*earlier, *turns]
    return turns


def _input(row: _Row) -> str:
    """As text, also where a spreadsheet has made a number of it."""
    match row.get("input"):
        case str(text):
            given = text if text.strip() else ""
        case int() | float() as number:
            given = "" if isinstance(number, float) and math.isnan(number) else as_name(number)
        case list(entries) if entries and not (holds_messages(entries) or names_a_medium(entries)):
            given = json.dumps(entries, ensure_ascii=False, default=str)
        case _:
            return ""
    del row["input"]
    return given


def _is_stated(given: str, asked: str) -> bool:
    """Whether a prompt has its input in it already. A short one, such as 2, may be there by chance."""
    if word_count(given) > _WORDS_IN_A_NAME:
        return given in asked
    return given in map(str.strip, asked.splitlines())


def _are_among(some: list[Turn], turns: list[Turn]) -> bool:
    return all(turn.text.strip() in as_text(turns) for turn in some)


def _history(row: _Row, chat: ChatReader) -> list[Turn]:
    listed = written_list(row.get("history"))
    if isinstance(listed, list) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in listed):
        listed = _exchanges(listed)
    if not holds_messages(listed):
        return []
    del row["history"]
    return chat.turns(listed, "history", "User")


def _system_prompt(row: _Row, is_single: bool) -> list[Turn]:
    columns = [name for name in ("system", "system_prompt") if isinstance(row.get(name), str) and row[name].strip()]
    # Beside one response, `system` may name what produced it.
    if is_single and "system" in columns and _is_like_a_name(row["system"]):
        columns.remove("system")
    return [Turn("System", row.pop(column)) for column in columns]


def _is_like_a_name(text: str) -> bool:
    return word_count(text) <= _WORDS_IN_A_NAME and not text.rstrip().endswith((".", "!", "\u3002"))


def _as_sent(row: _Row, side: str) -> list[Any]:
    return [row.get(column) or None for column in _OF_A_SIDE[side]]


def _require_the_difference(row: _Row, answers: _Answers, place: str) -> None:
    if answers.keys() != set(_PAIR) or _as_sent(row, "a") != _as_sent(row, "b"):
        return
    for first, second in zip(*answers.values(), strict=False):
        fields = sorted(first.unshown.keys() | second.unshown.keys())
        if lost := [name for name in fields if first.unshown.get(name) != second.unshown.get(name)]:
            raise InputError(
                f"{place}: the responses differ only in {', '.join(lost)}, which the judge would not see. "
                f"Put that in their content, remove the row, or give --ignore-column {lost[0]}."
            )


def _is_level(row: _Row) -> bool:
    """Data that was made from ratings calls one response `chosen` even where neither is better."""
    if _as_sent(row, "a") == _as_sent(row, "b"):
        return True
    for chosen, rejected in _SCORES:
        if chosen in row and None not in (scores := (_number(row[chosen]), _number(row.get(rejected)))):
            del row[chosen], row[rejected]
            return scores[0] == scores[1]
    return False


def _number(cell: Any) -> float | None:
    try:
        return float(str(cell).replace(",", "."))
    except ValueError:
        return None
