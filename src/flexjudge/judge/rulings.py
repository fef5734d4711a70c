"""Who judges an item, and whether the verdict stands. Callers, calibration and the gate all come through here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from flexjudge import progress
from flexjudge.errors import FlexjudgeError, InputError
from flexjudge.judge.batching import CallerGoneError
from flexjudge.judge.prompts import TEN
from flexjudge.judge.tasks import Drawn, Task
from flexjudge.judge.verdicts import Verdict, Vote, combine, lead_of, read_vote
from flexjudge.models.backend import Reply, Request
from flexjudge.models.session import Session
from flexjudge.params.calibration import Calibration
from flexjudge.params.judge import PromptParams
from flexjudge.records.items import Question

FALLBACK_DOWN = "fallback down"

# The fallback gets the unsure items among this many together, so that its requests run side by side.
_AT_ONCE = 256
_CALIBRATED_AS = {"pair": "compare", "four-way": "compare", "score": "score", "pointwise": "score"}

_Asked = tuple[Question, Sequence[int]]
"""An item, and the samples that go into one verdict on it."""


@dataclass(frozen=True)
class Ruling:
    """A verdict with all that it was made from."""

    task: Task
    by: Session
    drawn: list[Drawn]
    votes: list[Vote]
    verdict: Verdict
    handed_over: bool = False
    calibration: Calibration | None = None
    """The version's, where it is for this task."""

    @property
    def item(self) -> Question:
        return self.drawn[0].item

    @property
    def margins_of_scores(self) -> list[float]:
        """How far each score is above the middle of its scale, in points of the usual scale."""
        low, high = self.task.scale
        return [(score - (low + high) / 2) * (TEN[1] - TEN[0]) / (high - low) for score in self.verdict.scores or ()]

    @property
    def lead(self) -> float:
        """How sure the verdict is."""
        if compares(self.task):
            return lead_of(self.verdict)
        return round(min(map(abs, self.margins_of_scores), default=0), 9)

    @property
    def has_verdict(self) -> bool:
        return self.verdict != Verdict()

    @property
    def is_unsure(self) -> bool:
        threshold = self.calibration.threshold if self.calibration else None
        return threshold is not None and self.lead < threshold

    @property
    def confidence(self) -> float | None:
        return self.calibration.confidence(self.lead) if self.calibration and self.has_verdict else None

    @property
    def abstention(self) -> str | None:
        """Why a caller gets no verdict from a version that may abstain."""
        if self.handed_over and not self.has_verdict:
            is_down = any(judgment.failure == FALLBACK_DOWN for judgment in self.drawn)
            return "The fallback is down." if is_down else "The fallback gave no readable verdict."
        if self.is_unsure:
            return "The judge is not sure enough." if self.has_verdict else "The judge gave no readable verdict."
        return None


def compares(task: Task) -> bool:
    return _CALIBRATED_AS.get(task.name) == "compare"


def rulings(
    judge: Session, task: Task, items: Iterable[Question], servings: Sequence[Sequence[int]], outlasting: bool = False
) -> Iterator[Ruling]:
    """For each item, one on each of the `servings`, which list equally many samples.

    With `outlasting`, a fallback's outage leaves its items with no verdict. Otherwise it is raised.
    """
    asked = ((item, samples) for item in items for samples in servings)
    votes, calibration = len(servings[0]), judge.settings.calibration
    found = _cascaded(judge, task, asked, votes, outlasting) if judge.fallback else _own(judge, task, asked, votes)
    if calibration and calibration.task == _CALIBRATED_AS.get(task.name):
        return (replace(ruling, calibration=calibration) for ruling in found)
    return found


def _cascaded(judge: Session, task: Task, asked: Iterator[_Asked], votes: int, outlasting: bool) -> Iterator[Ruling]:
    """The threshold says nothing of scores and rankings, so all of those are the fallback's."""
    assert judge.fallback and judge.settings.cascade
    threshold = judge.settings.cascade.threshold
    while some := list(islice(asked, _AT_ONCE)):
        for item, _ in some:
            judge.fallback.require(item.modalities(), f"Item {item.id}".strip())
        first = enumerate(_own(judge, task, some, votes) if compares(task) else ())
        sure = {place: ruling for place, ruling in first if ruling.lead >= threshold}
        unsure = [one for place, one in enumerate(some) if place not in sure]
        second = iter(list(_of_the_fallback(judge.fallback, task, unsure, votes, outlasting)))
        for place in range(len(some)):
            yield sure.get(place) or replace(next(second), handed_over=True)


def _of_the_fallback(
    fallback: Session, task: Task, asked: list[_Asked], votes: int, outlasting: bool
) -> Iterator[Ruling]:
    done = 0
    try:
        for ruling in _own(fallback, task, asked, votes):
            done += 1
            yield ruling
    except FlexjudgeError as error:
        if not (outlasting and _is_an_outage(fallback, error)):
            raise
        # It names the fallback's address, so a server's callers are not told.
        progress.log.warning(f"The fallback is down, so its items get no verdict. {error}")
        lost = ((request, Reply("", failure=FALLBACK_DOWN)) for request in _requests(fallback, task, asked[done:]))
        yield from _read(fallback, task, lost, votes)


def _is_an_outage(fallback: Session, error: FlexjudgeError) -> bool:
    """Weights here refuse an item that is too long, which must not cost the items beside it their verdicts."""
    return not (fallback.model.runs_here and isinstance(error, InputError | CallerGoneError))


def _own(judge: Session, task: Task, asked: Iterable[_Asked], votes: int) -> Iterator[Ruling]:
    return _read(judge, task, judge.ask(_requests(judge, task, asked)), votes)


def _requests(judge: Session, task: Task, asked: Iterable[_Asked]) -> Iterator[Request]:
    return (request for item, samples in asked for request in task.requests([item], judge.settings.prompt, samples))


def _read(judge: Session, task: Task, answers: Iterable[tuple[Request, Reply | None]], votes: int) -> Iterator[Ruling]:
    params = judge.settings.prompt
    judgments = task.drawn(answers, params)
    while drawn := list(islice(judgments, votes * task.judgments_per_serving(params))):
        cast = [_vote(judgment, task, params) for judgment in drawn]
        yield Ruling(task, judge, drawn, cast, combine(cast))


def _vote(judgment: Drawn, task: Task, params: PromptParams) -> Vote:
    """A reply that was cut off gives none, whatever it ends with."""
    if judgment.cut_off or judgment.failure:
        return Vote(judgment.order)
    responses = len(judgment.item.shown_responses())
    return read_vote(task.form(params), judgment.texts, judgment.order, responses, task.scale, params.verdicts)
