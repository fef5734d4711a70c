"""What lmms-eval and VLMEvalKit log of VL-RewardBench.

Both show the two responses swapped when the sum of their lengths is odd, and neither logs that it did.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.base import quoted
from flexjudge.records.cells import written_list
from flexjudge.records.tables import PlacedRow

LMMS_EVAL_HEADER = ("doc_id", "target", "filtered_resps")
VLMEVALKIT_HEADER = ("index", "response", "answer", "prediction")

# lmms-eval's own prompt parts the answers by an empty line, and goes on after them.
_SHOWN = (
    re.compile(r"\n\nAnswer 1: (.*?)\n\nAnswer 2: (.*)\n\nPlease evaluate both answers", re.DOTALL),
    re.compile(r"\nAnswer 1: (.*?)\nAnswer 2: (.*)\Z", re.DOTALL),
)


def from_lmms_eval(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    for place, row in rows:
        label = _label(row.get("target"), f"{place}: target")
        scored, reply = row.get("vlreward_score"), row.get("filtered_resps")
        while isinstance(reply, list) and len(reply) == 1:
            (reply,) = reply
        category = scored.get("category") if isinstance(scored, dict) else None
        yield place, _judgment(row.get("doc_id"), category, label, _lmms_eval_responses(row, place), reply)


def from_vlmevalkit(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    for place, row in rows:
        label = _label(row.get("answer"), f"{place}: answer")
        responses = _two_texts(row.get("response"), f"{place}: response")
        yield place, _judgment(row.get("index"), row.get("category"), label, responses, row.get("prediction"))


def _judgment(item: Any, category: Any, label: str, responses: list[str], reply: Any) -> dict[str, Any]:
    return {
        "suite": "vl-rewardbench",
        "item": item,
        "slice": category,
        "label": label,
        "order": "ba" if sum(map(len, responses)) % 2 else "ab",
        "reply": reply,
        "spelling": "sentence",
    }


def _label(cell: Any, place: str) -> str:
    """From the responses' ranks, where 0 is best."""
    ranks = written_list(cell)
    if ranks not in ([0, 1], [1, 0]):
        raise InputError(f"{place} {quoted(cell)} is not [0, 1] or [1, 0]. Only logs of VL-RewardBench can be read.")
    return "a" if ranks == [0, 1] else "b"


def _lmms_eval_responses(row: dict[str, Any], place: str) -> list[str]:
    """Newer logs have no `doc`, and so only the prompt shows the responses."""
    if isinstance(doc := row.get("doc"), dict) and "response" in doc:
        return _two_texts(doc["response"], f"{place}: doc.response")
    for pattern in _SHOWN:
        if found := pattern.search(str(row.get("input"))):
            return list(found.groups())
    raise InputError(f"{place} has the responses in neither doc nor input, so the order shown cannot be told.")


def _two_texts(cell: Any, place: str) -> list[str]:
    texts = written_list(cell)
    if not (isinstance(texts, list) and len(texts) == 2 and all(isinstance(text, str) for text in texts)):
        raise InputError(f"{place} {quoted(cell)} is not a list of two texts.")
    return texts
