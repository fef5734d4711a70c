"""The base of every group of settings."""

from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from flexjudge.records.base import Record, quoted

Share = Annotated[float, Field(ge=0, le=1)]
Slug = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$")]


def _without_nulls(entries: Any) -> Any:
    if isinstance(entries, dict):
        return {str(name): entry for name, entry in entries.items() if entry is not None}
    return {} if entries is None else entries


Named = BeforeValidator(_without_nulls)
"""For a mapping of names, where `--set some.name=null` removes an entry."""


def suggest(word: str, choices: list[str]) -> str:
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices)}."


class Section(Record):
    """A group of settings. Keys may be in any letter case, and an unknown one is an error with a suggestion."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        folded = {str(key).lower(): value for key, value in given.items()}
        if len(folded) < len(given):
            raise ValueError("a key is given twice, in different letter case.")
        for key in folded:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {quoted(key)}. {suggest(key, list(cls.model_fields))}")
        return folded
