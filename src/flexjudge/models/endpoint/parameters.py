"""The fields of a request, and how to do without those that an endpoint rejects."""

import re
from collections.abc import Mapping
from typing import Any

from flexjudge.models.endpoint.faults import Fault, FaultKind
from flexjudge.params.judge import Decoding

Changes = dict[str, str | None]
"""Each rejected field, with the one to send instead, or None to send nothing."""

# These two are no fields, but ways in which the messages are written.
START = "decoding.start"
SYSTEM = "system"

CONTINUING = {"continue_final_message": True, "add_generation_prompt": False}
"""vLLM's way to go on with a reply that has been started."""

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
_NO_START = re.compile(
    rf"{'|'.join(CONTINUING)}|prefill|must end with a user|final assistant|last (role|message)\b.*\buser", re.IGNORECASE
)
_NO_SYSTEM = re.compile(
    r"\b(system|developer)\W{1,3}(role|message|prompt|instruction)|\brole\b.{0,40}\bsystem\b|roles must alternate|"
    r"only user and assistant",
    re.IGNORECASE,
)


def fields_of(
    asked: dict[str, Any], decoding: Decoding, seed: int, changes: Changes, extra: Mapping[str, Any]
) -> dict[str, Any]:
    """The user's `extra` fields take the place of ours, and are sent whatever the endpoint says."""
    wanted: dict[str, Any] = asked | {"temperature": decoding.temperature, "top_p": decoding.top_p, "seed": seed}
    if "max_completion_tokens" not in extra:
        wanted["max_tokens"] = decoding.max_new_tokens
    if START in changes and _has_role(wanted, "assistant"):
        wanted = {name: value for name, value in wanted.items() if name not in CONTINUING}
        wanted["messages"] = wanted["messages"][:-1]
    if SYSTEM in changes and _has_role(wanted, "system"):
        wanted["messages"] = _system_in_user_turn(*wanted["messages"])
    return {sent_as: value for name, value in wanted.items() if (sent_as := changes.get(name, name))} | dict(extra)


def change_for(fault: Fault, sent: dict[str, Any], extra: Mapping[str, Any]) -> Changes:
    """One more change that may end this fault, or none."""
    # A chat template's refusal reaches us from some servers as an error of their own.
    is_of_template = fault.kind in (FaultKind.REJECTED, FaultKind.BROKEN)
    if is_of_template and _has_role(sent, "system") and _NO_SYSTEM.search(fault.cause):
        return {SYSTEM: "user"}
    if fault.kind != FaultKind.REJECTED:
        return {}
    if _has_role(sent, "assistant") and _NO_START.search(" ".join([fault.cause, *fault.fields])):
        return {START: None}
    for name, instead in _INSTEAD.items():
        if name in sent and name not in extra and _rejects(fault, name):
            return {name: instead}
    return {}


def in_words(name: str, instead: str | None) -> str:
    """What follows an endpoint's address, in the note about a change."""
    if name == SYSTEM:
        return "rejects a system message, so its text opens the user's turn"
    if name == START:
        return "cannot go on with a started reply, so judge.decoding.start or teacher.decoding.start is left out"
    return f"rejects {name}, so {instead or 'nothing'} is sent in its place"


def _has_role(fields: dict[str, Any], role: str) -> bool:
    return any(message["role"] == role for message in fields["messages"])


def _system_in_user_turn(system: dict[str, Any], user: dict[str, Any], *rest: dict[str, Any]) -> list[dict[str, Any]]:
    text, content = f"{system['content']}\n\n", user["content"]
    joined = text + content if isinstance(content, str) else [{"type": "text", "text": text}, *content]
    return [user | {"content": joined}, *rest]


def _rejects(fault: Fault, name: str) -> bool:
    """A value that is only out of range is for the user to change, and is not dropped in silence."""
    if name in fault.fields:
        return name == "seed" or not _OUT_OF_RANGE.search(fault.cause)
    return bool(re.search(rf"\b{name}\b", fault.cause) and _NOT_TAKEN.search(fault.cause))
