"""Best-of-N over a source of questions, with any number of judges."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.standalone import measure_judge
from flexjudge.judge.backends import Model
from flexjudge.judge.session import Session
from flexjudge.pages import write_page
from flexjudge.pages.charts import Chart
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import Source
from flexjudge.records.base import Record, quoted
from flexjudge.records.files import write_rows
from flexjudge.scoring.metrics import ACCURACY
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import sheets_of
from flexjudge.sources.load import open_source
from flexjudge.uses.best_of import contests as selection
from flexjudge.uses.best_of.contests import Contest, Curve, Method
from flexjudge.uses.sampling import answers


class Chosen(Record):
    id: str
    judge: str
    index: int
    response: str


class BestOf(Record):
    questions: int
    curves: dict[str, Curve]
    """Empty without an answer key."""
    correlation: float | None = None
    """Pearson's, across judges, between benchmark accuracy and the gain."""


def contests_of(source: Source, policy: Session | None, count: int) -> list[Contest]:
    contests = list(open_source(source, Contest))
    if policy:
        sampled = answers(policy, contests, range(count))
        contests = [
            c.model_copy(update={"responses": tuple(r.text for r in rs), "correct": ()})
            for c, rs in zip(contests, sampled, strict=True)
        ]
        policy.unload()
    if empty := [contest for contest in contests if not contest.responses]:
        raise InputError(f"Item {quoted(empty[0].id)} has no responses. Give them, or sample them with --policy.")
    if (keyless := [c for c in contests if c.marks() is None]) and len(keyless) < len(contests):
        raise InputError(f"Item {quoted(keyless[0].id)} has no answer key, though others do.")
    return contests


def best_of(
    contests: Sequence[Contest],
    judges: Sequence[tuple[Model, JudgeSettings]],
    method: Method,
    votes: int,
    suite: EvaluateParams | None,
    out: Path,
) -> BestOf:
    keyed = contests[0].marks() is not None
    if not (keyed or judges):
        raise InputError("Without an answer key there is nothing to report. Name a --judge.")
    curves, rows = selection.baselines(contests) if keyed else {}, []
    for model, settings in judges:
        progress.note(f"{model.name} is choosing")
        chosen = selection.choices(Session(model, settings, cache_as=model.weights), contests, method, votes)
        rows += [
            Chosen(id=c.id, judge=model.name, index=picks[-1], response=c.responses[picks[-1]])
            for c, picks in zip(contests, chosen, strict=True)
        ]
        if keyed:
            benchmark = _accuracy(model, settings, suite) if suite else None
            curves[model.name] = selection.curve(contests, chosen).model_copy(update={"benchmark": benchmark})
    write_rows(out / "chosen.jsonl", rows)
    if keyed:
        series = {name: found.accuracy for name, found in curves.items()}
        chart = Chart("Accuracy of the chosen answer", "N", range(1, len(series["random choice"]) + 1), series)
        write_page(
            out / "best-of.html", "charts.html", title=f"Best of N on {len(contests):,} questions", charts=[chart]
        )
    points = [
        (found.benchmark, found.gain.value) for found in curves.values() if found.gain and found.benchmark is not None
    ]
    return BestOf(questions=len(contests), curves=curves, correlation=_correlation(points))


def _accuracy(model: Model, settings: JudgeSettings, suite: EvaluateParams) -> float | None:
    with tempfile.TemporaryDirectory() as scratch:
        measure_judge(model, Path(scratch, "judgments.jsonl"), settings, suite)
        (sheet,) = sheets_of(read_judgments(Path(scratch, "judgments.jsonl"))).values()
    return ACCURACY.value(sheet)


def _correlation(points: list[tuple[float, float]]) -> float | None:
    """Any two points lie on a line, so it takes three judges."""
    from statistics import correlation

    columns = list(zip(*points, strict=True))
    return correlation(*columns) if len(points) > 2 and all(len(set(column)) > 1 for column in columns) else None
