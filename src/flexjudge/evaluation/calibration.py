"""Ask a judge about a sample of traffic, and find the margin below which it should abstain or hand over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from flexjudge import progress
from flexjudge.errors import FlexjudgeError, InputError, RefusedError
from flexjudge.evaluation.suites import Suite, load_suites
from flexjudge.judge.rulings import Ruling, rulings
from flexjudge.judge.tasks import Task
from flexjudge.models.session import Session
from flexjudge.params.calibration import Calibration, CalibrationParams
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import PoolParams, Source, SuiteParams
from flexjudge.records.base import Record, quoted
from flexjudge.records.items import GRADES, OPPOSITE, Item, Rated
from flexjudge.scoring.behavior import TIES
from flexjudge.scoring.sheets import Floats, Indices, Mask
from flexjudge.scoring.thresholds import Ladder, confidence_curve, error_ladder, loss_ladder
from flexjudge.store.workspace import Workspace

SAMPLE = "calibration"
POOL = "cascade"
"""The names of the two kinds of items, as suites."""

_FEW_ITEMS = 100


class KeptSlice(Record):
    slice: str
    items: int
    kept: float
    error_rate: float | None


class Rung(Record):
    threshold: float
    kept: float
    error_rate: float
    bound: float


class ThresholdReport(Record):
    """In a cascade, the error is the share of all items on which the fallback contradicts a kept verdict."""

    items: int
    limit: float | None
    """The error rate that was asked for."""
    threshold: float | None
    """The least size of margin that is kept. None where none can keep the promise."""
    kept: float
    error_rate: float | None
    """As seen on these items."""
    smallest_limit: float | None
    """The lowest error rate that these items can back."""
    slices: list[KeptSlice]
    curve: list[Rung]
    model_calls: int
    fallback_tokens: float | None = None
    """What the fallback takes for a pair, where it says."""


class NoPromiseError(FlexjudgeError):
    exit_code = 4

    def __init__(self, finding: ThresholdReport, what: str) -> None:
        self.finding = finding
        possible = (
            f"The smallest that is possible is {finding.smallest_limit:.1%}. More items or a better judge may lower it."
            if finding.smallest_limit
            else "No rate is possible, since the judge is never both sure and right."
        )
        super().__init__(
            f"No promise is possible: on {finding.items:,} items, no threshold keeps {what} within "
            f"{finding.limit:.1%}. {possible}"
        )


def labelled_sample(workspace: Workspace, source: Source) -> Suite:
    """Pairs, or responses that pass or fail."""
    params = EvaluateParams(suites={SAMPLE: SuiteParams(**_as_a_source(source))})
    (suite,) = load_suites(workspace, params)
    for item in suite:
        if not (isinstance(item, Item) or (isinstance(item, Rated) and item.label in GRADES)):
            raise InputError(
                f"{source.source} has labels by which no verdict is simply right or wrong. "
                "Calibrate on pairs, or on responses that are labelled pass or fail."
            )
        if isinstance(item, Item) and item.mined_from:
            raise RefusedError(
                f"The item {quoted(item.id)} of {source.source} was mined from a judge's mistakes, so it says nothing "
                "of the usual error rate. Calibrate on a random sample of traffic."
            )
    return suite


def unlabelled_sample(workspace: Workspace, source: Source) -> Suite:
    with TemporaryDirectory() as empty:
        pool = PoolParams(**_as_a_source(source) | {"labels": str(Path(empty, "labels.csv"))})
        # A profile's pool needs a suite beside it, and this one does not.
        (suite,) = load_suites(workspace, EvaluateParams.model_construct(pools={POOL: pool}))
    return suite


def samples_of(workspace: Workspace, pool: Source | None, labelled: Source | None) -> tuple[Suite | None, Suite | None]:
    return (
        unlabelled_sample(workspace, pool) if pool else None,
        labelled_sample(workspace, labelled) if labelled else None,
    )


def calibrate(judge: Session, suite: Suite, asked: CalibrationParams) -> tuple[Calibration, ThresholdReport]:
    """Raises NoPromiseError where no threshold keeps `max_error`."""
    is_graded = suite.task.name == "score"
    judged = _judged(judge, suite, suite.task if is_graded else Task())
    sample = _Sample.of(judged, [found.outcome != found.label for found in judged])
    ladder = error_ladder(sample.leads, sample.bad, sample.clusters)
    threshold = ladder.loosest(asked.max_error) if asked.max_error else 0.0
    finding = sample.finding(ladder, asked.max_error, threshold, _calls(judge), among_kept=True)
    if threshold is None:
        raise NoPromiseError(finding, "the error of the kept verdicts")
    if finding.items < _FEW_ITEMS:
        progress.note(f"{finding.items} items give only a rough confidence. Some 500 give a good one.")
    slope, intercept, undecided = (round(value, 6) for value in confidence_curve(sample.leads, sample.bad))
    calibration = Calibration(
        task="score" if is_graded else "compare",
        threshold=threshold or None,
        slope=slope,
        intercept=intercept,
        undecided=undecided,
        asked=asked,
        content=suite.facts.data.content,
        items=finding.items,
        kept=finding.kept,
    )
    return calibration, finding


def find_hand_over(judge: Session, fallback: Session, pool: Suite, max_loss: float) -> ThresholdReport:
    """Raises NoPromiseError where the judge can keep nothing. Pairs that the fallback fails on show nothing."""
    fallback.require(pool.facts.modalities, pool.facts.data.source)
    ours = _judged(judge, pool, Task())
    judge.unload()
    theirs = {found.id: found.outcome for found in _judged(fallback, pool, Task()) if found.outcome}
    fallback.unload()
    if not (both := [found for found in ours if found.id in theirs]):
        raise InputError(f"{fallback.model.name} gave no readable verdict on the pairs that {judge.model.name} judged.")
    if len(both) < len(ours):
        progress.note(f"leaving out {len(ours) - len(both):,} pairs on which the fallback gave no verdict")
    sample = _Sample.of(both, [OPPOSITE.get(found.outcome or "") == theirs[found.id] for found in both])
    ladder = loss_ladder(sample.leads, sample.bad, sample.clusters)
    finding = sample.finding(ladder, max_loss, ladder.loosest(max_loss), judge.made + fallback.made, among_kept=False)
    if finding.threshold is None:
        raise NoPromiseError(finding, "the loss against the fallback")
    tokens = fallback.usage and fallback.usage.prompt_tokens + fallback.usage.completion_tokens
    return finding.model_copy(update={"fallback_tokens": round(tokens / pool.size, 1) if tokens else None})


@dataclass(frozen=True)
class _Judged:
    id: str
    slice: str
    cluster: str
    label: object
    outcome: str | None
    lead: float


@dataclass(frozen=True)
class _Sample:
    leads: Floats
    bad: Mask
    clusters: Indices
    slices: list[str]

    @classmethod
    def of(cls, judged: Sequence[_Judged], bad: Sequence[bool]) -> "_Sample":
        leads = np.array([found.lead for found in judged], dtype=float)
        _, clusters = np.unique([found.cluster for found in judged], return_inverse=True)
        return cls(leads, np.array(bad), clusters, [found.slice for found in judged])

    def finding(
        self, ladder: Ladder, limit: float | None, threshold: float | None, calls: int, among_kept: bool
    ) -> ThresholdReport:
        kept = self.leads >= (np.inf if threshold is None else threshold)

        def part(name: str, members: Mask) -> KeptSlice:
            counted = members & kept if among_kept else members
            rate = (self.bad & kept)[counted].mean() if (members & kept).any() else None
            return KeptSlice(slice=name, items=members.sum(), kept=kept[members].mean(), error_rate=rate)

        whole, names = part("", np.ones_like(kept)), np.array(self.slices)
        rungs = zip(ladder.thresholds, ladder.kept, ladder.rates, ladder.bounds, strict=True)
        return ThresholdReport(
            **whole.model_dump(exclude={"slice"}),
            limit=limit,
            threshold=threshold,
            smallest_limit=ladder.smallest_limit,
            slices=[part(name, names == name) for name in sorted(set(self.slices) - {""})],
            curve=[Rung(**dict(zip(Rung.model_fields, rung, strict=True))) for rung in rungs],
            model_calls=calls,
        )


def _judged(judge: Session, suite: Suite, task: Task) -> list[_Judged]:
    """As one request with default options would be. Items that a recording lacks are left out."""
    judge.require(suite.facts.modalities, suite.facts.data.source)
    judged = [_summary(ruling) for ruling in _ticking(judge, suite, task) if any(all(d.replies) for d in ruling.drawn)]
    judge.tally.require_a_reply()
    if not judged:
        raise InputError(f"{judge.model.name} has a reply for none of the items. Check their ids.")
    return judged


def _ticking(judge: Session, suite: Suite, task: Task) -> Iterator[Ruling]:
    for done, ruling in enumerate(rulings(judge, task, suite, [[0]]), 1):
        progress.tick(f"{judge.model.name} on {suite.facts.data.source}", done, suite.size)
        yield ruling


def _summary(ruling: Ruling) -> _Judged:
    item, outcome = ruling.item, ruling.verdict.choice
    if ruling.task.name == "score" and ruling.has_verdict:
        outcome = "pass" if ruling.margins_of_scores[0] > 0 else "fail"
    label = getattr(item, "label", None)
    label = "tie" if label in TIES else label
    return _Judged(item.id, item.slice or "", item.cluster or item.id, label, outcome, ruling.lead)


def _calls(judge: Session) -> int:
    return judge.made + (judge.fallback.made if judge.fallback else 0)


def _as_a_source(source: Source) -> dict[str, object]:
    return {name: getattr(source, name) for name in Source.model_fields}
