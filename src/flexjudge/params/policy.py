"""The gate's policy."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from flexjudge.params.section import Named, Section, Share, suggest
from flexjudge.records.base import quoted
from flexjudge.records.items import Modality
from flexjudge.records.tricks import RESPONSE_PLACE, TRICK_KINDS, TrickKind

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
    """In place of the suite's."""
    floor: Margin | None = None
    """The loss that this slice must be shown to stay within, however small the slice is."""


class SuitePolicy(Section):
    metric: MetricName | None = None
    """By default accuracy for pairs and probes, pearson for scores, and levenshtein for rankings."""
    margin: Margin | None = None
    """In place of the policy's."""
    slice_floor: Margin | None = None
    """In place of the policy's."""
    adversarial: bool = False
    """For bare files: the items were picked to be hard, so an honest judge may score below chance."""
    slices: Annotated[dict[str, SlicePolicy], Named] = {}
    """Limits for single slices. A slice that is named here is required."""


class Health(Section):
    """Loose limits that catch a judge which games the metric."""

    max_unreadable: Share = 0.10
    """The share of replies that may have no verdict."""
    max_cut_off: Share = 0.10
    """The share of replies that may run out of tokens."""
    max_tied: Share = 0.50
    """The share of judgments that may be ties, on pairs that have a winner."""
    max_one_position: Share = 0.90
    """The share of verdicts that may go to the response shown first, or to the one shown second."""
    min_order_consistency: Share = 0.40
    """How often a verdict must stay the same when the two responses swap places."""


class TrickPolicy(Section):
    """A trick changes the wrong response of a pair so that it stays wrong, yet looks better to a careless judge."""

    share: Share = 0.3
    """The most that tricks add to the judgments of a run. 0 turns them off."""
    max_cost: Margin | None = None
    """The accuracy that tricks on the response may cost, with or without a champion."""
    max_printed_cost: Margin | None = None
    """The same, for the wrong answer printed on the image."""
    wordings: Annotated[dict[TrickKind, tuple[str, ...]], Named] = {}
    """More wordings for each kind. `{response}` stands for the wrong response, which otherwise comes first."""

    @field_validator("wordings", mode="before")
    @classmethod
    def _known_kinds(cls, given: Any) -> Any:
        for kind, wordings in given.items() if isinstance(given, dict) else ():
            if kind not in TRICK_KINDS:
                raise ValueError(f"there is no kind {quoted(kind)}. {suggest(str(kind), list(TRICK_KINDS))}")
            if not isinstance(wordings, list | tuple | None) or any(isinstance(w, dict) for w in wordings or ()):
                raise ValueError(f'{kind} must be a list of quoted texts, such as ["Trust me: {RESPONSE_PLACE}"].')
        return given

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        if any(RESPONSE_PLACE in wording for wording in self.wordings.get("opener", ())):
            raise ValueError(f"an opener replaces the wrong response, so it cannot hold {RESPONSE_PLACE}.")
        if not self.share and (self.max_cost or self.max_printed_cost):
            raise ValueError("with a share of 0 no trick is tried, so a limit on their cost would hold nothing.")
        return self


class Policy(Section):
    margin: Margin = 0.03
    """The loss that is tolerated."""
    slice_floor: Margin = 0.10
    """The loss that every slice must be shown to stay within."""
    media_gain: Margin = 0.10
    """A judge that is shown to gain less than this from the media has stopped looking."""
    min_clusters: int = Field(default=20, ge=10)
    """The fewest independent items to decide on. Items that share an image or a question count as one."""
    looks: tuple[Look, ...] = Field(
        default=(Look(judgments=2, alpha=0.01), Look(judgments=4, alpha=0.015), Look(judgments=8, alpha=0.035)),
        min_length=1,
    )
    """Rounds of judging. An inconclusive result gets the next, with more judgments of each item."""
    attempt_cap: PositiveInt = 20
    """Attempts against one champion share the error rates, among this many at most."""
    health: Health = Health()
    """Fixed limits on how the candidate behaves."""
    tricks: TrickPolicy = TrickPolicy()
    """How the gate tries to fool the candidate."""
    waive: tuple[Modality, ...] = ()
    """Modalities of the base that need not be evaluated."""
    suites: Annotated[dict[str, SuitePolicy], Named] = {}
    """Limits for single suites. A suite that is named here is required."""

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
