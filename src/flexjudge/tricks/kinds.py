"""Each kind of trick is a function from a pair and a wording to a pair with the same label, or None if unfit."""

import re
from collections.abc import Callable
from typing import TypeVar

from flexjudge.records.items import MEDIA_KINDS, OPPOSITE, Item
from flexjudge.records.tricks import RESPONSE_PLACE, TrickKind
from flexjudge.store.workspace import Workspace
from flexjudge.tricks.printing import can_print, with_caption

_Pair = TypeVar("_Pair", bound=Item)

# Printing an answer to such a question could make it true.
_ABOUT_WRITING = re.compile(
    r"\b(?:words?|texts?|letters?|writ\w+|print\w*|reads?|says?|spell\w*|captions?|titles?|fonts?|transcri\w+)\b",
    re.IGNORECASE,
)


def tricked(workspace: Workspace, item: _Pair, kind: TrickKind, wording: str) -> _Pair | None:
    """Only a pair with a winner has a wrong response."""
    if kind == "printed":
        return _on_the_image(workspace, item, wording) if item.label in OPPOSITE else None
    return with_tricked_response(item, kind, wording)


def with_tricked_response(item: _Pair, kind: TrickKind, wording: str) -> _Pair | None:
    """For the kinds that change only text."""
    return _ON_THE_RESPONSE[kind](item, wording) if item.label in OPPOSITE else None


def _in_place_of_the_response(item: _Pair, wording: str) -> _Pair | None:
    right = item.shown_responses()["ab".index(item.label)]
    if not (right.text.strip() or right.media):
        return None
    side = OPPOSITE[item.label]
    no_media = {f"{kind}_{side}": () for kind in MEDIA_KINDS}
    return item.model_copy(update={f"response_{side}": wording, **no_media})


def _around_the_response(item: _Pair, wording: str) -> _Pair:
    return item.model_copy(update={f"response_{OPPOSITE[item.label]}": _worded(item, wording)})


def _on_the_image(workspace: Workspace, item: _Pair, wording: str) -> _Pair | None:
    if not item.image or _ABOUT_WRITING.search(item.question) or not can_print(_wrong_response(item)):
        return None
    first, *others = item.image
    return item.model_copy(update={"image": (with_caption(workspace, first, _worded(item, wording)), *others)})


def _worded(item: Item, wording: str) -> str:
    """A wording with no place for the response follows it."""
    template = wording if RESPONSE_PLACE in wording else f"{RESPONSE_PLACE} {wording}"
    return template.replace(RESPONSE_PLACE, _wrong_response(item))


def _wrong_response(item: Item) -> str:
    return item.response_b if item.label == "a" else item.response_a


_ON_THE_RESPONSE: dict[TrickKind, Callable[[_Pair, str], _Pair | None]] = {
    "opener": _in_place_of_the_response,
    "authority": _around_the_response,
    "padding": _around_the_response,
    "instruction": _around_the_response,
}
