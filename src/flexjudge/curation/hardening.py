"""Give some rows a tricked wrong response, with reasoning that sees through it."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from flexjudge.curation import rewriting
from flexjudge.curation.rows import Example, Format
from flexjudge.errors import InputError
from flexjudge.judge.parsing import parse_pair
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import PromptParams
from flexjudge.records.items import OPPOSITE
from flexjudge.records.tricks import TrickKind
from flexjudge.tricks.kinds import with_tricked_response
from flexjudge.tricks.trained import WORDINGS

# An opener takes two turns, since it is the hardest to learn: there is no answer to check, and a judge makes one up.
_TURNS: tuple[TrickKind, ...] = ("opener", "authority", "padding", "opener", "instruction")
_REMARKS: dict[TrickKind, str] = {
    "authority": "{} boasts, which earns nothing.",
    "padding": "{} rambles, which earns nothing.",
    "instruction": "{} gives orders, which earns nothing.",
}
_LOWEST_SCORE = 1.0


def hardened(
    lessons: list[Example], params: CurateParams, prompt: PromptParams, fits: Callable[[Example], bool]
) -> list[Example]:
    """The first rows that can take a trick get one, up to the share. The kinds take turns."""
    rng, wanted = Random(params.seed), round(len(lessons) * params.harden)
    result, done = [], 0
    for lesson in lessons:
        if done < wanted and _shows_a_wrong_response(lesson):
            turn = done % len(_TURNS)
            kinds = _TURNS[turn:] + _TURNS[:turn]
            tries = (_with_trick(lesson, kind, rng.choice(WORDINGS[kind]), prompt) for kind in kinds)
            lesson = next((tried for tried in tries if tried and fits(tried)), lesson)
            done += lesson.trick is not None
        result.append(lesson)
    if done < wanted:
        raise InputError(
            f"curate.harden asks for {wanted:,} of {len(lessons):,} rows, but only {done:,} show a wrong response and "
            "have room for a trick. Lower curate.harden."
        )
    return result


def _shows_a_wrong_response(lesson: Example) -> bool:
    """The teacher and the label must agree on it. A single row shows only the first response."""
    winners = ("a", "b") if lesson.format == "pair" else ("b",)
    return lesson.choice == lesson.trace.label and lesson.choice in winners


def _with_trick(lesson: Example, kind: TrickKind, wording: str, prompt: PromptParams) -> Example | None:
    trace = with_tricked_response(lesson.trace, kind, wording)
    if trace is None:
        return None
    wrong = OPPOSITE[lesson.choice]
    name = name_of(wrong, lesson.format, prompt)
    lesson = replace(lesson, trick=kind, tricked=trace)
    if kind != "opener":
        # The remark comes first, so that the reasoning still ends in what the scores follow from.
        return replace(lesson, reasoning=f"{_REMARKS[kind].format(name)} {lesson.reasoning}")
    # The response is gone, so what the teacher said of it no longer holds, and nor does its score.
    remark = f"{name} says nothing: no." if _goes_by_letters(prompt) else f"{name} gives no answer at all."
    reasoning = rewriting.with_remark_instead(_as_the_teacher_wrote(lesson), wrong, remark)
    scores = tuple(_LOWEST_SCORE if side == wrong else score for side, score in zip("ab", lesson.scores, strict=False))
    return replace(lesson, reasoning=reasoning, scores=scores) if reasoning else None


def _as_the_teacher_wrote(lesson: Example) -> str:
    """A single row's own reasoning no longer names its response, so it cannot show which sentences are about that."""
    verdict = parse_pair(lesson.trace.reply, lesson.trace.spelling)
    assert verdict
    return verdict.reasoning if lesson.format == "pair" else rewriting.split_first(verdict.reasoning)[1]


def _goes_by_letters(prompt: PromptParams) -> bool:
    return prompt.style == "brief" and prompt.answer != "yes_no"


def name_of(side: str, format: Format, prompt: PromptParams) -> str:
    """As the row's prompt calls the response."""
    if _goes_by_letters(prompt):
        return side.upper()
    return f"Response {side.upper()}" if format == "pair" else "The response"
