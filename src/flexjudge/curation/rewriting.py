"""Edit a teacher's reasoning: keep or replace the part about one response, or move its scores to the scale of 5."""

import math
import re
import zlib
from collections.abc import Iterator
from itertools import chain

from flexjudge.records.items import OPPOSITE
from flexjudge.records.text import UNSPACED, UNSPACED_LETTERS

_NAME = r"(?:assistant|response|answer|model|option|candidate|output)"
# The edges of a word. In a script without spaces, a Latin letter or a number may touch the words around it.
_SPACED = rf"[^\W{UNSPACED}]"
_START, _END = f"(?<!{_SPACED})", f"(?!{_SPACED})"
# What Chinese, Japanese and Thai call a response.
_UNSPACED_NAME = "(?:回答|答案|回复|回覆|助手|模型|応答|解答|アシスタント|モデル|คำตอบ|ผู้ช่วย)"
_FIRST = re.compile(
    rf"{_START}(?:the )?(?:{_NAME}[ _]?#?(?:1|one|(?-i:A))|first (?:AI )?{_NAME}){_END}"
    rf"|(?P<unspaced>{_UNSPACED_NAME}) ?(?:ที่ ?)?(?:1|(?-i:A)){_END}"
    rf"|(?:第一[个個位]|最初の)(?P<ordinal>{_UNSPACED_NAME})",
    re.IGNORECASE,
)
_UNSPACED_SECOND = (
    rf"{_START}(?:B|(?i:{_NAME})[ _]?#?2){_END}|{_UNSPACED_NAME} ?(?:ที่ ?)?2{_END}"
    rf"|(?:第二[个個位]|[2二](?:つ|番)目の){_UNSPACED_NAME}"
)
_UNSPACED_BOTH = (
    rf"(?:[两兩][个個位]|[2二]つの){_UNSPACED_NAME}|[两兩両二前后後]者|另一[个個位]|相比"
    "|両方|どちらも|もう一方|ทั้งสอง|ทั้งคู่"
)
_SECOND_WITHOUT_SPACES = re.compile(f"{_UNSPACED_SECOND}|{_UNSPACED_BOTH}")
_SECOND = re.compile(
    rf"\b{_NAME}[ _]?#?(?:2|two)\b|(?-i:\bB\b)|\b(?:second|2nd|other|each|either|neither) (?:AI )?(?:{_NAME}|one)\b"
    r"|\b(?:assistants|responses|the latter|the former|the other|in comparison|by comparison)\b"
    rf"|\b(?:both|two) (?:of |AI |the )*(?:{_NAME}s|them|are|have)\b"
    r"|^\W*(?:both|neither)\b|\bthe second\b(?=\W*(?:is|was|does|$))",
    re.IGNORECASE,
)
_SECOND_BY_NAME = re.compile(
    rf"\b{_NAME}[ _]?#?(?:2|two)\b|(?-i:{_UNSPACED_SECOND})|\bsecond (?:AI )?{_NAME}\b", re.IGNORECASE
)
_OPENS_WITH_A = re.compile(rf"\W*A{_END}(?! [a-z]+ (?:of|is))")
_FIRST_AS_A_LETTER = re.compile(r"[a-z,] A\b")
# Whatever `_SECOND` matches holds one of these, or a B. Looking for them first spares most sentences its cost.
_HINT_OF_SECOND = re.compile("2|two|second|other|each|either|assistants|responses|latter|former|comparison|both")
_SENTENCE_END = re.compile(r"[.!?\n](?:(?<=\n)|(?<=[^\d\s].)(?=\s))")
# Thai ends a sentence with a space, but also puts one around a Latin letter or a number.
_ANY_SENTENCE_END = re.compile(
    rf"{_SENTENCE_END.pattern}|[\u3002\uff01\uff1f]|[{UNSPACED_LETTERS}](?= [{UNSPACED_LETTERS}])"
)

_NUMBER = rf"{_START}(?<!\.)(\d+(?:\.\d+)?)"
_SUBJECT = rf"(?:{_NAME}s?(?:[ _]?#?(?:[12AB]|one|two))?|(?-i:[AB]))"
_SCORE_WORD = r"(?:scor(?:e[sd]?|ing)|ratings?|rate[sd]?)"
_GRANT_WORD = r"(?:deserves?|earns?|gets?|receives?|gives?|giving|assigns?|awards?)"
_FILLER = (
    rf"(?:{_SUBJECT}|of|is|be|it|this|him|them|as|at|an?|the|for|to|would|should|first|second"
    r"|maybe|perhaps|probably|around|about|solid)"
)
# What must stand before a number for it to be a score: "I rate it an", "Assistant 1 gets", "Assistant 2:".
_LEADS_TO_SCORE = re.compile(
    rf"\b(?:(?P<named>{_SCORE_WORD})|{_GRANT_WORD}|{_SUBJECT}\W*:)(?P<filler>(?:\W+{_FILLER}){{0,8}})\W*\Z",
    re.IGNORECASE,
)
# And after it: the end of the clause. "8 out of 10 dentists" and "3 facts" count something else.
_ENDS_SCORE = re.compile(
    r"[ *]*(?:points?\b)?[ *]*(?:\Z|[\n;!?)]|[.,](?!\d)|(?:and|but|while|whereas|because|since|due|overall)\b)",
    re.IGNORECASE,
)
_MENTION = re.compile(rf"{_NUMBER}(?:(?P<of>\s*(?:/|out of)\s*)10\b)?", re.IGNORECASE)
_ABOUT_A_RESPONSE = re.compile(
    rf"\b(?:{_SUBJECT}|I|we|my|it)\b|\A\W*(?:(?:overall|final|the|so)\W+)*{_SCORE_WORD}\b", re.IGNORECASE
)
_REPORTED = re.compile(
    r"[\"\u201c]|\b(?:say|said|claim|state|write|wrote|mention|report|note|use|cite|quote|list|explain|describe|tell"
    r"|told|suggest|predict|calculate|compute|ask)(?:s|d|ed|ing)?\b",
    re.IGNORECASE,
)
_RANGE = re.compile(
    rf"(?P<lead>\b(?:scale|{_SCORE_WORD})(?:\W+(?:{_SUBJECT}|of|from|is|on|an?|each|both|them|it)){{0,5}}\W+1\s*(?:-|to)\s*)"
    r"10\b",
    re.IGNORECASE,
)
_CONTEXT_CHARACTERS = 300
_NOT_SCORES = re.compile(
    rf"(?:\b{_NAME}|{_UNSPACED_NAME})[ _]?#?[12]{_END}|^\W*\d+[.)](?!\d)", re.IGNORECASE | re.MULTILINE
)
_SPELT_SCORE = re.compile(
    r"\bout of ten\b|\b(?:score|rating) of (?:an? )?(?:one|two|three|four|five|six|seven|eight|nine|ten)\b"
    "|[一二两兩三四五六七八九十][分点點]",
    re.IGNORECASE,
)

# Prose compresses to about half. Text that compresses to a sixth is saying the same thing over and over.
_LOOP_RATIO, _LOOP_TAIL = 6, 2000


def split_first(reasoning: str) -> tuple[str, str, str]:
    """The opening that speaks of both responses, the part about the first alone, and the rest."""
    start = position = 0
    begun = False
    for end in _sentence_ends(reasoning):
        sentence = reasoning[position:end]
        if not _speaks_of_second(sentence):
            begun = begun or _names_first(sentence)
        elif begun:
            break
        else:
            start = end
        position = end
    else:
        position = len(reasoning)
    return (reasoning[:start], reasoning[start:position], reasoning[position:]) if begun else (reasoning, "", "")


def _speaks_of_second(sentence: str) -> bool:
    if not sentence.isascii() and _SECOND_WITHOUT_SPACES.search(sentence):
        return True
    return bool(("B" in sentence or _HINT_OF_SECOND.search(sentence.lower())) and _SECOND.search(sentence))


def _sentence_ends(reasoning: str) -> Iterator[int]:
    pattern = _SENTENCE_END if reasoning.isascii() else _ANY_SENTENCE_END
    ends = (found.start() if found[0] == "\n" else found.end() for found in pattern.finditer(reasoning))
    return chain(ends, [len(reasoning)])


def _names_first(sentence: str) -> bool:
    return bool(_FIRST.search(sentence) or _OPENS_WITH_A.match(sentence))


def with_remark_instead(reasoning: str, side: str, remark: str) -> str | None:
    """Put a remark in place of all that is said of one response. None where that cannot be told from the rest."""
    kept, subjects = [], []
    for sentence, subject in _with_subjects(reasoning):
        if subject == side and side not in subjects:
            spacing = sentence[: len(sentence) - len(sentence.lstrip())]
            kept.append(spacing + remark)
        elif subject not in (side, "both"):
            kept.append(sentence)
        subjects.append(subject)
    if side not in subjects or ("both" in subjects and OPPOSITE[side] not in subjects):
        return None
    return "".join(kept).strip()


def _with_subjects(reasoning: str) -> Iterator[tuple[str, str | None]]:
    """Each sentence, and whether it is about `a`, `b` or `both`. One that names none goes on from the one before."""
    subject, start = None, 0
    for end in _sentence_ends(reasoning):
        sentence, start = reasoning[start:end], end
        first = _names_first(sentence) or _FIRST_AS_A_LETTER.search(sentence)
        second = _SECOND_BY_NAME.search(sentence)
        if (first and second) or _speaks_of_second(_SECOND_BY_NAME.sub("", sentence)):
            subject = "both"
        elif first or second:
            subject = "a" if first else "b"
        yield sentence, subject


def unnumbered(part: str) -> str:
    """The part about the first response, as it reads where there is no other."""

    def rename(found: re.Match[str]) -> str:
        if name := found["unspaced"] or found["ordinal"]:
            return name
        opens_sentence = re.search(r"(?:\A|[.!?:]\s|\n)\W*\Z", part[max(0, found.start() - 12) : found.start()])
        return "The response" if opens_sentence else "the response"

    return re.sub(r"\n\W*\d+[.)]\W*\Z", "", _FIRST.sub(rename, part)).strip()


def halved(reasoning: str, scores: tuple[float, ...]) -> tuple[str, tuple[float, ...]] | None:
    """The reasoning and scores on the scale of 5, or None where that would make a tie or leave a number in doubt."""
    new = {score: max(1, math.ceil(score / 2)) for score in scores}
    if len(set(new.values())) < len(new) or any(score % 1 for score in scores) or _SPELT_SCORE.search(reasoning):
        return None
    ranges = [found for found in _RANGE.finditer(reasoning) if _speaks_as_judge(_clause_before(found))]
    edits = [(found.span(), f"{found['lead']}5") for found in ranges]
    no_scores = [range(*found.span()) for found in (*ranges, *_NOT_SCORES.finditer(reasoning))]
    for found in _MENTION.finditer(reasoning):
        if any(found.start() in span for span in no_scores):
            continue
        number, is_score = float(found[1]), _is_score(found)
        if is_score and number in new:
            edits.append((found.span(), f"{new[number]}{found['of']}5" if found["of"] else str(new[number])))
        elif is_score or found["of"] or number in (10, *scores) or _lead_to(found):
            return None
    for (start, end), text in sorted(edits, reverse=True):
        # "An 8" becomes "a 4".
        reasoning = re.sub(r"\b([Aa])n \Z", r"\1 ", reasoning[:start]) + text + reasoning[end:]
    return reasoning, tuple(new[score] for score in scores)


def _is_score(number: re.Match[str]) -> bool:
    """Whether the number can only be the judge's own score."""
    lead = _lead_to(number)
    if not (lead and _ENDS_SCORE.match(number.string, number.end()) and _speaks_as_judge(_clause_before(number))):
        return False
    # "It gets 8" may be the result of a sum, unlike "it gets an 8" and "it gets 8/10".
    return bool(number["of"] or lead["named"] or re.search(r"\ban?\b", lead["filler"]))


def _lead_to(number: re.Match[str]) -> re.Match[str] | None:
    return _LEADS_TO_SCORE.search(_clause_before(number))


def _clause_before(found: re.Match[str]) -> str:
    """From the start of the sentence."""
    before = found.string[max(0, found.start() - _CONTEXT_CHARACTERS) : found.start()]
    return re.split(r"[.!?]\s|\n", before)[-1]


def _speaks_as_judge(clause: str) -> bool:
    """Rather than of something else, or of what a response says."""
    return not _REPORTED.search(clause) and bool(
        _ABOUT_A_RESPONSE.search(clause) or re.fullmatch(r"\W*(?:on an? )?", clause, re.IGNORECASE)
    )


def is_looping(reasoning: str) -> bool:
    pieces = (reasoning[start : start + _LOOP_TAIL].encode() for start in range(0, len(reasoning), _LOOP_TAIL // 2))
    return any(len(piece) > _LOOP_RATIO * len(zlib.compress(piece)) for piece in pieces)
