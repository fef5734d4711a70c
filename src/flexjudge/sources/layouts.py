"""Rows as other tools lay them out. Each function moves the columns of one layout, and leaves other rows alone."""

from typing import Any

from flexjudge.errors import InputError
from flexjudge.records.cells import is_empty, written_list, written_object
from flexjudge.records.columns import Header
from flexjudge.sources.ignored import names_a_medium
from flexjudge.sources.messages import holds_messages

LAYOUT_HEADERS: tuple[Header, ...] = (
    ("preferred_output", "non_preferred_output"),
    ("rejected_response",),
    ("conversation_a", "conversation_b"),
)

_ARENA_WINNERS = {"winner_model_a": "a", "winner_model_b": "b", "winner_tie": "tie"}
_CONTEXTS = (
    *("contexts", "retrieved_contexts", "retrieved_context", "retrieval_context", "documents", "passages", "passage"),
    *("tools", "functions", "history"),
)

_Row = dict[str, Any]


def in_our_layout(row: _Row) -> _Row:
    return _chatbot_arena(_ms_swift(_openai_preferences(row)))


def _openai_preferences(row: _Row) -> _Row:
    if not row.keys() >= {"preferred_output", "non_preferred_output"}:
        return row
    row = _renamed(row, preferred_output="chosen", non_preferred_output="rejected")
    if isinstance(request := written_object(row.get("input")), dict):
        del row["input"]
        return _renamed(request, messages="prompt") | row
    return row


def _ms_swift(row: _Row) -> _Row:
    """The better response ends `messages`, or stands in `response`."""
    if "rejected_response" not in row or row.keys() & {"rejected", "response_a"}:
        return row
    messages = written_list(row.get("messages"))
    if not (isinstance(messages, list) and holds_messages(messages)):
        return _renamed(row, query="prompt", response="chosen", chosen_response="chosen", rejected_response="rejected")
    rest = {name: cell for name, cell in row.items() if name != "messages"}
    return _renamed(rest, rejected_response="rejected") | {"prompt": messages[:-1], "chosen": messages[-1:]}


def _chatbot_arena(row: _Row) -> _Row:
    """Its tables name the winner in one column, or mark it in one of three."""
    if "conversation_a" in row:
        row = _renamed(row, conversation_a="response_a", conversation_b="response_b", winner="label")
    if "label" in row or not row.keys() >= _ARENA_WINNERS.keys():
        return row
    marked = [side for name, side in _ARENA_WINNERS.items() if str(row[name]).strip().lower() in ("1", "1.0", "true")]
    rest = {name: cell for name, cell in row.items() if name not in _ARENA_WINNERS}
    return rest | {"label": " and ".join(marked)}


def with_context(row: _Row, place: str) -> _Row:
    """Retrieved text and the tools on offer are what the responses had to go on, so they join `context`."""
    found = {name: row[name] for name in _CONTEXTS if name in row and not names_a_medium(row[name])}
    if not (found or "context" in row):
        return row
    if names_a_medium(row.get("context")):
        raise InputError(
            f"{place}: context is shown as text, so the judge would not see the medium that it names. "
            "Give --column image=context, or --ignore-column context."
        )
    rest = {name: cell for name, cell in row.items() if name not in found}
    question = str(row.get("question"))
    lacking = {name: cell for name, cell in found.items() if not (isinstance(cell, str) and cell.strip() in question)}
    cells = {"context": row.get("context")} | lacking
    given = {name: written_list(cell) for name, cell in cells.items() if not is_empty(written_list(cell))}
    return rest | {"context": given["context"] if given.keys() == {"context"} else given}


def _renamed(row: _Row, **ours: str) -> _Row:
    """A column that the row has already keeps its place."""
    return {name if ours.get(name, name) in row else ours[name]: cell for name, cell in row.items()}
