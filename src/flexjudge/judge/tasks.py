"""The ways of asking a judge about an item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from flexjudge.errors import InputError
from flexjudge.judge.prompts import TEN, Scale, judge_prompt
from flexjudge.models.backend import Prompt, Request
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

    def by_matches(self, params: PromptParams) -> bool:
        """Whether one judgment is made of several replies, each on two of the responses."""
        return self.name == "ranking" and params.rank == "pairs"

    def requests(
        self,
        items: Iterable[Question],
        params: PromptParams,
        samples: Iterable[int] = (0,),
        orders: Sequence[Order] = (),
    ) -> Iterator[Request]:
        """An item's requests stay together and its media comes first, so that an engine's prefix cache hits.

        Those of one judgment follow each other, and share their item, order and sample.
        """
        for item in items:
            for order in orders or self.orders:
                prompts = self._prompts(item, order, params)
                yield from (Request(item, order, sample, prompt) for sample in samples for prompt in prompts)

    def _prompts(self, item: Question, order: Order, params: PromptParams) -> list[Prompt]:
        """A pointwise request shows only the response that its order puts first."""
        shown = item.shown_responses(order)
        if self.by_matches(params):
            return [judge_prompt(item, match, params) for match in combinations(shown, 2)]
        if self.name == "pointwise":
            shown = shown[:1]
        return [judge_prompt(item, shown, params, self.scale, four_way=self.name == "four-way")]
