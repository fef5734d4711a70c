"""A sweep's own stages: measure each trial on the selection half, then choose among them."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from flexjudge import progress
from flexjudge.evaluation.standalone import measure_judge
from flexjudge.evaluation.suites import load_suites
from flexjudge.gate.cases import Case
from flexjudge.models.finding import local_model
from flexjudge.pages import write_page
from flexjudge.pages.charts import Chart
from flexjudge.params.policy import Policy
from flexjudge.params.profile import EvaluateParams
from flexjudge.records import layout
from flexjudge.records.base import Stored
from flexjudge.scoring.metrics import ACCURACY, leading
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import Sheet, sheets_of
from flexjudge.store.workspace import Workspace

TRIAL_FILE = "trial.json"


class Trial(Stored):
    value: str
    weights: str
    suites: dict[str, float]
    text: float | None
    """The mean score of the suites that have no media. Each is at most 1, and higher is better."""
    multimodal: float | None


class Sweep(Stored):
    key: str
    trials: list[Trial]
    winner: str
    plot: str

    @property
    def best(self) -> Trial:
        return next(trial for trial in self.trials if trial.value == self.winner)


class Made(NamedTuple):
    """The folders of a trial's outputs."""

    traces: Path
    rows: Path
    model: Path

    @classmethod
    def within(cls, folder: Path) -> "Made":
        return cls(*(folder / name for name in cls._fields))


def measure_trial(
    workspace: Workspace, value: str, checkpoint: Path, out: Path, params: EvaluateParams, policy: Policy
) -> Trial:
    params = params.model_copy(update={"half": "selection", "probes": {}, "pools": {}})
    model = replace(local_model(checkpoint), name=value)
    assert model.settings and model.weights
    measure_judge(workspace, model, out / "judgments.jsonl", model.settings, params)
    sheets = sheets_of(read_judgments(out / "judgments.jsonl"))
    scores = {name: _score(Case(name, policy, sheet, references=())) for name, sheet in sheets.items()}
    is_text = {suite.facts.name: suite.facts.modalities == ["text"] for suite in load_suites(workspace, params)}
    text, multimodal = (
        [score for name, score in scores.items() if is_text[name] == wanted] for wanted in (True, False)
    )
    trial = Trial(
        value=value,
        weights=model.weights,
        suites=scores,
        text=fmean(text) if text else None,
        multimodal=fmean(multimodal) if multimodal else None,
    )
    trial.save(out / TRIAL_FILE)
    progress.note(f"{value}: " + ", ".join(f"{name} {score:.1%}" for name, score in scores.items()))
    return trial


def _score(case: Case) -> float:
    """By the suite's own metric, as served. One that is undefined, as for constant scores, is the worst."""
    if case.candidate.task == "pass_fail":
        return _balanced_accuracy(case.candidate)
    score = leading(case.metric, case.candidate).goodness(case.candidate)
    if score is None:
        return 0
    # A correlation leaves out the items that got no score.
    return score * float(case.candidate.readable.mean()) if case.metric.correlate and score > 0 else score


def _balanced_accuracy(sheet: Sheet) -> float:
    """Where few items fail, passing everything would otherwise win."""
    accuracy = ACCURACY.per_item(sheet)
    return fmean(accuracy[sheet.labels == label].mean() for label in set(sheet.labels))


def choose(key: str, values: Sequence[str], folders: Sequence[Path], plot: Path) -> Sweep:
    """The best multimodal score wins. The score on text, and then the order given, settle a tie."""
    by_value = {trial.value: trial for trial in (Trial.load(folder / TRIAL_FILE) for folder in folders)}
    trials = [by_value[value] for value in values]
    best = max(trials, key=lambda trial: (trial.multimodal or 0, trial.text or 0))
    series = {"text": [trial.text for trial in trials], "multimodal": [trial.multimodal for trial in trials]}
    chart = Chart("Score on the selection half", key, values, series)
    write_page(plot, "charts.html", title=f"The sweep chose {key} = {best.value}", charts=[chart])
    progress.note(f"{key} = {best.value}")
    return Sweep(key=key, trials=trials, winner=best.value, plot=str(plot))


def keep_records(made: Made, trial: Path) -> None:
    """So that a trial is one artifact. Trials can share cached outputs, and KFP cannot list an artifact twice."""
    kept = Made.within(trial)
    kept.traces.mkdir(exist_ok=True)
    # Registration reads only the summary, and the traces can be gigabytes.
    shutil.copy(layout.summary_of(made.traces / layout.TRACES), kept.traces)
    shutil.copytree(made.rows, kept.rows, dirs_exist_ok=True)
    shutil.copytree(made.model, kept.model, dirs_exist_ok=True)


def hand_on(winner: str, trials: Sequence[Path], outs: Made) -> None:
    """KFP collects the trials in any order."""
    trial = next(folder for folder in trials if Trial.load(folder / TRIAL_FILE).value == winner)
    for kept, out in zip(Made.within(trial), outs, strict=True):
        shutil.copytree(kept, out, dirs_exist_ok=True)
