"""Rewards for OpenRLHF, which sends each prompt and response as one string, with the policy's chat template on it."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from flexjudge.api import Judge
from flexjudge.integrations.messages import question_of
from flexjudge.integrations.rating import Rating, as_text, rate
from flexjudge.judge.prompts import TEN

WAIT_SECONDS = 120
"""For room in the queue. OpenRLHF ends its run after 5 refusals, a second apart, and gives each try 180 seconds."""

# What opens a turn in ChatML, and in Llama's and Gemma's templates.
_TURN = re.compile(r"(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>)(\w+)(?:<\|end_header_id\|>)?")
_SPECIAL_TOKEN = re.compile(r"<\|[^\s<>|]+\|>|</?s>|<(?:bos|eos|pad|end_of_turn|end_of_utterance)>")
_SHORTEST_OVERLAP = 8


def rewards(judge: Judge, queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any]) -> dict[str, Any]:
    """OpenRLHF cannot abstain, so a response with no score gets the lowest reward, and is marked."""
    items = [_item(*sample) for sample in zip(queries, prompts, labels, strict=True)]
    found = iter(rate(judge, [item for item in items if item]))
    ratings = [next(found) if item else Rating(None, "The query does not hold its prompt.") for item in items]
    values = [rating.reward for rating in ratings]
    marks = {name: [rating.marks[name] for rating in ratings] for name in ("unreadable", "abstained")}
    # Its dynamic filtering drops each group whose mean of `scores` is not strictly between 0 and 1.
    low, high = TEN
    scores = [max(value - low, 0) / (high - low) for value in values]
    return {"rewards": values, "scores": scores, "extra_logs": marks}


def _item(query: str, prompt: str, label: Any) -> dict[str, Any] | None:
    question, response = _question(prompt), _after_prompt(query, prompt)
    if not question or response is None:
        return None
    return {"question": question, "response": _plain(response), "reference": as_text(label)}


def _after_prompt(query: str, prompt: str) -> str | None:
    """The query may hold only the prompt's end, since long prompts are cut from the left and image tokens expand."""
    lost = bisect_left(range(len(prompt)), True, key=lambda start: prompt[start:] in query)
    end = prompt[lost:]
    if len(end) < min(len(prompt), _SHORTEST_OVERLAP):
        return None
    return query.partition(end)[2] if end else None


def _question(prompt: str) -> str:
    before, *pieces = _TURN.split(prompt)
    turns = [("user", before), *zip(pieces[::2], pieces[1::2], strict=True)]
    return question_of([{"role": role, "content": _plain(text)} for role, text in turns if _plain(text)])


def _plain(text: str) -> str:
    return _SPECIAL_TOKEN.sub("", text).strip()
