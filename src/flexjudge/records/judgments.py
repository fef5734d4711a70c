"""Judgments: one row for each reply of a judge."""

import math
import re
from string import ascii_lowercase
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from flexjudge.records.base import quoted
from flexjudge.records.cells import Folded, Listed, Name, Row, Text, outcome_name
from flexjudge.records.items import GRADES, SKIPPED, UNLABELLED, Order, Side, Spelling

TaskKind = Literal["pair", "score", "pass_fail", "ranking", "probe"]

PAIR_OUTCOMES = ("a", "b", "tie", "both_good", "both_bad")


def _outcome(cell: Any) -> str | float:
    if isinstance(cell, bool) or not isinstance(cell, str | int | float):
        raise ValueError(f"{quoted(cell)} is neither a word nor a number.")
    if cell in PAIR_OUTCOMES:
        return cell
    try:
        number = float(cell)
    except ValueError:
        if re.fullmatch(r"-?\d+,\d+", str(cell).strip()):
            raise ValueError(f"{quoted(cell)} has a comma. Write numbers with a decimal point.") from None
        return str(outcome_name(cell))
    if not math.isfinite(number):
        raise ValueError(f"{cell} is not a finite number. Write null for an unreadable reply.")
    return number


JudgmentValue = Annotated[str | float, BeforeValidator(_outcome)]


class Judgment(Row):
    """`label` and `verdict` refer to the item's own order, whichever `order` was shown."""

    suite: Name
    item: Name
    slice: Name | None = None
    cluster: Name | None = None
    label: JudgmentValue
    order: Annotated[Order, Folded] = "ab"
    sample: int = Field(default=0, ge=0, lt=2**63)
    verdict: JudgmentValue | None = None
    """None when the reply was unreadable."""
    reply: Text | None = None
    replies: Annotated[tuple[Text, ...], Field(min_length=2)] | None = None
    """Instead of `reply`, where each response was scored alone: the reply on a, then that on b, and so on."""
    matches: tuple[Text, ...] | None = None
    """Instead of `reply`, where a ranking was made of pairs: a reply on every two responses, in the order shown."""
    spelling: Annotated[Spelling, Folded] | None = None
    """How the replies write their verdict, where that is not in our tags."""
    cut_off: bool = False
    failure: Text | None = None
    """Why the judge gave no reply, such as `filtered`. It counts as an unreadable one."""
    abstained: bool | None = None
    """Whether a caller would have got no verdict. The row has the one that was held back."""
    handed_over: bool | None = None
    """In a cascade, whether the fallback gave this judgment."""
    scale: Annotated[tuple[float, float], Listed] | None = None
    """The scores that a reply may give, where they are not 1 to 10."""
    system: Name | None = None
    shorter: Annotated[Side, Folded] | None = None
    """Which response of a pair has fewer characters."""
    judged_by: Name | None = None
    """Names the judge, apart from its settings."""
    mined_from: Annotated[tuple[Name, ...], Listed] = ()
    """The judges whose mistakes picked the item."""
    probe: bool = False
    """True for a multiple-choice probe, whose label and verdict are option letters."""
    protocol: Name | None = None
    """Names the prompt, parser, decoding and media settings."""
    exam: Name | None = None
    """Names the items, labels, media and task, without the judge's settings. The gate compares only equal exams."""

    @property
    def task(self) -> TaskKind:
        if self.probe:
            return "probe"
        if isinstance(self.label, float):
            return "score"
        if self.label in GRADES:
            return "pass_fail"
        return "pair" if self.label in PAIR_OUTCOMES else "ranking"

    @model_validator(mode="after")
    def _outcomes_fit_the_task(self) -> Self:
        if misfit := self._misfit():
            raise ValueError(misfit)
        return self

    def _misfit(self) -> str | None:
        if not self.allows(self.label):
            kinds = (
                "a letter"
                if self.probe
                else f"one of {', '.join(PAIR_OUTCOMES)}, pass, fail, a number, or a ranking like cab"
            )
            return f"label {quoted(self.label)} is not {kinds}."
        if self.verdict is not None and not self.allows(self.verdict):
            return (
                f"verdict {quoted(self.verdict)} is no possible answer for label {quoted(self.label)}. "
                "Write null for an unreadable reply."
            )
        return None

    def allows(self, outcome: str | float) -> bool:
        """Whether `outcome` is a possible answer to this item."""
        task = self.task
        if task == "pass_fail":
            return isinstance(outcome, float) or outcome in GRADES
        if isinstance(outcome, float) or task == "score":
            return isinstance(outcome, float) and task == "score"
        if task == "pair":
            return outcome in PAIR_OUTCOMES
        if task == "probe":
            return len(outcome) == 1 and outcome in ascii_lowercase
        return len(outcome) > 1 and "".join(sorted(outcome)) == ascii_lowercase[: len(str(self.label))]


class PoolJudgment(Judgment):
    """A judgment of a pair that may have no label."""

    label: JudgmentValue = UNLABELLED

    @property
    def task(self) -> TaskKind:
        return "pair" if self.label in (UNLABELLED, SKIPPED) else super().task

    def _misfit(self) -> str | None:
        if self.label not in (UNLABELLED, SKIPPED):
            return super()._misfit()
        if self.verdict is None or self.allows(self.verdict):
            return None
        return f"verdict {quoted(self.verdict)} is not a, b or tie. Only a pair can go without a label."
