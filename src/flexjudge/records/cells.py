"""Field types for values as tables hold them: numeric ids, blank cells, labels in any letter case."""

import json
import math
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, StringConstraints, model_validator
from pydantic_core import from_json

from flexjudge.records.base import Record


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
    return from_json(cell) if cell.lstrip().startswith("[") else [entry.strip() for entry in cell.split("|")]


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
        return {
            key: cell for key, cell in row.items() if not (cell is None or (type(cell) is str and not cell.strip()))
        }
