"""Replies that were recorded earlier, read from a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field, NonNegativeInt

from flexjudge.errors import InputError
from flexjudge.models.backend import Reply, Request
from flexjudge.records.base import quoted, validated
from flexjudge.records.cells import Folded, Name, Row, Text
from flexjudge.records.items import Order
from flexjudge.sources.tables import read_table


class _Recording(Row):
    id: Name = Field(validation_alias=AliasChoices("id", "item"))
    order: Annotated[Order, Folded] = "ab"
    sample: NonNegativeInt = 0
    reply: Text = ""
    cut_off: bool = False


class RecordedBackend:
    def __init__(self, path: Path) -> None:
        self._replies: dict[tuple[str, Order, int], Reply] = {}
        for place, cells in read_table(path, ("reply",)):
            if "reply" not in cells:
                raise InputError(f"{place}: reply is missing.")
            row = validated(_Recording, cells, place)
            key = row.id, row.order, row.sample
            if key in self._replies:
                raise InputError(f"{place}: a second reply for {quoted(row.id)} with the same order and sample.")
            self._replies[key] = Reply(row.reply, row.cut_off)

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        return [self._replies.get((request.item.id, request.order, request.sample)) for request in requests]
