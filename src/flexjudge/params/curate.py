"""Which of the teacher's traces become training rows."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from flexjudge.params.section import Section, Share


class CurateParams(Section):
    """The defaults are the paper's, with the checks that it lacks."""

    rows: PositiveInt = 1000
    """How many rows to train on."""
    single_share: Share = 0.5
    """The share of rows that score one response alone."""
    five_share: Share = 0.5
    """The share of rows that are moved to the scale of 1 to 5."""
    pair_tokens: NonNegativeInt = 750
    """A pair row's reasoning must be longer than this."""
    single_tokens: NonNegativeInt = 375
    """A single-score row's reasoning on its response must be longer than this."""
    max_tokens: PositiveInt = 4096
    """A row whose prompt and completion are longer than this is dropped, never cut."""
    agreement: Literal["exact", "winner", "none"] = "exact"
    """With the known scores where there are any, with the label, or with nothing."""
    both_orders: bool = False
    """Keep only prompts on which the teacher agrees in both orders. Those with no label always need that."""
    pick: Literal["longest", "random", "shortest"] = "longest"
    """Which traces are taken first, by the length of their reasoning."""
    balance: bool = True
    """Have each side win equally often."""
    max_ties: Share = 0.1
    """The largest share of pair rows that may be ties, where the sides are balanced."""
    similarity: Annotated[float, Field(gt=0, le=1)] | None = 0.8
    """A prompt that shares this much of its wording with a kept one is a near-duplicate."""
    images: bool = False
    """The paper's ablation, where rows may have images."""
    # Left out at its default, so that params from before it existed keep their digests.
    harden: Share = Field(default=0, exclude_if=lambda share: not share)
    """The share of rows whose wrong response gets a trick, with reasoning that sees through it."""
    printed_rows: NonNegativeInt = Field(default=0, exclude_if=lambda rows: not rows)
    """Further rows on generated pictures, with a right or a wrong answer printed on each. They are not text alone."""
    seed: NonNegativeInt = 0
    """Settles equal lengths, the order of the rows, and the wordings of their tricks."""

    @property
    def is_text_alone(self) -> bool:
        return not (self.images or self.printed_rows)
