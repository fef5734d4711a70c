"""What every record has in common."""

import hashlib
import json
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_jsonable_python

from flexjudge.errors import InputError
from flexjudge.records.files import reading, writing
from flexjudge.records.upgrades import has_upgrades, upgrade

M = TypeVar("M", bound=BaseModel)


class Record(BaseModel):
    """An immutable value with no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Stored(Record):
    """A record that has a file of its own."""

    schema_version: Literal[1, 2, 3] = 1
    """The format in which this kind of record last changed. `upgrades.py` makes older ones fit."""

    def encode(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    def save(self, path: Path) -> None:
        with writing(path) as file:
            file.write(self.encode())

    @classmethod
    def decode(cls, data: bytes, place: str) -> Self:
        try:
            return cls.model_validate_json(cls._upgraded(data))
        except ValidationError as error:
            raise InputError(f"{place}: {_explain(error)}") from None

    @classmethod
    def _upgraded(cls, data: bytes) -> bytes:
        if not has_upgrades(cls.__name__):
            return data
        try:
            fields = json.loads(data)
            upgrade(cls.__name__, fields)
        except (ValueError, LookupError, TypeError, AttributeError):
            # No format wrote this, and validation says what is wrong with it.
            return data
        return json.dumps(fields).encode()

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path):
            return cls.decode(path.read_bytes(), str(path))


def digest_of(value: object) -> str:
    """The SHA-256 of a value's JSON, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(to_jsonable_python(value), sort_keys=True).encode()).hexdigest()


def validated(kind: type[M], data: object, place: str) -> M:
    """Build a record from a user's data, or say what is wrong at `place`."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{place}: {_explain(error)}") from None


def flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested values under dotted keys."""
    for key, value in values.items():
        yield from flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    if isinstance(value, str):
        return json.dumps(value if len(value) <= 60 else value[:57] + "...", ensure_ascii=False)
    return reprlib.repr(value)


def in_a_sentence(words: Iterable[str], conjunction: str = "and") -> str:
    """Such as `a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def _explain(error: ValidationError) -> str:
    problem: Mapping[str, Any] = error.errors()[0]
    field = ".".join(str(part) for part in problem["loc"])
    match problem["type"]:
        case "missing":
            return f"{field} is missing."
        case "literal_error" if field == "schema_version":
            return "it was written by a newer flexjudge. Upgrade to open it."
        case "literal_error":
            choices = problem["ctx"]["expected"].replace("'", "").replace(" or ", ", ")
            return f"{field} {quoted(problem['input'])} is not one of {choices}."
        case "value_error":
            return f"{field}: {problem['ctx']['error']}".removeprefix(": ")
        case "float_parsing" if "," in problem["input"]:
            return f"{field} {quoted(problem['input'])} has a comma. Write numbers with a decimal point."
        case "json_invalid":
            return f"{problem['msg']}."
        case _:
            return f"{field} {quoted(problem['input'])} is not valid. {problem['msg']}.".strip()
