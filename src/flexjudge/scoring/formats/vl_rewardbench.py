"""What lmms-eval and VLMEvalKit log of VL-RewardBench.

Both show the two responses swapped when the sum of their lengths is odd, and neither logs that it did.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from flexjudge.errors import InputError
from flexjudge.judge.parsing import parse_pair
from flexjudge.records.base import quoted
from flexjudge.records.cells import written_list
from flexjudge.records.items import Order
from flexjudge.sources.tables import PlacedRow

LMMS_EVAL_HEADER = ("doc_id", "target", "filtered_resps")
VLMEVALKIT_HEADER = ("index", "response", "answer", "prediction")

_STOCK_PROMPT = re.compile(r"\n\nAnswer 1: (.*?)\n\nAnswer 2: (.*)\n\nPlease evaluate both answers", re.DOTALL)
_BARE_PROMPT = re.compile(r"\nAnswer 1: (.*?)\nAnswer 2: (.*)\Z", re.DOTALL)


def from_lmms_eval(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    for place, row in rows:
        label = _label(row.get("target"), f"{place}: target")
        scored = row["vlreward_score"] if isinstance(row.get("vlreward_score"), dict) else {}
        reply = row.get("filtered_resps")
        while isinstance(reply, list) and len(reply) == 1:
            (reply,) = reply
        order = (
            _order_in_doc(row.get("doc"), place)
            or _order_in_prompt(row.get("input"), _STOCK_PROMPT)
            or _order_by_score(scored.get("score"), label, str(reply))
            or _order_in_prompt(row.get("input"), _BARE_PROMPT)
        )
        if order is None:
            raise InputError(f"{place} has the responses in neither doc nor input, so the order shown cannot be told.")
        yield place, _judgment(row.get("doc_id"), scored.get("category"), label, order, reply)


def from_vlmevalkit(rows: Iterable[PlacedRow]) -> Iterator[PlacedRow]:
    for place, row in rows:
        label = _label(row.get("answer"), f"{place}: answer")
        order = _order_of(_two_texts(row.get("response"), f"{place}: response"))
        yield place, _judgment(row.get("index"), row.get("category"), label, order, row.get("prediction"))


def _judgment(item: Any, category: Any, label: str, order: Order, reply: Any) -> dict[str, Any]:
    return {
        "suite": "vl-rewardbench",
        "item": item,
        "slice": category,
        "label": label,
        "order": order,
        "reply": reply,
        "spelling": "sentence",
    }


def _label(cell: Any, place: str) -> str:
    """From the responses' ranks, where 0 is best."""
    ranks = written_list(cell)
    if ranks not in ([0, 1], [1, 0]):
        raise InputError(f"{place} {quoted(cell)} is not [0, 1] or [1, 0]. Only logs of VL-RewardBench can be read.")
    return "a" if ranks == [0, 1] else "b"


def _order_of(responses: Sequence[str]) -> Order:
    return "ba" if sum(map(len, responses)) % 2 else "ab"


def _order_in_doc(doc: Any, place: str) -> Order | None:
    """Newer logs have no `doc`."""
    if not (isinstance(doc, dict) and "response" in doc):
        return None
    return _order_of(_two_texts(doc["response"], f"{place}: doc.response"))


def _order_in_prompt(prompt: Any, pattern: re.Pattern[str]) -> Order | None:
    found = pattern.search(str(prompt))
    return _order_of(found.groups()) if found else None


def _order_by_score(score: Any, label: str, reply: str) -> Order | None:
    """The order under which the reply earns what the harness gave it. In a changed prompt, lengths are in doubt."""
    verdict = parse_pair(reply, "sentence")
    if score not in (0, 1) or verdict is None or verdict.choice not in ("a", "b"):
        return None
    return "ab" if (verdict.choice == label) == bool(score) else "ba"


def _two_texts(cell: Any, place: str) -> list[str]:
    texts = written_list(cell)
    if not (isinstance(texts, list) and len(texts) == 2 and all(isinstance(text, str) for text in texts)):
        raise InputError(f"{place} {quoted(cell)} is not a list of two texts.")
    return texts
