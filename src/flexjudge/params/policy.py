"""The gate's policy."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from flexjudge.params.section import Named, Section, Share
from flexjudge.records.items import Modality

MetricName = Literal["accuracy", "pearson", "spearman", "absolute_error", "levenshtein"]

# In the metric's own unit. The ceiling catches points written for a fraction, which would pass any model.
Margin = Annotated[float, Field(gt=0, lt=1)]


class Look(Section):
    judgments: PositiveInt = Field(multiple_of=2)
    """Per item, half in each order."""
    alpha: float = Field(gt=0, lt=0.5)
    """This look's share of the error budget."""


class SlicePolicy(Section):
    margin: Margin | None = None
    floor: Margin | None = None


class SuitePolicy(Section):
    metric: MetricName | None = None
    margin: Margin | None = None
    slice_floor: Margin | None = None
    adversarial: bool = False
    """For bare files: the items were picked to be hard, so an honest judge may score below chance."""
    slices: Annotated[dict[str, SlicePolicy], Named] = {}


class Health(Section):
    """Loose limits that catch a judge which games the metric."""

    max_unreadable: Share = 0.10
    max_cut_off: Share = 0.10
    max_tied: Share = 0.50
    max_one_position: Share = 0.90
    min_order_consistency: Share = 0.40


class Policy(Section):
    margin: Margin = 0.03
    """The loss that is tolerated."""
    slice_floor: Margin = 0.10
    """The loss that every slice must be shown to stay within."""
    media_gain: Margin = 0.10
    """A judge that is shown to gain less than this from the media has stopped looking."""
    min_clusters: int = Field(default=20, ge=10)
    looks: tuple[Look, ...] = Field(
        default=(Look(judgments=2, alpha=0.01), Look(judgments=4, alpha=0.015), Look(judgments=8, alpha=0.035)),
        min_length=1,
    )
    attempt_cap: PositiveInt = 20
    """Attempts against one champion share the error rates, among this many at most."""
    health: Health = Health()
    waive: tuple[Modality, ...] = ()
    """Modalities of the base that need not be evaluated."""
    suites: Annotated[dict[str, SuitePolicy], Named] = {}

    @model_validator(mode="after")
    def _looks_grow(self) -> Self:
        if any(first.judgments >= second.judgments for first, second in pairwise(self.looks)):
            raise ValueError("each look must draw more judgments than the one before.")
        return self

    def names_floor(self, suite: str, slice_name: str) -> bool:
        """Whether this slice has a floor of its own, which it must prove however small it is."""
        return self.suites.get(suite, SuitePolicy()).slices.get(slice_name, SlicePolicy()).floor is not None

    def limits(self, suite: str, slice_name: str | None = None) -> tuple[float, float]:
        """The margin, and the loss that must be ruled out. For a whole suite the two are equal."""
        rules = self.suites.get(suite, SuitePolicy())
        margin = rules.margin or self.margin
        if slice_name is None:
            return margin, margin
        own = rules.slices.get(slice_name, SlicePolicy())
        margin = own.margin or margin
        return margin, own.floor or max(margin, rules.slice_floor or self.slice_floor)
