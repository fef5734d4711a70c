"""The fields of a request, and how to do without those that an endpoint rejects."""

import re
from typing import Any

from flexjudge.models.endpoint.faults import Fault, FaultKind
from flexjudge.params.judge import Decoding

Changes = dict[str, str | None]
"""Each rejected field, with the one to send instead, or None to send nothing."""

# Where an error names several, the one that matters least goes first.
_INSTEAD: Changes = {
    "seed": None,
    "mm_processor_kwargs": None,
    "media_io_kwargs": None,
    "top_p": None,
    "temperature": None,
    "max_tokens": "max_completion_tokens",
}

_NOT_TAKEN = re.compile(
    r"unsupported|unknown|unrecogni[sz]ed|unexpected|extra (input|field)|deprecated|disabled|cannot both|"
    r"only the default|(not|n't) (be )?(support|take|accept|allow|permit)|max_completion_tokens.{0,3} instead",
    re.IGNORECASE,
)
_OUT_OF_RANGE = re.compile(
    r"between|range|too (large|small|high|low)|(less|greater) than|at (most|least)|maximum|minimum|exceed|[<>]=?\s*\d",
    re.IGNORECASE,
)


def fields_of(asked: dict[str, Any], decoding: Decoding, seed: int, changes: Changes) -> dict[str, Any]:
    wanted = asked | {
        "temperature": decoding.temperature,
        "top_p": decoding.top_p,
        "max_tokens": decoding.max_new_tokens,
        "seed": seed,
    }
    return {sent_as: value for name, value in wanted.items() if (sent_as := changes.get(name, name))}


def change_for(fault: Fault, changes: Changes) -> Changes:
    """One more change that may end this fault, or none."""
    if fault.kind != FaultKind.REJECTED:
        return {}
    for name, instead in _INSTEAD.items():
        if name not in changes and _rejects(fault, name):
            return {name: instead}
    return {}


def _rejects(fault: Fault, name: str) -> bool:
    """A value that is only out of range is for the user to change, and is not dropped in silence."""
    if name in fault.fields:
        return name == "seed" or not _OUT_OF_RANGE.search(fault.cause)
    return bool(re.search(rf"\b{name}\b", fault.cause) and _NOT_TAKEN.search(fault.cause))
