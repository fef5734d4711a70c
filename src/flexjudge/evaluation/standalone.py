"""Measure judges on suites, with no gate behind it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.comparison import Standing
from flexjudge.evaluation.measure import asks_of, measure
from flexjudge.evaluation.suites import Suite, load_suites
from flexjudge.evaluation.tricked import all_under_tricks
from flexjudge.gate.costs import Trials, costs_of
from flexjudge.judge.resuming import resuming
from flexjudge.judge.sending import SentPrompt, check_as_sent
from flexjudge.models.backend import Choice, Model
from flexjudge.models.session import Session
from flexjudge.pages import write_page
from flexjudge.pages.charts import Chart
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.policy import TrickPolicy
from flexjudge.params.profile import EvaluateParams
from flexjudge.records.base import Stored
from flexjudge.records.evidence import under_tricks
from flexjudge.records.files import check_output, write_rows
from flexjudge.records.judgments import Judgment
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import DataSet, ModelOrigin
from flexjudge.records.tricks import TrickCost
from flexjudge.records.usage import Usage
from flexjudge.registry.models import origin_of
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import sheets_of
from flexjudge.store.workspace import Workspace


class Measurement(Stored):
    """Kept beside the judgments."""

    schema_version: Literal[1, 2] = 2
    judge: ModelOrigin
    settings: JudgeSettings
    suites: list[DataSet]
    model_calls: int
    usage: Usage | None = None
    """Where the judge is an endpoint."""
    tricks: list[TrickCost] = []


def measure_judge(
    workspace: Workspace,
    model: Model,
    out: Path,
    settings: JudgeSettings,
    params: EvaluateParams,
    samples: int = 1,
    tricks: TrickPolicy | None = None,
) -> Measurement:
    """With `tricks`, every pair is also judged under each kind of trick, and those judgments are put beside `out`."""
    for path in (out, tricks_of(out)) if tricks else (out,):
        check_output(path, model.name, *(source.source for source in params.sources.values()))
    if samples > 1 and settings.judge.decoding.temperature == 0:
        progress.note("at temperature 0 every vote is the same. Set judge.decoding.temperature.")
    suites = _within_reach(model, load_suites(workspace, params))
    for suite in suites:
        check_as_sent(suite.facts.name, suite, settings)
    tricked = _under_tricks(workspace, suites, tricks) if tricks else []
    with resuming(
        workspace, model, settings, params.batch_size, [suite.facts for suite in suites], params.resume
    ) as judge:
        for suite in suites:
            judge.require(suite.facts.modalities, suite.facts.name)
        if not write_rows(out, _judgments(judge, suites, samples)):
            raise InputError(f"{model.name} has a reply for none of the items. Check their ids.")
        if tricked and not write_rows(tricks_of(out), _judgments(judge, tricked, samples)):
            raise InputError(f"{model.name} has no reply for a tricked item. Recorded replies cannot be tricked.")
    made = Measurement(
        judge=origin_of(model.name, model),
        settings=settings,
        suites=[s.facts.data for s in suites],
        model_calls=judge.made,
        usage=judge.usage,
        tricks=list(_costs(model.name, out)) if tricked else [],
    )
    made.save(summary_of(out))
    return made


def first_prompts(
    workspace: Workspace, settings: JudgeSettings, params: EvaluateParams, count: int
) -> Iterator[SentPrompt]:
    """What one serving of each suite's first items would send. All of a suite is checked, and no model is asked."""
    for suite in load_suites(workspace, params):
        name = suite.facts.name
        check_as_sent(name, suite, settings)
        for ask in asks_of(replace(suite, source=list(islice(suite, count))), settings.prompt, 1, withhold=False):
            if isinstance(ask, Choice):
                yield SentPrompt.of(ask.prompt, ask.item, suite=name)
            else:
                yield SentPrompt.of(ask.prompt, ask.item.id, ask.order, name)


def tricks_of(judgments: Path) -> Path:
    return judgments.with_name(under_tricks(judgments.name))


def _under_tricks(workspace: Workspace, suites: list[Suite], policy: TrickPolicy) -> list[Suite]:
    tricked = [derived for suite in suites if (derived := all_under_tricks(workspace, suite, policy))]
    if not tricked:
        names = ", ".join(suite.facts.name for suite in suites)
        raise InputError(f"A trick needs a pair with one better response, and there is none in {names}.")
    return tricked


def _costs(judge: str, judgments: Path) -> Iterator[TrickCost]:
    plain = sheets_of(read_judgments(judgments))
    for suite, tricked in sheets_of(read_judgments(tricks_of(judgments))).items():
        yield from costs_of(suite, judge, Trials.of(plain[suite], tricked))


def _within_reach(model: Model, suites: list[Suite]) -> list[Suite]:
    judged = [suite for suite in suites if not suite.facts.probe]
    if model.runs_here or not judged or judged == suites:
        return suites
    progress.note(f"skipping the probes, since {model.name} gives no log-probabilities")
    return judged


def _judgments(judge: Session, suites: list[Suite], samples: int) -> Iterator[Judgment]:
    for suite in suites:
        yield from measure(judge, suite, samples)
    judge.tally.require_a_reply()


def write_comparison(out: Path, standings: list[Standing]) -> None:
    check_output(out, suffix=".html")
    charts = []
    for standing in standings:
        curves = {entry.judge: entry.score.by_votes for entry in standing.entries if entry.score}
        if len(steps := sorted({count for curve in curves.values() for count in curve})) > 1:
            series = {judge: [curve.get(count) for count in steps] for judge, curve in curves.items()}
            metric = "pearson" if standing.metric == "pearson" else "accuracy"
            charts.append(
                Chart(f"{standing.suite}: {metric} against the number of votes", "votes", steps, series, metric)
            )
    write_page(out, "compare.html", standings=standings, charts=charts)
