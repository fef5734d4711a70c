"""The ways of asking a judge about an item, and how its replies make up judgments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice
from math import comb

from flexjudge.errors import InputError
from flexjudge.judge.prompts import TEN, Scale, judge_prompt
from flexjudge.judge.verdicts import ONE_BY_ONE, Form
from flexjudge.models.backend import Prompt, Reply, Request
from flexjudge.params.judge import PromptParams
from flexjudge.params.sources import TaskName
from flexjudge.records.items import ORDERS, Order, Question


@dataclass(frozen=True)
class Drawn:
    """The replies of one judgment."""

    item: Question
    order: Order
    sample: int
    replies: list[Reply | None]
    """None where a recording has none."""

    @property
    def texts(self) -> list[str]:
        return [reply.text if reply else "" for reply in self.replies]

    @property
    def cut_off(self) -> bool:
        return any(reply.cut_off for reply in self.replies if reply)

    @property
    def failure(self) -> str | None:
        return next((reply.failure for reply in self.replies if reply and reply.failure), None)


@dataclass(frozen=True)
class Task:
    name: TaskName = "pair"
    scale: Scale = TEN

    def __post_init__(self) -> None:
        if not self.scale[0] < self.scale[1]:
            raise InputError(f"The scale {self.scale[0]:g} to {self.scale[1]:g} must go from low to high.")

    @property
    def title(self) -> str:
        """As the evidence names it."""
        return f"{self.name} {self.scale[0]:g}-{self.scale[1]:g}"

    @property
    def orders(self) -> Sequence[Order]:
        return ORDERS[:1] if self.name == "score" else ORDERS

    def judgments_per_serving(self, params: PromptParams) -> int:
        """A serving is what one request with default options draws."""
        return 1 if self.form(params) in ONE_BY_ONE else len(self.orders)

    def form(self, params: PromptParams) -> Form:
        if params.compare == "alone" and self.name != "score":
            return "singles" if self.name == "ranking" else "pointwise"
        if self.name == "ranking" and params.rank == "pairs":
            return "matches"
        return "pair" if self.name == "four-way" else self.name

    def requests(
        self,
        items: Iterable[Question],
        params: PromptParams,
        samples: Iterable[int] = (0,),
        orders: Sequence[Order] = (),
    ) -> Iterator[Request]:
        """An item's requests stay together and its media comes first, so that an engine's prefix cache hits.

        Those of one judgment follow each other.
        """
        scale = TEN if self.form(params) == "matches" else self.scale
        for item in items:
            for shown in self._judgments(item, params, orders or self.orders):
                for sample in samples:
                    yield from (Request(item, order, sample, prompt, scale) for order, prompt in shown)

    def drawn(self, answers: Iterable[tuple[Request, Reply | None]], params: PromptParams) -> Iterator[Drawn]:
        """The replies to `requests`, judgment by judgment."""
        remaining = iter(answers)
        for request, reply in remaining:
            replies = chain([reply], (later for _, later in remaining))
            count = self._replies_per_judgment(request.item, params)
            yield Drawn(request.item, request.order, request.sample, list(islice(replies, count)))

    def _replies_per_judgment(self, item: Question, params: PromptParams) -> int:
        match self.form(params):
            case "matches":
                return comb(len(item.shown_responses()), 2)
            case "pointwise" | "singles":
                return len(item.shown_responses())
            case _:
                return 1

    def _judgments(
        self, item: Question, params: PromptParams, orders: Sequence[Order]
    ) -> list[list[tuple[Order, Prompt]]]:
        """The prompts of each judgment of one serving."""
        shown = {order: item.shown_responses(order) for order in orders}
        match self.form(params):
            case "matches":
                matches = {order: combinations(responses, 2) for order, responses in shown.items()}
                return [[(order, judge_prompt(item, two, params)) for two in matches[order]] for order in orders]
            case "pointwise":
                # Each request shows only the response that its order puts first.
                return [[(order, judge_prompt(item, shown[order][:1], params, self.scale)) for order in orders]]
            case "singles":
                return [[("ab", judge_prompt(item, [one], params, self.scale)) for one in item.shown_responses()]]
            case _:
                four_way = self.name == "four-way"
                return [[(order, judge_prompt(item, shown[order], params, self.scale, four_way))] for order in orders]
