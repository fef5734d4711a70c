"""A request that a server kept, and what `monitor` remembers of it."""

from datetime import datetime
from typing import Literal

from flexjudge.records.base import Record, Stored
from flexjudge.records.items import Grade, Label


class ServedVerdict(Record):
    """What a caller got. It holds none of the item's text."""

    id: str
    """Made from the item's content, whatever id its caller gave."""
    cluster: str
    time: datetime
    task: Literal["compare", "score", "rank"]
    outcome: Label | Grade | Literal["ranked"] | None
    """A score above the middle of its scale is a pass. None where the judge gave no verdict."""
    orders_agree: bool
    abstained: bool = False


class RecordedRequest(Stored):
    schema_version: Literal[3] = 3
    verdict: ServedVerdict
    version: str | None
    weights: str
    share: float
    """Of the requests that were being kept."""
    texts: dict[str, str | list[str]]
    media: dict[str, list[str]]
    """By field, the digest of each medium."""
    result: dict[str, object]
    """As the caller got it, less the id."""


class Journal(Stored):
    """Of one release. It outlasts the recorded requests, since labels come more slowly than those expire."""

    schema_version: Literal[3] = 3
    release: int
    """The entry of the release log."""
    weights: str
    verdicts: list[ServedVerdict] = []
    """One for each item, in the order in which they were found."""
    forgotten_until: datetime | None = None
    """The time of the latest verdict that made room for others."""
    labelled: list[ServedVerdict] = []
    """Those that have had a label, in the order in which the labels were found."""
    announced: list[str] = []
    """The alarms that the webhook has heard of."""
