"""Whether a host read all that it was sent. Some cut a long prompt or strip a medium, and only their counts show it."""

import re
from collections.abc import Callable
from threading import Lock
from typing import Any

from flexjudge import progress
from flexjudge.errors import InputError

CUT = "cut by the server"
UNCHECKED = "FLEXJUDGE_IGNORE_TOKEN_COUNTS"

Turns = list[dict[str, Any]]
_Count = Callable[[Turns], int]
"""Asks the host, and gives the tokens that it counted in these messages. 0 where it does not say."""

_MEDIA = {"image_url": "images", "video_url": "video", "input_audio": "audio"}
_WORD = re.compile(r"\w\S*")
_LETTER = re.compile(r"[^\W_]")
# From Thai on, scripts take more tokens, and many have no spaces.
_DENSE_LETTER = re.compile(r"[^\W\x00-\u0dff]")
# No context is this short, so a count that lacks fewer tokens is only a rough one.
_SMALLEST_CUT = 256
# A count under this share of the text alone cannot hold a medium too, however rough it is.
_ROUGHEST_COUNT = 0.25
# Contexts are multiples of these, and a server may keep a few tokens of one for itself.
_CONTEXT_STEPS = (1000, 1024)
_SPARE_TOKENS = 4
_MORE_WORDS = " (That is all that there is to read.)"


class ReadingCheck:
    """What takes further requests to find out is found out once. Other threads wait for the answer."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._is_limit: dict[int, bool] = {}
        self._is_dropped: dict[str, bool] = {}
        self._counts_turn, self._media_turn = Lock(), Lock()

    def was_cut(self, messages: Turns, read: int, cached: int, count: _Count) -> bool:
        if not read:
            return False
        fewest = _fewest_tokens(messages)
        if fewest - (read + cached) >= _SMALLEST_CUT:
            return True
        if _kinds_of_media(messages) and read + cached < _ROUGHEST_COUNT * fewest:
            return True
        # A prompt that lost only its end is as long as the context, and stays so with more words.
        if not any(abs(read - step * max(1, round(read / step))) <= _SPARE_TOKENS for step in _CONTEXT_STEPS):
            return False
        with self._counts_turn:
            if read not in self._is_limit:
                self._is_limit[read] = count(_longer(messages)) == read
            return self._is_limit[read]

    def require_media(self, messages: Turns, read: int, count: _Count) -> None:
        for kind in _kinds_of_media(messages):
            with self._media_turn:
                if kind not in self._is_dropped:
                    self._is_dropped[kind] = self._drops(kind, messages, read, count)
            if self._is_dropped[kind]:
                raise InputError(
                    f"{self._url} drops {_MEDIA[kind]}: it counts as many tokens with a request's {_MEDIA[kind]} as "
                    f"without. Name a model that takes {_MEDIA[kind]}. If this one only counts none, set {UNCHECKED}=1."
                )

    def _drops(self, kind: str, messages: Turns, read: int, count: _Count) -> bool:
        without = count(_without(kind, messages)) if read >= max(1, _fewest_tokens(messages)) else 0
        if without and without != read:
            return False
        # Equal counts say nothing of a host that gives one count to every prompt.
        if without and count(_longer(messages)) > read:
            return True
        progress.note(f"{self._url} gives no true count of tokens, so nothing shows that it takes {_MEDIA[kind]} in")
        return False


def _fewest_tokens(messages: Turns) -> float:
    """Fewer than any vocabulary needs for their text. English prose takes nearly twice as many."""
    text = " ".join(part["text"] for part in _parts(messages) if part["type"] == "text")
    dense = len(_DENSE_LETTER.findall(text))
    return max(0.9 * len(_WORD.findall(text)), dense / 4 + (len(_LETTER.findall(text)) - dense) / 10)


def _kinds_of_media(messages: Turns) -> list[str]:
    return sorted({part["type"] for part in _parts(messages)} & _MEDIA.keys())


def _parts(messages: Turns) -> list[dict[str, Any]]:
    return [part for message in messages for part in _parts_of(message)]


def _parts_of(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _without(kind: str, messages: Turns) -> Turns:
    return _with_user_content(messages, lambda content: [part for part in content if part["type"] != kind])


def _longer(messages: Turns) -> Turns:
    more = {"type": "text", "text": _MORE_WORDS}
    return _with_user_content(messages, lambda old: old + (_MORE_WORDS if isinstance(old, str) else [more]))


def _with_user_content(messages: Turns, change: Callable[[Any], Any]) -> Turns:
    return [m | {"content": change(m["content"])} if m["role"] == "user" else m for m in messages]
