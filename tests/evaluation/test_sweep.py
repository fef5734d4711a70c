"""Which trial of a sweep wins."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Model, Reply
from flexjudge.params.policy import Policy
from flexjudge.params.profile import EvaluateParams
from flexjudge.stages import sweep
from tests.support.commands import write_lines
from tests.support.here import here
from tests.support.tiny import SETTINGS

JUDGES = {
    "erratic": lambda worth, number: (worth + number % 7) % 10 + 1,
    "squeezed": lambda worth, _: 9 + worth / 10,
    "close": lambda worth, number: min(10, worth + number % 2),
}


def scorer(folder):
    def reply(request):
        worth, number = map(int, re.findall(r"\d+", request.item.response))
        return Reply(write_reply("", f"{JUDGES[folder.name](worth, number):g}"))

    backend = SimpleNamespace(generate=lambda requests: list(map(reply, requests)))
    return Model(folder.name, lambda _: backend, weights=folder.name, modalities=frozenset(["text"]), settings=SETTINGS)


def rated():
    rows = ({"question": f"Q{n}?", "response": f"{n % 10 + 1} as {n // 10}", "label": n % 10 + 1} for n in range(200))
    return str(write_lines("rated.jsonl", rows))


@pytest.mark.parametrize(("metric", "winner"), [(None, "squeezed"), ("absolute_error", "close")])
def test_each_suites_own_metric_decides(monkeypatch, metric, winner):
    monkeypatch.setattr(sweep, "local_model", scorer)
    params = EvaluateParams(suites={"s": {"source": rated(), "scale": [1, 10]}})
    for name in JUDGES:
        sweep.measure_trial(here(), name, Path(name), Path(name), params, Policy(suites={"s": {"metric": metric}}))
    assert sweep.choose("key", list(JUDGES), list(map(Path, JUDGES)), Path("plot.html")).winner == winner
