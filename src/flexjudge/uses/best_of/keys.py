"""Whether a response concludes with the answer key, as a person who marks it would read that."""

import re
from collections.abc import Iterable
from fractions import Fraction

_STATED = re.compile(r"\banswer\**(?: is\b:?|\s?:)[\s*]*(.+)", re.IGNORECASE)
# Not a part of another number, such as the 5 of -5, 1/5 or 5,000.
_NUMBER_START, _END = r"(?<![\w.-])(?<!\d[/,])", r"(?!\w|[./,]\d)"
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,20}|\d{1,60})"
_NUMBER = re.compile(
    rf"{_NUMBER_START}-?(?:\d{{1,60}}/[1-9]\d{{0,60}}|(?:{_DIGITS}(?:\.\d{{1,60}})?|\.\d{{1,60}})(?:e[-+]?\d\d?)?){_END}"
)
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|cannot|never|neither|nor|rather than|instead of)|n['\u2019]t)"
    r"(?: (?!(?:but|is|was|and|so|only|just)\b)\w+){0,3}[ *\"'$]+$",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(r"[*\"'$]* (?:is|was)(?: not|n['\u2019]t| wrong| incorrect)\b", re.IGNORECASE)
_DENIAL_CHARACTERS = 80


def concludes(response: str, key: str) -> bool:
    """Whether the key stands, whole and not denied, in the last box, or else after "Answer:", or in the last line."""
    marked = re.findall(r"\\boxed\{(.*)\}", response) or _STATED.findall(response)
    ending, key = _plain((marked or response.strip().splitlines() or [""])[-1]), _plain(key)
    if len(key) == 1 and key.isalpha():
        return re.match(rf"\W*{key.upper()}\b", ending) is not None
    return any(not _is_denied(mention) for mention in _mentions(key, ending))


def _plain(text: str) -> str:
    """With single spaces, and numbers as they are typed rather than typeset."""
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}?", r"\1/\2", text)
    return " ".join(text.replace("{,}", ",").replace("\u2212", "-").split())


def _mentions(key: str, ending: str) -> Iterable[re.Match[str]]:
    if _NUMBER.fullmatch(key):
        return (found for found in _NUMBER.finditer(ending) if _value(found[0]) == _value(key))
    start = _NUMBER_START if key[:1].isdigit() else r"(?<!\w)"
    return re.finditer(f"{start}{re.escape(key)}{_END}", ending, re.IGNORECASE)


def _value(number: str) -> Fraction:
    return Fraction(number.replace(",", ""))


def _is_denied(mention: re.Match[str]) -> bool:
    before = mention.string[: mention.start()][-_DENIAL_CHARACTERS:]
    return bool(_DENIED_BEFORE.search(before) or _DENIED_AFTER.match(mention.string, mention.end()))
