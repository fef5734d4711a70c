"""What every adapter does: score responses, and tell a score from the lack of one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flexjudge.api import Judge
from flexjudge.errors import InputError, ServiceError
from flexjudge.judge.asks import Outcome, TooLargeError
from flexjudge.judge.judging import Score
from flexjudge.judge.rulings import FALLBACK_DOWN
from flexjudge.records.items import MEDIA_KINDS

LOWEST = 0.0
"""No readable score is lower, so a response gains nothing by confusing the judge."""

AnyJudge = Judge | str | Path


@dataclass(frozen=True)
class Rating:
    score: float | None
    explanation: str
    """The judge's reasoning, or why there is no score."""
    abstained: bool = False
    is_an_outage: bool = False

    @property
    def reward(self) -> float:
        """For a trainer that must be given a number. An outage says nothing of the response, and would hit them all."""
        if self.is_an_outage:
            raise ServiceError("The judge's fallback is down, and this trainer cannot leave a response out.")
        return LOWEST if self.score is None else self.score

    @property
    def marks(self) -> dict[str, float]:
        """What tells such a trainer's logs that a reward is no score."""
        return {"unreadable": float(self.score is None), "abstained": float(self.abstained)}


def loaded(judge: AnyJudge) -> Judge:
    return judge if isinstance(judge, Judge) else Judge.load(judge)


def rate(judge: Judge, items: Sequence[Mapping[str, Any]]) -> list[Rating]:
    """A fault in the data set, such as a missing image, is raised. It would otherwise zero every reward unnoticed."""
    answered = [item for item in items if item["response"].strip()]
    outcomes = iter(judge.batch(answered, return_errors=True))
    # Asked about an empty response to an image, a judge would rate the image.
    empty = Rating(LOWEST, "The response is empty.")
    return [_rating(next(outcomes)) if item["response"].strip() else empty for item in items]


def context_of(row: Mapping[str, Any]) -> dict[str, Any]:
    """The media, context, rubric and reference in a row of another tool's data set."""
    texts = {name: as_text(row.get(name)) for name in ("context", "smiles", "rubric", "reference")}
    columns = {column: kind for kind in MEDIA_KINDS for column in (kind, f"{kind}s")}
    media = {kind: row[column] for column, kind in columns.items() if _is_given(row.get(column))}
    return {name: text for name, text in texts.items() if text} | media


def as_text(cell: Any) -> str | None:
    """Data sets also hold answers as numbers, and answers and guidelines as lists."""
    if not _is_given(cell):
        return None
    is_list = isinstance(cell, Iterable) and not isinstance(cell, str | Mapping)
    return "\n".join(map(str, cell)) if is_list else str(cell)


def _is_given(cell: Any) -> bool:
    is_empty = hasattr(cell, "__len__") and len(cell) == 0
    # pandas fills a gap with NaN.
    is_gap = cell is None or (isinstance(cell, float) and cell != cell)
    return not (is_empty or is_gap)


def _rating(outcome: Outcome) -> Rating:
    if isinstance(outcome, TooLargeError):
        return Rating(None, str(outcome))
    if isinstance(outcome, InputError):
        raise outcome
    assert isinstance(outcome, Score)
    if outcome.abstained:
        explanation = f"The judge abstained. {outcome.cause or ''}".strip()
        return Rating(None, explanation, abstained=True, is_an_outage=FALLBACK_DOWN in outcome.failures)
    if outcome.score is None:
        return Rating(None, f"The judge gave no readable score. It replied: {outcome.reasoning}")
    return Rating(outcome.score, outcome.reasoning)
