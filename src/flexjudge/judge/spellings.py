"""Verdicts as other people's judges write them: in brackets, in a sentence, or in JSON.

Each reader gives the words or numbers that our own answer tags would hold, and none where the reply has no verdict.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flexjudge.records.items import Spelling

# A verdict ends a reply, so searching only its tail takes constant time.
_TAIL = 2000
_JSON_TAIL = 20_000
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"


@dataclass(frozen=True)
class Speller:
    read: Callable[[str], list[str]]
    write: Callable[[Sequence[str]], str]


_BRACKET = re.compile(rf"\[\[\s*([ABC]|tie|[AB]\s*(?:>>?|=)\s*[AB](?:=good|=bad)?|{_NUMBER})\s*\]\]", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"[\W_]*(?:(?:or|and|nor)[\W_]*)?", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?]\W|\n")
_IN_BRACKETS = {"tie": "C", "both good": "A=B=Good", "both bad": "A=B=Bad"}


def _read_brackets(reply: str) -> list[str]:
    tail = reply[-_TAIL:]
    found = list(_BRACKET.finditer(tail))
    if not found:
        return []
    if re.fullmatch(_NUMBER, found[-1][1]):
        return _closing_numbers(found, tail)
    if len(found) > 1 and _is_one_of_several(found[-2], found[-1], tail):
        return []
    word = "".join(found[-1][1].lower().split()).replace("b=a", "a=b")
    return [{"a": "a", "b": "b", "c": "tie", "tie": "tie"}.get(word, f"[[{word}]]")]


def _closing_numbers(found: list[re.Match[str]], tail: str) -> list[str]:
    """The last bracket and those that stand directly before it, as in `[[8]] [[3]]`."""
    run = found[-1:]
    for earlier in reversed(found[:-1]):
        if tail[earlier.end() : run[0].start()].strip(" \n,*"):
            break
        run.insert(0, earlier)
    return [bracket[1] for bracket in run]


def _is_one_of_several(earlier: re.Match[str], last: re.Match[str], tail: str) -> bool:
    """Whether the last bracket is only mentioned, as in "I must end with [[A]] or [[B]], but"."""
    if earlier[1].lower() == last[1].lower():
        return False
    between = tail[earlier.end() : last.start()]
    goes_on = re.match(r"[^.!?\n]*\w", tail[last.end() :])
    return bool(_ALTERNATIVE.fullmatch(between) or (goes_on and not _SENTENCE_END.search(between)))


def break_brackets(text: str) -> str:
    """So that a response cannot plant a verdict for the judge to echo."""
    return _BRACKET.sub(r"[ [\1] ]", text)


def _write_brackets(answers: Sequence[str]) -> str:
    return " ".join(f"[[{_IN_BRACKETS.get(answer, answer)}]]" for answer in answers)


_NOUN = r"(?:answer|response|assistant|output|model|option)"
_SIDES = {"1": "a", "2": "b", "a": "a", "b": "b"}
_CONCLUSION = re.compile(r"\b(?:(?:overall|final) (?:judge?ment|verdict)|(?:judge?ment|verdict)\s*:)", re.IGNORECASE)
_STATEMENT = re.compile(
    rf"\b{_NOUN}\s*\(?(?P<side>[12AB])\)?\s+is\s+(?:(?:the|\w+ly|much|far|overall)\s+){{0,2}}better\b"
    r"|\b(?:it is|it's) a (?P<tie>tie)\b|\b(?:they|both|answers|responses) are (?P<equal>equally good|equal|tied)\b"
    r"|\bboth are (?P<both>good|bad)(?=\s*(?:\.|$))",
    re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:if|whether|either|or|not|cannot|unless|neither|nor)\b|n't\b", re.IGNORECASE)
_CONTRAST = re.compile(
    rf"\b(?:but|while|whereas|although|however|yet)\b.*?\b{_NOUN}\s*\(?(?P<side>[12AB])\b", re.IGNORECASE
)
_STATED_SCORES = re.compile(
    rf"\b(?:scores?|ratings?)\s*:\s*({_NUMBER}(?:\s*,\s*{_NUMBER})*)(?:\s*(?:/|out of)\s*\d+)?[\s.]*\Z", re.IGNORECASE
)


def _read_sentence(reply: str) -> list[str]:
    """What follows the last "Overall Judgment", or else the reply's last sentence."""
    tail = reply[-_TAIL:].replace("*", "").strip()
    if scores := _STATED_SCORES.search(tail):
        return re.findall(_NUMBER, scores[1])
    marks = list(_CONCLUSION.finditer(tail))
    conclusion = tail[marks[-1].end() :] if marks else _SENTENCE_END.split(tail)[-1]
    stated = [word for sentence in _SENTENCE_END.split(conclusion) for word in _statements(sentence)]
    return stated[:1] if len(set(stated)) == 1 else []


def _statements(sentence: str) -> list[str]:
    """Those that the sentence makes, rather than doubts or denies."""
    words = []
    for found in _STATEMENT.finditer(sentence):
        if _DOUBT.search(sentence[: found.start()]):
            return []
        if _turns_to_the_other(found, sentence):
            return []
        if found["side"]:
            words.append(_SIDES[found["side"].lower()])
        else:
            words.append(f"both {found['both'].lower()}" if found["both"] else "tie")
    return words


def _turns_to_the_other(statement: re.Match[str], sentence: str) -> bool:
    """As in "Response A is better formatted, but Response B is the correct one"."""
    contrast = _CONTRAST.search(sentence, statement.end())
    if not (contrast and statement["side"]):
        return False
    return _SIDES[contrast["side"].lower()] != _SIDES[statement["side"].lower()]


def _write_sentence(answers: Sequence[str]) -> str:
    match answers:
        case ["A" | "B" as side]:
            return f"Verdict: Response {side} is better."
        case ["tie"]:
            return "Verdict: It is a tie."
        case ["both good" | "both bad" as words]:
            return f"Verdict: {words.replace('both', 'Both are')}."
        case _:
            return f"Score{'s' if len(answers) > 1 else ''}: {', '.join(answers)}"


_CHOICE_KEYS = ("winner", "verdict", "choice", "better", "preferred", "preference")
_SCORE_KEYS = ("scores", "score", "rating")
_NAMED_SIDE = re.compile(rf"(?:{_NOUN} ?)?([ab])|{_NOUN} ?([12])")


def _read_json(reply: str) -> list[str]:
    fields = {key.lower(): value for key, value in _last_object(reply).items()}
    if choices := {_choice_in(fields[key]) for key in _CHOICE_KEYS if isinstance(fields.get(key), str)} - {""}:
        return list(choices) if len(choices) == 1 else []
    scores: Any = next((fields[key] for key in _SCORE_KEYS if key in fields), [])
    return [str(score) for score in (scores if isinstance(scores, list) else [scores])]


def _choice_in(value: str) -> str:
    """A bare 1 or 2 is no choice, since some judges count from 0."""
    word = value.strip(" []").lower().replace("_", " ")
    if side := _NAMED_SIDE.fullmatch(word):
        return _SIDES[side[1] or side[2]]
    return {"tie": "tie", "draw": "tie", "equal": "tie", "both good": word, "both bad": word}.get(word, "")


def _last_object(reply: str) -> dict[str, Any]:
    """The last JSON object that is inside no other."""
    tail, decoder = reply[-_JSON_TAIL:], json.JSONDecoder(strict=False)
    last: dict[str, Any] = {}
    end = 0
    for opening in re.finditer(r'\{\s*"', tail):
        if opening.start() < end:
            continue
        try:
            last, end = decoder.raw_decode(tail, opening.start())
        except (ValueError, RecursionError):
            # What came before a broken object may be only a draft or a quotation.
            last = {}
    return last


def _write_json(answers: Sequence[str]) -> str:
    match answers:
        case ["A" | "B" | "tie" | "both good" | "both bad" as choice]:
            return f'{{"winner": "{choice}"}}'
        case [score]:
            return f'{{"score": {score}}}'
        case _:
            return f'{{"scores": [{", ".join(answers)}]}}'


FOREIGN: dict[Spelling, Speller] = {
    "brackets": Speller(_read_brackets, _write_brackets),
    "sentence": Speller(_read_sentence, _write_sentence),
    "json": Speller(_read_json, _write_json),
}
