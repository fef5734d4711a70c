"""Best-of-N over a source of questions, with any number of judges."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.standalone import measure_judge
from flexjudge.models.backend import Model
from flexjudge.models.session import Session
from flexjudge.pages import write_page
from flexjudge.pages.charts import Chart
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import Source
from flexjudge.records.base import Record, quoted
from flexjudge.records.files import write_rows
from flexjudge.records.unread import Unread
from flexjudge.scoring.metrics import ACCURACY
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import sheets_of
from flexjudge.sources.load import open_source
from flexjudge.store.workspace import Workspace
from flexjudge.uses.best_of import contests as selection
from flexjudge.uses.best_of.contests import Choices, Contest, Curve, Method
from flexjudge.uses.sampling import answers


class Chosen(Record):
    id: str
    judge: str
    index: int
    response: str
    missing_verdicts: int
    """How many of the comparisons or scores behind this choice had no verdict, and so were left to chance."""


class BestOf(Record):
    questions: int
    curves: dict[str, Curve]
    """Empty without an answer key."""
    correlation: float | None = None
    """Pearson's, across judges, between benchmark accuracy and the gain."""
    unread: dict[str, Unread] = {}
    """For each judge, how many of its replies gave no verdict, and why."""
    undecided: dict[str, int] = {}
    """For each judge, how many of its choices lack a verdict."""


def contests_of(workspace: Workspace, source: Source, policy: Session | None, count: int) -> list[Contest]:
    contests = list(open_source(workspace, source, Contest))
    if policy:
        contests = _with_sampled_responses(contests, policy, count)
        policy.unload()
    if empty := [contest for contest in contests if not contest.responses]:
        raise InputError(f"Item {quoted(empty[0].id)} has no responses. Give them, or sample them with --policy.")
    if (keyless := [c for c in contests if c.marks() is None]) and len(keyless) < len(contests):
        raise InputError(f"Item {quoted(keyless[0].id)} has no answer key, though others do.")
    return contests


def _with_sampled_responses(contests: list[Contest], policy: Session, count: int) -> list[Contest]:
    sampled = list(answers(policy, contests, range(count)))
    if cut_off := sum(reply.cut_off for replies in sampled for reply in replies):
        progress.note(f"{cut_off:,} of the sampled answers were cut off. Raise --max-new-tokens.")
    return [
        contest.model_copy(update={"responses": tuple(reply.text for reply in replies), "correct": ()})
        for contest, replies in zip(contests, sampled, strict=True)
    ]


def best_of(
    workspace: Workspace,
    contests: Sequence[Contest],
    judges: Sequence[Session],
    method: Method,
    votes: int,
    suite: EvaluateParams | None,
    out: Path,
) -> BestOf:
    keyed = contests[0].marks() is not None
    if not (keyed or judges):
        raise InputError("Without an answer key there is nothing to report. Name a --judge.")
    curves = selection.baselines(contests) if keyed else {}
    rows: list[Chosen] = []
    unread, undecided = {}, {}
    for judge in judges:
        model, settings = judge.model, judge.settings
        progress.note(f"{model.name} is choosing")
        made = selection.choices(judge, contests, method, votes)
        judge.unload()
        rows += [_chosen(model.name, contest, found) for contest, found in zip(contests, made, strict=True)]
        unread[model.name] = Unread.among(result for found in made for result in found.results)
        undecided[model.name] = sum(found.missing_verdicts > 0 for found in made)
        # A judge that gave no verdict at all has chosen nothing, so it has no gain to report.
        if keyed and not unread[model.name].is_total:
            curve = selection.curve(contests, [found.picks for found in made])
            benchmark = _accuracy(workspace, model, settings, suite) if suite else None
            curves[model.name] = curve.model_copy(update={"benchmark": benchmark})
    write_rows(out / "chosen.jsonl", rows)
    if keyed:
        _plot(out / "best-of.html", curves, len(contests))
    return BestOf(
        questions=len(contests), curves=curves, correlation=_correlation(curves), unread=unread, undecided=undecided
    )


def _chosen(judge: str, contest: Contest, made: Choices) -> Chosen:
    index = made.picks[-1]
    response = contest.responses[index]
    return Chosen(id=contest.id, judge=judge, index=index, response=response, missing_verdicts=made.missing_verdicts)


def _plot(page: Path, curves: dict[str, Curve], questions: int) -> None:
    series = {name: found.accuracy for name, found in curves.items()}
    chart = Chart("Accuracy of the chosen answer", "N", range(1, len(series["random choice"]) + 1), series)
    write_page(page, "charts.html", title=f"Best of N on {questions:,} questions", charts=[chart])


def _accuracy(workspace: Workspace, model: Model, settings: JudgeSettings, suite: EvaluateParams) -> float | None:
    with tempfile.TemporaryDirectory() as scratch:
        measure_judge(workspace, model, Path(scratch, "judgments.jsonl"), settings, suite)
        (sheet,) = sheets_of(read_judgments(Path(scratch, "judgments.jsonl"))).values()
    return ACCURACY.value(sheet)


def _correlation(curves: dict[str, Curve]) -> float | None:
    """Any two points lie on a line, so it takes three judges."""
    from statistics import correlation

    points = [(c.benchmark, c.gain.value) for c in curves.values() if c.gain and c.benchmark is not None]
    columns = list(zip(*points, strict=True))
    return correlation(*columns) if len(points) > 2 and all(len(set(column)) > 1 for column in columns) else None
