"""A sweep fits its profile, or is refused before any training."""

import pytest

from flexjudge.errors import InputError
from flexjudge.evaluation.size import require_decidable
from flexjudge.evaluation.suites import load_suites
from flexjudge.params.load import load_policy
from flexjudge.pipeline.arguments import Launch
from flexjudge.pipeline.trials import trials_of
from tests.support.commands import cli, write_lines
from tests.support.here import here
from tests.support.judges import graded

ON_A_FILE = "evaluate.suites={own: {source: own.jsonl}}"


def trials(profile, *sets, over=None, on_cluster=False):
    return trials_of(Launch(here(), on_cluster), over, profile, sets)


@pytest.mark.parametrize(
    ("profile", "rows"), [("laptop", [60, 120, 240, 480]), ("laptop-pairs", [200, 400, 800, 1600])]
)
def test_a_bare_sweep_fits_a_laptop_profile(profile, rows):
    found = list(trials(profile).by_value.values())
    assert [params.curate.rows for params in found] == rows
    assert {params.distill.prompts.limit for params in found} == {2 * rows[-1]}
    halves = found[0].evaluate.model_copy(update={"half": "holdout", "probes": {}})
    require_decidable(load_suites(here(), halves), load_policy(found[0].gate.policy))


@pytest.mark.parametrize("profile", ["flex-vl-7b", "flex-omni-7b", "flex-mol-llama"])
def test_a_gpu_profile_is_swept_over_the_papers_sizes(profile):
    found = trials(profile, ON_A_FILE, on_cluster=True)
    assert (found.key, list(found.by_value)) == ("curate.rows", ["500", "1000", "2000", "4000"])
    assert found.overrides == [ON_A_FILE]


def test_a_sweep_that_fits_is_left_as_it_is():
    sets = ["evaluate.suites={text: {source: 'generated:descriptions', limit: 64, seed: 1}}"]
    assert trials("laptop", *sets, over="curate.rows=80,160,240").overrides == sets


def test_a_teacher_that_costs_is_given_no_more_prompts_unasked():
    sets = ON_A_FILE, "teacher.model=some/model"
    with pytest.raises(InputError, match=r"curate.rows=480 needs 480 rows.* 300 prompts.*distill.prompts.limit=960"):
        trials("laptop", *sets)
    assert len(trials("laptop", *sets, "distill.prompts.limit=1280").by_value) == 4


def test_too_few_prompts_in_a_file_are_refused_with_values_that_fit():
    sets = ON_A_FILE, f"distill.prompts={{source: {write_lines('prompts.jsonl', graded(200))}}}"
    refused = cli("sweep", *(f"--set={each}" for each in sets), code=2).err
    assert "gives 200 prompts" in refused and "--over curate.rows=25,50,100, or add prompts" in refused
    assert list(trials("laptop", *sets, over="curate.rows=25,50,100").by_value) == ["25", "50", "100"]
