"""Tell apart the ways in which an endpoint fails to answer. Hosts agree on statuses, and on little else."""

import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import StrEnum
from typing import Any

import httpx2

from flexjudge.models.backend import FAILED, FILTERED, TIMED_OUT


class FaultKind(StrEnum):
    # These may come of one item, and are then its reply's `failure`.
    BLOCKED = FILTERED
    TOO_LONG = "too long"
    REJECTED = "rejected"
    BROKEN = FAILED
    SILENT = TIMED_OUT
    # This one is a reply, which some hosts give as an error.
    CUT_OFF = "cut off"
    # These never come of one item.
    LIMITED = "rate limited"
    DOWN = "down"
    DENIED = "denied"


@dataclass
class Fault(Exception):
    kind: FaultKind
    cause: str
    """In the endpoint's own words, where it gave any."""
    fields: tuple[str, ...] = ()
    """The request's fields that the error points at."""
    wait: float | None = None
    """The seconds for which the endpoint asks to be left alone."""


_FILTERED = re.compile(
    r"content.?(filter|polic|management|moderation)|responsible.?ai|prohibited.?content|data_inspection_failed|"
    r"was flagged|safety (system|filter|reason)",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.?(length|window|size)|maximum model length|too many (input )?tokens|(prompt|input) is too long|"
    r"input token count|request too large",
    re.IGNORECASE,
)
_CUT_OFF = re.compile(
    r"(max_\w*tokens|output limit) (was|has been|is) reached|reached (the )?(max_\w*tokens|output limit)", re.IGNORECASE
)
_OUT_OF_CREDIT = re.compile(r"insufficient.?(quota|balance|credit)|credit balance", re.IGNORECASE)


def of_transport(error: httpx2.RequestError) -> Fault:
    cause = str(error) or type(error).__name__
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Fault(FaultKind.DOWN, f"it cannot be reached: {cause}")
    if isinstance(error, httpx2.TimeoutException):
        return Fault(FaultKind.SILENT, "it did not answer in time")
    return Fault(FaultKind.BROKEN, f"the connection broke: {cause}")


def of_error(body: Any, status: int, headers: httpx2.Headers) -> Fault:
    """`body` is the reply's JSON, or its text where that is not JSON."""
    message, codes, fields = _parts(body)
    cause = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if status == 200:
        # A gateway that has already sent its headers puts the real status in the error.
        status = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), 500)
    return Fault(_kind(status, " ".join([*codes, message])), cause, fields, _retry_after(headers))


def _kind(status: int, words: str) -> FaultKind:
    if status in (401, 402) or _OUT_OF_CREDIT.search(words):
        return FaultKind.DENIED
    if status in (429, 529):
        # One request can be larger than a whole minute's allowance.
        return FaultKind.TOO_LONG if "request too large" in words.lower() else FaultKind.LIMITED
    if status == 503:
        return FaultKind.DOWN
    if _FILTERED.search(words):
        return FaultKind.BLOCKED
    if _CUT_OFF.search(words):
        return FaultKind.CUT_OFF
    if status == 413 or _TOO_LONG.search(words):
        return FaultKind.TOO_LONG
    if status >= 500 or status in (408, 409):
        return FaultKind.BROKEN
    return FaultKind.REJECTED


def _parts(body: Any) -> tuple[str, list[str], tuple[str, ...]]:
    """An error's message, its codes, and the fields that it points at."""
    match body:
        case {"error": inner} if inner:
            return _parts(inner)
        case {"message": str()}:
            codes = [str(body[name]) for name in ("code", "type") if body.get(name)]
            return body["message"], codes, (str(body["param"]),) if body.get("param") else ()
        case {"detail": inner} | {"message": inner} | [inner]:
            return _parts(inner)
        case {"loc": [*_, field], "msg": message}:
            # FastAPI's form. Its `input` quotes the request, and is left out.
            return f"{field}: {message}", [], (str(field),)
        case [first, *rest]:
            message, codes, fields = _parts(first)
            return message, codes, fields + tuple(field for other in rest for field in _parts(other)[2])
        case _:
            return str(body or ""), [], ()


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0, mktime_tz(date) - time.time()) if date else None
