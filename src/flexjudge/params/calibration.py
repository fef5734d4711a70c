"""What a judge is calibrated on, and what came of it."""

import math
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from flexjudge.params.section import Share
from flexjudge.params.sources import Source
from flexjudge.records.base import Record

ErrorRate = Annotated[float, Field(gt=0, lt=1)]


class CalibrationParams(Source):
    """A random sample of traffic with labels: pairs, or responses that pass or fail."""

    max_error: ErrorRate | None = None
    """The share of kept verdicts that may be wrong. Without it, the judge gives a confidence and never abstains."""


class CascadeParams(Source):
    """A random sample of traffic: pairs, which need no labels."""

    fallback: str = Field(pattern="^v[1-9][0-9]*$")
    """The version that gets the unsure items, such as `v1`."""
    max_loss: ErrorRate
    """The share of all pairs on which the judge may keep a verdict that the fallback contradicts."""


class Calibration(Record):
    """Stored with a version. It holds for those weights and settings, and for traffic like its items."""

    task: Literal["compare", "score"]
    threshold: PositiveFloat | None
    """The least size of margin that is kept. None keeps every verdict."""
    slope: float
    intercept: float
    undecided: Share
    """How often a verdict that takes no side is right."""
    asked: CalibrationParams
    content: str | None
    """The digest of the items."""
    items: int
    kept: Share

    def confidence(self, lead: float) -> float:
        if not lead:
            return self.undecided
        # The logistic function, in a form that cannot overflow.
        return (1 + math.tanh((self.slope * lead + self.intercept) / 2)) / 2

    @property
    def sentence(self) -> str:
        origin = f"Calibrated on {self.items:,} items of {self.asked.source}."
        if self.threshold is None:
            return f"{origin} It gives a confidence, and never abstains."
        return (
            f"{origin} It abstains below a margin of {self.threshold:g}, which kept {self.kept:.1%} of them, so that "
            f"at most {self.asked.max_error:.1%} of its verdicts are wrong."
        )
