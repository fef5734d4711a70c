"""One rule says which engine runs a version, however it is called."""

import shutil
from pathlib import Path

import pytest

from flexjudge import Judge
from flexjudge.models import engines
from flexjudge.params.judge import JudgeParams
from flexjudge.server.served import find_served
from flexjudge.training.export import seal
from tests.support import tiny as tiny_model
from tests.support.commands import cli
from tests.support.here import here
from tests.support.verdict_server import Merit

pytestmark = pytest.mark.slow

PAIR = {"question": "q", "response_a": "worth 1", "response_b": "worth 2"}


def checkpoint_on(engine, tiny):
    settings = tiny_model.SETTINGS.model_copy(update={"judge": JudgeParams(**tiny_model.PROFILE["judge"])})
    seal(shutil.copytree(tiny / "base", Path("checkpoint")), settings.changed(engine))


@pytest.mark.parametrize(
    ("gated_on", "gpu", "installed", "runs_on"),
    [
        ("vllm", True, True, "vllm"),
        ("vllm", False, True, "transformers"),
        ("vllm", True, False, "transformers"),
        ("transformers", True, True, "transformers"),
    ],
)
def test_every_way_in_takes_the_versions_engine_where_it_can_run(gated_on, gpu, installed, runs_on, tiny, monkeypatch):
    from flexjudge.serving.pyfunc import _load_pyfunc

    checkpoint_on(gated_on, tiny)
    opened = []
    monkeypatch.setattr("torch.cuda.is_available", lambda: gpu)
    monkeypatch.setattr(engines, "find_spec", lambda _: installed)
    monkeypatch.setattr(
        "flexjudge.models.finding.in_process",
        lambda _: lambda settings: opened.append(settings.judge.engine) or Merit(),
    )
    Judge.load("checkpoint").compare(**PAIR)
    _load_pyfunc("checkpoint").predict(PAIR)
    said = cli("judge", "checkpoint", "--question=q", "--response=worth 1", "--response=worth 2").err
    assert [*opened, find_served(here(), "checkpoint", "flexjudge", None, None).engine] == [runs_on] * 4
    assert ("may differ" in said) == (runs_on != gated_on)


def test_what_is_measured_takes_no_stand_in(tiny, monkeypatch):
    checkpoint_on("vllm", tiny)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert (
        "no GPU is visible" in cli("evaluate", "checkpoint", "--suite", tiny / "data/suites/colors.jsonl", code=1).err
    )


def test_loading_a_judge_leaves_the_programs_own_logging_as_it_was(tiny):
    from transformers import logging

    checkpoint_on("transformers", tiny)
    logging.set_verbosity_warning()
    logging.enable_progress_bar()
    Judge.load("checkpoint").compare(**PAIR)
    assert logging.get_verbosity() == logging.WARNING and logging.is_progress_bar_enabled()
    assert logging.set_tqdm_hook(None) is None
