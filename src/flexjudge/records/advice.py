"""Why a candidate was blocked, and what to do about it."""

import shlex
from typing import Literal

from flexjudge.records.base import Record

Cause = Literal[
    "cut off",
    "format",
    "damage",
    "forgetting",
    "position",
    "scale",
    "length",
    "floor",
    "tricks",
    "printed",
    "too few",
    "labels",
    "unknown",
]


class Advice(Record):
    cause: Cause
    finding: str
    """What the evidence shows."""
    remedy: str
    suites: list[str] = []
    """Where it shows that."""


class NextStep(Record):
    """A command that acts on a decision's advice."""

    words: list[str]
    """What follows `flexjudge`."""
    sets: dict[str, str] = {}
    """The params to change, by dotted key."""

    def keeps(self, override: str) -> bool:
        """Whether a `KEY=VALUE` of the user's last command still applies to this one."""
        key = override.partition("=")[0].strip().lower()
        if any(f"{key}.".startswith(f"{changed}.") for changed in self.sets):
            return False
        if self.words[0] in ("gate", "label"):
            return key.partition(".")[0] in ("evaluate", "gate")
        return self.words[0] in ("run", "import")

    def command(self, *options: str) -> str:
        """`options` are those of the user's own command that still apply."""
        changes = [word for key, value in self.sets.items() for word in ("--set", f"{key}={value}")]
        return shlex.join(["flexjudge", *self.words, *options, *changes])
