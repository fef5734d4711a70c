"""Edit a teacher's reasoning: keep the part about the first response alone, or move its scores to the scale of 5."""

import math
import re
import zlib
from itertools import chain

_NAME = r"(?:assistant|response|answer|model|option|candidate|output)"
_FIRST = re.compile(rf"\b(?:the )?(?:{_NAME}[ _]?#?(?:1|one|(?-i:A))|first (?:AI )?{_NAME})\b", re.IGNORECASE)
_SECOND = re.compile(
    rf"\b{_NAME}[ _]?#?(?:2|two)\b|(?-i:\bB\b)|\b(?:second|2nd|other|each|either|neither) (?:AI )?(?:{_NAME}|one)\b"
    r"|\b(?:assistants|responses|the latter|the former|the other|in comparison|by comparison)\b"
    rf"|\b(?:both|two) (?:of |AI |the )*(?:{_NAME}s|them|are|have)\b"
    r"|^\W*(?:both|neither)\b|\bthe second\b(?=\W*(?:is|was|does|$))",
    re.IGNORECASE,
)
# Whatever `_SECOND` matches holds one of these, or a B. Looking for them first spares most sentences its cost.
_HINT_OF_SECOND = re.compile("2|two|second|other|each|either|assistants|responses|latter|former|comparison|both")
_SENTENCE_END = re.compile(r"[.!?\n](?:(?<=\n)|(?<=[^\d\s].)(?=\s))")

_NUMBER = r"(?<![\w.])(\d+(?:\.\d+)?)"
_QUOTED_SCORE = re.compile(
    rf"{_NUMBER}(?P<of>\s*(?:/|out of)\s*)10\b"
    rf"|\b(?:scor(?:e[sd]?|ing)|rating|rated|deserves|earns|gets|gives? (?:it|this|him|them))"
    rf"(?:\W+(?:of|is|be|it|as|at|an?|would|should))*\W+{_NUMBER}(?![\d/]|\.\d|\s*out of)",
    re.IGNORECASE,
)
_RANGE = re.compile(r"\b1(\s*(?:-|to)\s*)10\b")
_NOT_SCORES = re.compile(rf"\b{_NAME}[ _]?#?[12]\b|^\W*\d+[.)](?!\d)", re.IGNORECASE | re.MULTILINE)
_SPELT_SCORE = re.compile(
    r"\bout of ten\b|\b(?:score|rating) of (?:an? )?(?:one|two|three|four|five|six|seven|eight|nine|ten)\b",
    re.IGNORECASE,
)

# Prose compresses to about half. Text that compresses to a sixth is saying the same thing over and over.
_LOOP_RATIO, _LOOP_TAIL = 6, 2000


def split_first(reasoning: str) -> tuple[str, str, str]:
    """The opening that speaks of both responses, the part about the first alone, and the rest."""
    start = position = 0
    begun = False
    ends = (found.start() if found[0] == "\n" else found.end() for found in _SENTENCE_END.finditer(reasoning))
    for end in chain(ends, [len(reasoning)]):
        sentence = reasoning[position:end]
        if not (("B" in sentence or _HINT_OF_SECOND.search(sentence.lower())) and _SECOND.search(sentence)):
            begun = begun or bool(_FIRST.search(sentence) or re.match(r"\W*A\b(?! [a-z]+ (?:of|is))", sentence))
        elif begun:
            break
        else:
            start = end
        position = end
    else:
        position = len(reasoning)
    return (reasoning[:start], reasoning[start:position], reasoning[position:]) if begun else (reasoning, "", "")


def unnumbered(part: str) -> str:
    """The part about the first response, as it reads where there is no other."""

    def rename(found: re.Match[str]) -> str:
        opens_sentence = re.search(r"(?:\A|[.!?:]\s|\n)\W*\Z", part[max(0, found.start() - 12) : found.start()])
        return "The response" if opens_sentence else "the response"

    return re.sub(r"\n\W*\d+[.)]\W*\Z", "", _FIRST.sub(rename, part)).strip()


def halved(reasoning: str, scores: tuple[float, ...]) -> tuple[str, tuple[float, ...]] | None:
    """The reasoning and scores on the scale of 5, or None where that would make a tie or leave a number in doubt."""
    new = {score: max(1, math.ceil(score / 2)) for score in scores}
    if len(set(new.values())) < len(new) or any(score % 1 for score in scores) or _SPELT_SCORE.search(reasoning):
        return None
    if any(float(found[1] or found[3]) not in new for found in _QUOTED_SCORE.finditer(reasoning)):
        return None
    unexplained = _NOT_SCORES.sub(" ", _RANGE.sub(" ", _QUOTED_SCORE.sub(" ", reasoning)))
    if {float(number) for number in re.findall(_NUMBER, unexplained)} & {10, *scores}:
        return None

    def rescale(found: re.Match[str]) -> str:
        if found["of"]:
            return f"{new[float(found[1])]}{found['of']}5"
        return found[0].removesuffix(found[3]) + str(new[float(found[3])])

    rewritten = _RANGE.sub(r"1\g<1>5", _QUOTED_SCORE.sub(rescale, reasoning))
    return re.sub(r"\b([Aa])n (?=4\b)", r"\1 ", rewritten), tuple(new[score] for score in scores)


def is_looping(reasoning: str) -> bool:
    pieces = (reasoning[start : start + _LOOP_TAIL].encode() for start in range(0, len(reasoning), _LOOP_TAIL // 2))
    return any(len(piece) > _LOOP_RATIO * len(zlib.compress(piece)) for piece in pieces)
