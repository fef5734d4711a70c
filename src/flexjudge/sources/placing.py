"""Whose each of a row's media is: the question's or a response's. Parts of messages and placeholders tell."""

import re
from collections.abc import Mapping
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.cells import is_empty, written_list
from flexjudge.records.items import MEDIA_KINDS, MediaKind, placeholder_of
from flexjudge.sources.embedded import is_embedded
from flexjudge.sources.messages import Turn, as_text, mark_of

_SUFFIXES = {"question": "", "response_a": "_a", "response_b": "_b"}
_MARK = "|".join(map(mark_of, MEDIA_KINDS))
# With the line break that joined it to the next part, or else to the one before.
_MARK_ON_ITS_LINE = re.compile(rf"(?:{_MARK})\n(?!\n)|\n?(?:{_MARK})")

_Places = dict[str, list[Any]]
"""By field, a medium for each place in its text, or None for one that the row's column has to fill."""


def texts_and_media(row: Mapping[str, Any], said: Mapping[str, list[Turn]], place: str) -> dict[str, Any]:
    """The text of each field that was `said`, and the media columns that change."""
    texts = {name: as_text(turns) for name, turns in said.items()}
    if row.keys().isdisjoint(MEDIA_KINDS) and not any(turn.media for turns in said.values() for turn in turns):
        return texts
    changes: dict[str, Any] = {}
    for kind in MEDIA_KINDS:
        parts = {
            name: [source for turn in turns for of, source in turn.media if of == kind] for name, turns in said.items()
        }
        if any(parts.values()) or not is_empty(row.get(kind)):
            changes |= _dealt(row, kind, texts, parts, place)
    return changes | {name: _with_placeholders(text) for name, text in texts.items()}


def _dealt(
    row: Mapping[str, Any], kind: MediaKind, texts: Mapping[str, str], parts: _Places, place: str
) -> dict[str, Any]:
    if parts.get("response"):
        raise InputError(f"{place}: the judge would not see the {kind} in response. Put it in the column {kind}.")
    listed = _entries(row.get(kind))
    # A response that has a column of its own takes nothing from the row's.
    takers = [name for name in ("response_a", "response_b") if name in texts and is_empty(row.get(kind + name[-2:]))]
    names = [name for name in ("question", *takers) if name in texts]
    for name in texts.keys() - names:
        _require_in_its_column(row, kind, name, parts[name], place)
    places = {name: parts[name] or [None] * texts[name].count(placeholder_of(kind)) for name in names}
    if not _are_meant_as_places(places, parts, texts, kind):
        return {}
    if _is_listed_again(listed, places):
        places = {name: [None] * len(found) for name, found in places.items()}
    wanted = sum(found.count(None) for found in places.values())
    if wanted == len(listed):
        remaining = iter(listed)
        filled = {name: [next(remaining) if each is None else each for each in found] for name, found in places.items()}
    elif _need_no_dealing(places, parts, listed):
        own = {name: [each for each in found if each is not None] for name, found in places.items()}
        filled = own | {"question": [*listed, *own.get("question", ())]}
    elif any(parts.values()) or _is_a_response_alone(texts, kind):
        raise InputError(
            f"{place}: the question and the responses have places for {wanted} of the kind {kind}, but the column "
            f"{kind} has {len(listed)}, so the judge would not see each where it belongs. "
            f"Give one for each place, or use the columns {kind}, {kind}_a and {kind}_b."
        )
    else:
        return {}
    return {kind: []} | {kind + _SUFFIXES[name]: media for name, media in filled.items() if media}


def _require_in_its_column(row: Mapping[str, Any], kind: MediaKind, name: str, parts: list[Any], place: str) -> None:
    column = kind + name[-2:]
    if any(part is not None and part not in _entries(row.get(column)) for part in parts):
        raise InputError(f"{place}: the judge would not see the {kind} in {name}, since {column} names another.")


def _are_meant_as_places(places: _Places, parts: _Places, texts: Mapping[str, str], kind: MediaKind) -> bool:
    """One response that mentions `<video>` is talking about HTML."""
    return any(parts.values()) or sum(map(bool, places.values())) > 1 or _is_a_response_alone(texts, kind)


def _is_a_response_alone(texts: Mapping[str, str], kind: MediaKind) -> bool:
    return any(texts.get(name, "").strip() == placeholder_of(kind) for name in ("response_a", "response_b"))


def _is_listed_again(listed: list[Any], places: _Places) -> bool:
    """Whether the column holds the very media that the parts name."""
    named = [each for found in places.values() for each in found]
    return len(named) == len(listed) and (named == listed or all(map(is_embedded, listed)))


def _need_no_dealing(places: _Places, parts: _Places, listed: list[Any]) -> bool:
    """Whether all of the column can stay with the question, and no part is left without its medium."""
    in_responses = any(None in found for name, found in places.items() if name != "question")
    return not in_responses and parts.get("question", []).count(None) <= len(listed)


def _entries(cell: Any) -> list[Any]:
    listed = written_list(cell)
    return [] if is_empty(listed) else listed if isinstance(listed, list) else [listed]


def _with_placeholders(text: str) -> str:
    """Media comes before its text anyway, so only several that stand among the words keep their places."""
    marks = re.findall(_MARK, text)
    if len(marks) == 1 or text.startswith("\n".join(marks)):
        return _MARK_ON_ITS_LINE.sub("", text) if marks else text
    for kind in MEDIA_KINDS:
        text = text.replace(mark_of(kind), placeholder_of(kind))
    return text
