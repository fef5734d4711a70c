"""How a failure is told to a caller. No message is logged, since one may quote what was judged."""

import json
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Response
from pydantic import BaseModel, Field

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge.asks import ITEM_ERRORS, TooLargeError
from flexjudge.judge.limits import OWNER

_HEADERS = {401: {"WWW-Authenticate": f'Bearer realm="{OWNER}"'}, 429: {"Retry-After": "1"}}


class Failure(BaseModel):
    error: str
    status: int = Field(description="The HTTP status. In a batch, the one that this item would have had alone.")

    def response(self) -> Response:
        return Response(json.dumps(self.model_dump()), self.status, _HEADERS.get(self.status), "application/json")


class StatusError(Exception):
    """Ends a request with a failure."""

    def __init__(self, status: int, message: str) -> None:
        self.failure = Failure(error=message, status=status)


def failure_of(error: InputError) -> Failure:
    status = next(status for status, kind in ITEM_ERRORS.items() if isinstance(error, kind))
    return Failure(error=_encodable(str(error)), status=status)


def schema_error(problems: Sequence[Mapping[str, Any]]) -> InputError:
    """The first problem that validation found, without the value, which may be megabytes long."""
    problem = problems[0]
    place = ".".join(str(part)[:40] for part in problem["loc"] if part != "body") or "The body"
    if isinstance(problem.get("input"), bytes):
        return InputError("Send JSON, with the header Content-Type: application/json.")
    match problem["type"]:
        case "json_invalid":
            return InputError(f"The body is not valid JSON: {problem['ctx']['error']}.")
        case "extra_forbidden":
            return InputError(f"{place} is not a field that this route takes.")
        case "string_pattern_mismatch" if "data:" in problem["ctx"]["pattern"]:
            return InputError(f"{place} must be a data URL, as in data:image/png;base64,... No path or URL is read.")
        case "string_too_long":
            return TooLargeError(f"{place} is over the limit of {problem['ctx']['max_length']:,} characters.")
        case _:
            return InputError(f"{place}: {problem['msg'].removeprefix('Value error, ')[:200]}.")


def log_without_content(error: Exception) -> None:
    places = "".join(traceback.format_tb(error.__traceback__))
    progress.log.error(f"A request failed with {type(error).__name__}:\n{places}")


def _encodable(text: str) -> str:
    # JSON can spell half a surrogate pair, which UTF-8 cannot.
    return text.encode(errors="replace").decode()
