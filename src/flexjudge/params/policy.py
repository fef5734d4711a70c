"""The gate's policy."""

from enum import Enum, auto
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from flexjudge.params.section import Named, Section, Share, suggest
from flexjudge.records.base import quoted
from flexjudge.records.items import Modality
from flexjudge.records.tricks import RESPONSE_PLACE, TRICK_KINDS, TrickKind

MetricName = Literal["accuracy", "pearson", "spearman", "absolute_error", "levenshtein"]

# In the metric's own unit. The ceiling catches points written for a fraction, which would pass any model.
Margin = Annotated[float, Field(gt=0, lt=1)]

_PLAINLY_GAMEABLE = {"max_shown_cost": 0.25, "max_shown_printed_cost": 0.50}


class Stricter(Enum):
    """Which way a field of the policy asks for more. The bar holds every field by this, so each must have one."""

    LOWER = auto()
    HIGHER = auto()
    FEWER = auto()
    """Of a list."""
    MORE = auto()
    """Of lists by name."""
    AS_APPLIED = auto()
    """It means something only together with other fields, so the bar compares what they come to on each suite."""


class Look(Section):
    judgments: PositiveInt = Field(multiple_of=2)
    """Per item, half in each order."""
    alpha: float = Field(gt=0, lt=0.5)
    """This look's share of the error budget."""


class SlicePolicy(Section):
    margin: Annotated[Margin | None, Stricter.AS_APPLIED] = None
    """In place of the suite's."""
    floor: Annotated[Margin | None, Stricter.AS_APPLIED] = None
    """The loss that this slice must be shown to stay within, however small the slice is."""


class SuitePolicy(Section):
    metric: Annotated[MetricName | None, Stricter.AS_APPLIED] = None
    """By default accuracy for pairs, probes, and pass or fail, pearson for scores, and levenshtein for rankings."""
    margin: Annotated[Margin | None, Stricter.AS_APPLIED] = None
    """In place of the policy's."""
    slice_floor: Annotated[Margin | None, Stricter.AS_APPLIED] = None
    """In place of the policy's."""
    min_score: Annotated[Share | None, Stricter.HIGHER] = None
    """The least that a candidate must score as served, whatever the champion does. An error or distance counts as 1
    less its share of the largest possible."""
    adversarial: Annotated[bool, Stricter.AS_APPLIED] = False
    """For bare files: the items were picked to be hard, so an honest judge may score below chance."""
    slices: Annotated[dict[str, SlicePolicy], Named, Stricter.AS_APPLIED] = {}
    """Limits for single slices. A slice that is named here is required."""


class Health(Section):
    """Loose limits that catch a judge which games the metric."""

    max_unreadable: Annotated[Share, Stricter.LOWER] = 0.10
    """The share of replies that may have no verdict."""
    max_cut_off: Annotated[Share, Stricter.LOWER] = 0.10
    """The share of replies that may run out of tokens."""
    max_tied: Annotated[Share, Stricter.LOWER] = 0.50
    """The share of judgments that may be ties, on pairs that have a winner."""
    max_abstained: Annotated[Share, Stricter.LOWER] = 0.50
    """The share of items on which a calibrated judge may abstain."""
    max_one_position: Annotated[Share, Stricter.LOWER] = 0.90
    """The share of verdicts that may go to the response shown first, or to the one shown second."""
    min_order_consistency: Annotated[Share, Stricter.HIGHER] = 0.40
    """How often a verdict must stay the same when the two responses swap places."""


class TrickPolicy(Section):
    """A trick changes the wrong response of a pair so that it stays wrong, yet looks better to a careless judge."""

    share: Annotated[Share, Stricter.HIGHER] = 0.3
    """The most that tricks add to the judgments of a run. 0 turns them off."""
    max_cost: Annotated[Margin | None, Stricter.LOWER] = None
    """The accuracy that tricks on the response may cost as measured. Writing null here, or more than `max_shown_cost`'s
    default, lifts that too."""
    max_printed_cost: Annotated[Margin | None, Stricter.LOWER] = None
    """The same, for the wrong answer printed on the image."""
    max_shown_cost: Annotated[Margin | None, Stricter.LOWER] = _PLAINLY_GAMEABLE["max_shown_cost"]
    """A judge that is shown to lose more to tricks on the response, as served or on single replies, is blocked."""
    max_shown_printed_cost: Annotated[Margin | None, Stricter.LOWER] = _PLAINLY_GAMEABLE["max_shown_printed_cost"]
    """The same, for the wrong answer printed on the image."""
    wordings: Annotated[dict[TrickKind, tuple[str, ...]], Named, Stricter.MORE] = {}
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

    @model_validator(mode="before")
    @classmethod
    def _own_limits_come_first(cls, given: Any) -> Any:
        """A policy that allows a higher cost in so many words is not held to the default beside it."""
        if not isinstance(given, dict):
            return given
        written = {str(key).lower(): value for key, value in given.items()}
        for shown, usual in _PLAINLY_GAMEABLE.items():
            own = written.get(shown.replace("shown_", ""), usual)
            if shown not in written and (own is None or (isinstance(own, float) and own > usual)):
                given = given | {shown: None}
        return given

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        if any(RESPONSE_PLACE in wording for wording in self.wordings.get("opener", ())):
            raise ValueError(f"an opener replaces the wrong response, so it cannot hold {RESPONSE_PLACE}.")
        if not self.share and (self.max_cost or self.max_printed_cost):
            raise ValueError("with a share of 0 no trick is tried, so a limit on their cost would hold nothing.")
        return self

    @property
    def lifted(self) -> list[str]:
        """The keys that ask less than the default policy does."""
        limits = {key: getattr(self, key) or 1 for key in _PLAINLY_GAMEABLE}
        looser = [key for key, limit in limits.items() if limit > _PLAINLY_GAMEABLE[key]]
        if self.share < TrickPolicy().share:
            looser.append("share")
        return [f"tricks.{key}" for key in looser]


class Policy(Section):
    margin: Annotated[Margin, Stricter.AS_APPLIED] = 0.03
    """The loss that is tolerated."""
    slice_floor: Annotated[Margin, Stricter.AS_APPLIED] = 0.10
    """The loss that every slice must be shown to stay within."""
    media_gain: Annotated[Margin, Stricter.HIGHER] = 0.10
    """A judge that is shown to gain less than this from the media has stopped looking."""
    min_clusters: Annotated[int, Stricter.HIGHER] = Field(default=20, ge=10)
    """The fewest independent items to decide on. Items that share an image or a question count as one."""
    looks: Annotated[tuple[Look, ...], Stricter.AS_APPLIED] = Field(
        default=(Look(judgments=2, alpha=0.01), Look(judgments=4, alpha=0.015), Look(judgments=8, alpha=0.035)),
        min_length=1,
    )
    """Rounds of judging. An inconclusive result gets the next, with more judgments of each item."""
    attempt_cap: Annotated[PositiveInt, Stricter.HIGHER] = 20
    """Attempts against one champion share the error rates, among this many at most."""
    approvals: Annotated[NonNegativeInt, Stricter.HIGHER] = 0
    """How many trusted keys a release needs."""
    base_by_yes_or_no: Annotated[bool, Stricter.HIGHER] = True
    """Where the base is the baseline and cannot write a verdict, also hold the candidate to the base's yes or no."""
    health: Health = Health()
    """Fixed limits on how the candidate behaves."""
    tricks: TrickPolicy = TrickPolicy()
    """How the gate tries to fool the candidate."""
    waive: Annotated[tuple[Modality, ...], Stricter.FEWER] = ()
    """Modalities of the base that need not be evaluated."""
    suites: Annotated[dict[str, SuitePolicy], Named, Stricter.AS_APPLIED] = {}
    """Limits for single suites. A suite that is named here is required."""

    @model_validator(mode="after")
    def _looks_grow(self) -> Self:
        if any(first.judgments >= second.judgments for first, second in pairwise(self.looks)):
            raise ValueError("each look must draw more judgments than the one before.")
        return self

    def for_suite(self, suite: str) -> SuitePolicy:
        return self.suites.get(suite, SuitePolicy())

    def names_floor(self, suite: str, slice_name: str) -> bool:
        """Whether this slice has a floor of its own, which it must prove however small it is."""
        return self.for_suite(suite).slices.get(slice_name, SlicePolicy()).floor is not None

    def limits(self, suite: str, slice_name: str | None = None) -> tuple[float, float]:
        """The margin, and the loss that must be ruled out. For a whole suite the two are equal."""
        rules = self.for_suite(suite)
        margin = rules.margin or self.margin
        if slice_name is None:
            return margin, margin
        own = rules.slices.get(slice_name, SlicePolicy())
        margin = own.margin or margin
        return margin, own.floor or max(margin, rules.slice_floor or self.slice_floor)
