"""A step has the same rows on any number of GPUs."""

import pytest

from flexjudge.errors import InputError
from flexjudge.params.load import load_params
from flexjudge.params.profile import TrainParams
from flexjudge.training.devices import spread
from tests.support.commands import cli
from tests.support.sizes import GPU_PROFILES


@pytest.mark.parametrize("profile", GPU_PROFILES)
def test_the_papers_step_of_32_rows_holds_on_1_to_8_gpus(profile):
    plans = [spread(load_params(profile).train, gpus) for gpus in range(1, 9)]
    assert {plan.batch_size * plan.accumulation * plan.processes for plan in plans} == {32}
    assert [plan.processes for plan in plans] == [1, 2, 2, 4, 4, 4, 4, 8]
    assert all(TrainParams.model_validate_json(plan.model_dump_json()) == plan for plan in plans)


def test_without_rows_per_step_every_gpu_trains_with_the_accumulation_given():
    plan = spread(TrainParams(accumulation=4), 7)
    assert (plan.processes, plan.accumulation) == (7, 4)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("processes=3", "no multiple of"), ("batch_size=5", "no multiple of"), ("accumulation=4", "follows from")],
)
def test_a_step_that_cannot_be_had_is_refused_before_any_work(setting, message):
    assert message in cli("run", "--profile=flex-vl-7b", f"--set=train.{setting}", code=2).err


def test_more_processes_than_gpus_are_refused_but_a_cpu_takes_any_number():
    with pytest.raises(InputError, match=r"train.processes is 2, .* this machine has 1"):
        spread(TrainParams(processes=2), 1)
    assert spread(TrainParams(processes=2), 0).processes == 2
