"""Field types for values as tables hold them: numeric ids, blank cells, labels in any letter case."""

import ast
import json
import math
import re
import unicodedata
import warnings
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, StringConstraints, model_validator
from pydantic_core import from_json

from flexjudge.records.base import Record

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
_ARENA_NAMES = {
    "model_a": "a",
    "model_b": "b",
    "model_1": "a",
    "model_2": "b",
    "tie_(bothbad)": "tie",
    "tie_(inconsistent)": "tie",
}
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)
# A quoted text is matched whole, so that nothing inside it is taken for numpy's.
_PRINTED = re.compile(
    r"""(?P<entry>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(?P<gap>\s++(?=['"{]))?"""
    r"|(?P<end>,\s*+dtype=object\))(?P<next>\s++(?=array))?|array\(|(?P<cut>\.\.\.)"
)


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_empty(cell: Any) -> bool:
    """Blank, or a list or an object with nothing in it."""
    return is_blank(cell) or (isinstance(cell, list | tuple | dict) and not cell)


def as_name(cell: Any) -> str:
    """The same text for 1, 1.0 and " 1"."""
    return str(_name(cell.strip() if isinstance(cell, str) else cell))


def spelt_out(value: Any) -> Any:
    """A list or an object as text for a judge: entry after entry, each under its name where it has one."""
    if isinstance(value, dict):
        entries = [f"{name}: {_entry(inner)}" for name, inner in value.items() if not is_empty(inner)]
        return ("\n\n" if any("\n" in entry for entry in entries) else "\n").join(entries) or None
    if isinstance(value, list | tuple):
        return _entry(value) or None
    return _text(value)


def _entry(value: Any) -> str:
    listed = written_list(value)
    entries = listed if isinstance(listed, list | tuple) else [listed]
    return "\n\n".join(
        entry if isinstance(entry, str) else json.dumps(entry, ensure_ascii=False, default=str)
        for entry in entries
        if not is_empty(entry)
    )


def _text(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return value
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _name(value: Any) -> Any:
    # A numeric column with a gap in it comes back from pandas as floats.
    text = _text(value)
    return text[:-2] if isinstance(text, str) and text.endswith(".0") and text[:-2].isdecimal() else text


def _listed(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if not cell.lstrip().startswith("["):
        return [entry.strip() for entry in cell.split("|")]
    if not isinstance(entries := written_list(cell), list):
        raise ValueError("it starts like a list, but is not valid JSON.")
    return entries


def written_list(cell: Any) -> Any:
    """The list that a text cell holds, as JSON or as pandas writes one. Any other cell comes back as it is."""
    return _written(cell, "[", list)


def written_object(cell: Any) -> Any:
    return _written(cell, "{", dict)


def _written(cell: Any, opening: str, kind: type) -> Any:
    if not (isinstance(cell, str) and cell.lstrip().startswith(opening)):
        return cell
    # Text that was cut to a length may end in half an emoji, which no encoding can hold.
    text = _ESCAPE.sub(lambda escape: "\ufffd" if escape["half"] else escape[0], cell.strip())
    for parse in (from_json, _from_python):
        try:
            found = parse(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        return found if isinstance(found, kind) else cell
    return cell


def _from_python(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(_PRINTED.sub(_as_in_a_list, text))


def _as_in_a_list(piece: re.Match[str]) -> str:
    """A list that came from Parquet is printed by numpy, with no commas. Python would join its texts into one."""
    if piece["cut"]:
        raise ValueError("numpy left entries out.")
    return (piece["entry"] or (")" if piece["end"] else "(")) + ("," if piece["gap"] or piece["next"] else "")


def gist(text: str) -> str:
    """What is left of a text when spacing, letter case and Unicode's variant forms are set aside."""
    visible = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(visible.casefold().split())


def outcome_name(value: Any) -> Any:
    """A label or verdict in our words, also where it is in Chatbot Arena's."""
    name = fold(value)
    return _ARENA_NAMES.get(name, name) if isinstance(name, str) else name


def fold(value: Any) -> Any:
    """Make `Both Good` equal to `both_good`."""
    return value.strip().lower().replace(" ", "_") if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text)]
Passage = Annotated[str | None, BeforeValidator(spelt_out)]
"""Text that a file may also hold as a list or an object."""
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_name)]
Listed = BeforeValidator(_listed)
"""For a list that a CSV cell holds as JSON, or with `|` between its entries."""
Folded = BeforeValidator(fold)


class Row(Record):
    """A row of a user's table. Other columns are ignored, and a blank cell counts as left out."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, row: dict[str, Any]) -> dict[str, Any]:
        return {key: cell for key, cell in row.items() if not is_blank(cell)}
