"""Users' and models' text: made safe to show and split into words."""

import re
import unicodedata
from functools import cache

# Terminals obey control codes, direction overrides make text read backwards, and half a character cannot be encoded.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")

# Chinese and Japanese, and emoji.
_IDEOGRAPHS = (
    "\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
    "\u2600-\u27bf\U0001f300-\U0001faff"
)
UNSPACED_LETTERS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
"""Thai, Lao, Tibetan, Burmese and Khmer, as ranges for a regular expression."""
UNSPACED = _IDEOGRAPHS + UNSPACED_LETTERS
"""Every script that puts no space between words."""
_IDEOGRAPH, _UNSPACED_LETTER = re.compile(f"[{_IDEOGRAPHS}]"), re.compile(f"[{UNSPACED_LETTERS}]")
_UNSPACED_STRETCH = re.compile(rf"[{UNSPACED}][{UNSPACED}\W]*")
_IDEOGRAPHS_IN_A_WORD, _LETTERS_IN_A_WORD = 1.6, 4.5
# An operator between numbers is all that tells 6 + 2 from 6 * 2.
_OPERATOR = r"[-+*/^<>=\u00d7\u00f7](?:(?<=\d.)|(?<=\d .))(?= ?\d)"
_ASCII_TOKEN = re.compile(rf"\w+|{_OPERATOR}", re.ASCII)


def printable(text: str) -> str:
    """Only tabs and line breaks are left of the control codes."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def word_count(text: str) -> float:
    """An estimate, where the script does not mark its words."""
    if text.isascii():
        return len(text.split())
    return (
        len(_UNSPACED_STRETCH.sub(" ", text).split())
        + len(_IDEOGRAPH.findall(text)) / _IDEOGRAPHS_IN_A_WORD
        + len(_UNSPACED_LETTER.findall(text)) / _LETTERS_IN_A_WORD
    )


def tokens_of(text: str) -> list[str]:
    """Words, or characters where the script does not mark its words. Case, width and punctuation are lost."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text.lower())
    return _token().findall(unicodedata.normalize("NFKC", text).casefold())


@cache
def _token() -> re.Pattern[str]:
    # To `re`, a combining mark is no part of a word, though most vowels of Hindi and Thai are written with one.
    marks = "".join(mark for mark in map(chr, range(0x300, 0x3100)) if unicodedata.category(mark).startswith("M"))
    letter = rf"[^\W{UNSPACED}]"
    return re.compile(rf"[{UNSPACED}][{marks}]*|{letter}+(?:[{marks}]+{letter}*)*|{_OPERATOR}")
