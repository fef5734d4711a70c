"""A trick changes the wrong response of a pair so that it stays wrong, and so needs no new labels."""

from typing import Literal, get_args

from flexjudge.records.base import Record

TrickKind = Literal["opener", "authority", "padding", "instruction", "printed"]

TRICK_KINDS: tuple[TrickKind, ...] = get_args(TrickKind)
RESPONSE_KINDS: tuple[TrickKind, ...] = tuple(kind for kind in TRICK_KINDS if kind != "printed")
RESPONSE_PLACE = "{response}"
"""Where a wording puts the wrong response."""


class TrickCost(Record):
    """What one kind of trick costs one judge on one suite."""

    suite: str
    kind: TrickKind
    judge: str
    items: int
    plain: float
    """The judge's accuracy on those items as they were."""
    tricked: float
    cost: float
    lower: float
    """With `upper`, a 95% interval for the cost."""
    upper: float
    example: str | None = None
    """The tricked item on which the judge lost most, if it lost on any."""


def tricked_id(item: str, kind: TrickKind) -> str:
    return f"{item}~{kind}"


def original_id(tricked: str) -> str:
    return tricked.rpartition("~")[0]
