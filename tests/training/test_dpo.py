"""DPO loads the base a second time, as its reference."""

import math
import sys

import pytest

from flexjudge.training import launch
from tests.support.training import dpo_job

pytestmark = pytest.mark.slow


def assert_learns(job):
    losses = launch.run(job, lambda _: None).losses
    assert losses[0] == pytest.approx(math.log(2), abs=0.01)
    assert losses[-1] < losses[0]


def test_an_omni_models_reference_is_its_thinker(random_model):
    assert_learns(dpo_job(random_model("omni"), "full"))


def test_zero_3_loads_a_reference_whose_decoder_is_of_another_family(tiny, gpu_python, monkeypatch):
    monkeypatch.setattr(sys, "executable", gpu_python)
    assert_learns(dpo_job(tiny / "base", "zero3"))
