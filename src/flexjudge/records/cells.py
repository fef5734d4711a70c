"""Field types for values as tables hold them: numeric ids, blank cells, labels in any letter case."""

import ast
import json
import math
import unicodedata
import warnings
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, StringConstraints, model_validator
from pydantic_core import from_json

from flexjudge.records.base import Record
from flexjudge.records.columns import is_blank

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))
_ARENA_NAMES = {
    "model_a": "a",
    "model_b": "b",
    "model_1": "a",
    "model_2": "b",
    "tie_(bothbad)": "tie",
    "tie_(inconsistent)": "tie",
}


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
    if not (isinstance(cell, str) and cell.lstrip().startswith("[")):
        return cell
    for parse in (from_json, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                found = parse(cell.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        return found if isinstance(found, list) else cell
    return cell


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
