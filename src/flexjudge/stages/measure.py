"""Measure one judge on a profile's suites, with nothing to compare it with."""

from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.backends import Model
from flexjudge.judge.session import Session
from flexjudge.params.profile import Params
from flexjudge.records.files import write_rows


def measure_judge(model: Model, out: Path, params: Params, samples: int) -> None:
    suites, judge = load_suites(params.evaluate), Session(model, params.settings, params.evaluate.batch_size)
    if not model.weights and params.evaluate.probes:
        progress.note(f"skipping the probes, since {model.name} gives no log-probabilities")
        suites = [suite for suite in suites if not suite.facts.probe]
    for suite in suites:
        judge.require(suite.facts.modalities, suite.facts.name)
    if not write_rows(out, (row for suite in suites for row in measure(judge, suite, samples))):
        raise InputError(f"{model.name} has a reply for none of the items. Check their ids.")
