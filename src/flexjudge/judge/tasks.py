"""The ways of asking a judge about an item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from flexjudge.errors import InputError
from flexjudge.judge.backends import Request
from flexjudge.judge.prompts import TEN, Scale, judge_prompt
from flexjudge.params.judge import PromptParams
from flexjudge.params.sources import TaskName
from flexjudge.records.items import ORDERS, Order, Question


@dataclass(frozen=True)
class Task:
    name: TaskName = "pair"
    scale: Scale = TEN

    def __post_init__(self) -> None:
        if not self.scale[0] < self.scale[1]:
            raise InputError(f"The scale {self.scale[0]:g} to {self.scale[1]:g} must go from low to high.")

    @property
    def orders(self) -> Sequence[Order]:
        return ORDERS[:1] if self.name == "score" else ORDERS

    def requests(
        self,
        items: Iterable[Question],
        params: PromptParams,
        samples: Iterable[int] = (0,),
        orders: Sequence[Order] = (),
    ) -> Iterator[Request]:
        """An item's requests stay together and its media comes first, so that an engine's prefix cache hits.

        A pointwise request shows only the response that its order puts first.
        """
        for item in items:
            for order in orders or self.orders:
                shown = item.shown_responses(order)[: 1 if self.name == "pointwise" else None]
                prompt = judge_prompt(item, shown, params, self.scale, self.name == "four-way")
                yield from (Request(item, order, sample, prompt) for sample in samples)
