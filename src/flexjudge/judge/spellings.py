"""Verdicts as other people's judges write them: in brackets, a box, a sentence, JSON, a result or the first line.

Each reader gives the words or numbers that our own answer tags would hold, and none where the reply has no verdict.
"""

import ast
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flexjudge.records.items import Spelling

# A verdict ends a reply, so searching only its tail takes constant time.
_TAIL = 2000
_JSON_TAIL = 20_000
# Some judges are asked for the verdict first.
_HEAD = 200
_BROKEN_OBJECTS = 20
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"


@dataclass(frozen=True)
class Speller:
    read: Callable[[str], list[str]]
    write: Callable[[Sequence[str]], str]
    break_up: Callable[[str], str] = str
    """Changes what would be read as a verdict in a user's text, so that none can be planted for the judge to echo."""


_BRACKET = rf"\[\[\s*([ABC]|tie|[AB]\s*(?:>>?|=)\s*[AB](?:=good|=bad)?|{_NUMBER})\s*\]\]"
# R takes an element out of a list with x[[1]].
_INDEX = r"(?<=[A-Za-z0-9_)])(?<!rating)(?<!score)(?:\[\[\s*[0-9]+\s*\]\])+"
_BRACKET_OR_INDEX = re.compile(rf"{_INDEX}|{_BRACKET}", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"[\W_]*(?:(?:or|and|nor)[\W_]*)?", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?]\W|\n")
_IN_BRACKETS = {"tie": "C", "both good": "A=B=Good", "both bad": "A=B=Bad"}


def _read_brackets(reply: str) -> list[str]:
    tail = reply[-_TAIL:] if _brackets_in(reply[-_TAIL:]) else reply[:_HEAD]
    if not (found := _brackets_in(tail)):
        return []
    if re.fullmatch(_NUMBER, found[-1][1]):
        return _closing_numbers(found, tail)
    if len(found) > 1 and _is_one_of_several(found[-2], found[-1], tail):
        return []
    word = "".join(found[-1][1].lower().split()).replace("b=a", "a=b")
    return [{"a": "a", "b": "b", "c": "tie", "tie": "tie"}.get(word, f"[[{word}]]")]


def _brackets_in(text: str) -> list[re.Match[str]]:
    return [found for found in _BRACKET_OR_INDEX.finditer(text) if found[1]]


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


def _break_brackets(text: str) -> str:
    return _BRACKET_OR_INDEX.sub(lambda found: f"[ [{found[1]}] ]" if found[1] else found[0], text)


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
    if not _CONCLUSION.search(tail) and _CONCLUSION.match(head := reply[:_HEAD].replace("*", "").lstrip("# \n")):
        tail = head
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
_QUOTED_KEY = re.compile(rf"'(?:{'|'.join((*_CHOICE_KEYS, *_SCORE_KEYS))})'\s*:", re.IGNORECASE)
_STRING_OR_BRACE = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|[{}]""", re.DOTALL)
_ESCAPE = re.compile(r"""\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?""")


def _read_json(reply: str) -> list[str]:
    fields = {str(key).lower(): value for key, value in _last_object(reply).items()}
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


def _last_object(reply: str) -> dict[Any, Any]:
    """The last object that is inside no other."""
    tail = reply[-_JSON_TAIL:]
    last: dict[Any, Any] = {}
    end = broken = 0
    # Single quotes make an object only where it could hold a verdict, since a judge may also be quoting Python.
    quoted_keys_end = max((key.end() for key in _QUOTED_KEY.finditer(tail)), default=0)
    for opening in re.finditer(r"""\{\s*(["'])""", tail):
        if opening.start() < end or (opening[1] == "'" and opening.start() > quoted_keys_end):
            continue
        text = _up_to_its_brace(tail, opening.start())
        if (found := _object_in(text)) is not None:
            last, end = found, opening.start() + len(text)
            continue
        # What came before a broken object may be only a draft or a quotation.
        last, broken = {}, broken + 1
        if broken > _BROKEN_OBJECTS:
            break
    return last


def _up_to_its_brace(text: str, start: int) -> str:
    """Nothing where the object never closes."""
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return text[start : token.end()]
    return ""


def _object_in(text: str) -> dict[Any, Any] | None:
    """As JSON with LaTeX's backslashes left in it, or as Python prints a dictionary."""
    as_json = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else r"\\", text)
    as_python = re.sub(r"\\(['\"\\])?|\n", lambda found: found[0] if found[1] else " ", text)
    for parse, spelt in ((json.JSONDecoder(strict=False).decode, as_json), (ast.literal_eval, as_python)):
        try:
            found = parse(spelt)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        return found if isinstance(found, dict) else None
    return None


def _write_json(answers: Sequence[str]) -> str:
    match answers:
        case ["A" | "B" | "tie" | "both good" | "both bad" as choice]:
            return f'{{"winner": "{choice}"}}'
        case [score]:
            return f'{{"score": {score}}}'
        case _:
            return f'{{"scores": [{", ".join(answers)}]}}'


_SCORES = re.compile(rf"({_NUMBER}(?:(?:\s*,\s*|\s+){_NUMBER})*)(?:\s*(?:/|out of)\s*[0-9]+)?")
_RESULT = re.compile(r"\[RESULT\]", re.IGNORECASE)
_BOX = re.compile(r"<\|begin_of_box\|>([^<]*)<\|end_of_box\|>|\\boxed\{(?:\\text\w*\{)?([^{}]*)\}")


def _choice_or_scores(words: str) -> list[str]:
    """Of words that hold a verdict and nothing else."""
    bare = words.strip(" \t\r\n*:.()[]")
    if scores := _SCORES.fullmatch(bare):
        return re.findall(_NUMBER, scores[1])
    return [choice] if (choice := _choice_in(bare)) else []


def _read_result(reply: str) -> list[str]:
    """Prometheus ends its feedback with `[RESULT] A` or `[RESULT] 4`."""
    _, *results = _RESULT.split(reply[-_TAIL:])
    return _choice_or_scores(_SENTENCE_END.split(results[-1].lstrip(" \n*:"))[0]) if results else []


def _break_results(text: str) -> str:
    return _RESULT.sub(lambda found: f"[ {found[0][1:]}", text)


def _read_box(reply: str) -> list[str]:
    """Only a box on the last line, since a judge of sums quotes the responses' own boxes as it reasons."""
    last_line = reply[-_TAIL:].rstrip(" \n$\\]").rpartition("\n")[2]
    boxes = _BOX.findall(last_line)
    return _choice_or_scores("".join(boxes[0])) if len(set(boxes)) == 1 else []


def _read_first_line(reply: str) -> list[str]:
    """JudgeLM gives its two scores, and then its reasons. A line such as `1.` only starts a list."""
    line = reply.lstrip()[:_HEAD].partition("\n")[0].strip()
    return [] if re.fullmatch(r"\W*\w[.):]\W*", line) else _choice_or_scores(line)


FOREIGN: dict[Spelling, Speller] = {
    "brackets": Speller(_read_brackets, _write_brackets, _break_brackets),
    "sentence": Speller(_read_sentence, _write_sentence),
    "json": Speller(_read_json, _write_json),
    "result": Speller(_read_result, lambda answers: f"[RESULT] {', '.join(answers)}", _break_results),
    "box": Speller(_read_box, lambda answers: f"\\boxed{{{', '.join(answers)}}}"),
    "first_line": Speller(_read_first_line, " ".join),
}
