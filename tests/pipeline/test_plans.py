"""What KFP's cache is keyed on, and what a dry run foretells."""

import json
import shutil
from pathlib import Path

import pytest

from flexjudge.params.load import load_params
from flexjudge.pipeline.arguments import Launch
from flexjudge.pipeline.lookup import Lookup, look_up
from tests.support.commands import cli, write_lines
from tests.support.here import here
from tests.support.judges import SimulatedJudge, graded
from tests.support.state import contents

URL = "http://127.0.0.1:9/v1"


def occasions(parameters):
    lookup = Lookup.model_validate_json(parameters.lookup_plan)
    return {look_up(here(), lookup).occasion for _ in range(2)}


@pytest.mark.slow
@pytest.mark.parametrize(("revision", "distinct"), [("null", 2), ("june", 1)])
def test_an_endpoint_is_asked_anew_in_each_run_unless_it_has_a_revision(embedded, factory, revision, distinct):
    factory.examine(graded(120))
    factory.champion()
    model = f"{{model: '{URL}', revision: {revision}}}"
    preferences = f"preferences={{policy: {model}, base: {{model: base}}, prompts: {{source: 'generated:scenes'}}}}"
    params = load_params("laptop", [f"teacher={model}", preferences])
    for parameters in (
        Launch(here()).retrain(params, False),
        Launch(here()).sweep("k", {"1": params}),
        Launch(here()).preferences(params),
    ):
        assert len(occasions(parameters)) == distinct


def test_the_base_of_a_served_policy_is_in_the_cache_key(embedded, factory):
    factory.champion()
    shutil.copytree("base", "policy")
    factory.configure(
        preferences={"policy": {"model": URL}, "base": {"model": "policy"}, "prompts": {"source": "generated:scenes"}}
    )
    before = Launch(here()).preferences(load_params("laptop"))
    assert Launch(here()).preferences(load_params("laptop")) == before
    Path("policy/model.safetensors").write_text("other weights")
    assert Launch(here()).preferences(load_params("laptop")) != before


@pytest.mark.slow
def test_a_dry_run_counts_the_calls_that_a_run_then_makes_and_changes_nothing(embedded, factory):
    factory.examine(graded(200), str(write_lines("policy.yaml", [{"tricks": {"share": 0}}])))
    factory.champion(0.9)
    factory.version(0.5)
    factory.examine(graded(200) + graded(10, "new"))
    tricked, of_other_tasks = 2 * 63, 4 * 26
    before = contents(".")
    told = cli("run", "--dry-run", f"--set=teacher.model={URL}", "--json").json
    assert contents(".") == before and not any(told["cached"].values()) and told["attempt"] == 2
    spending = {line["role"]: line for line in told["spending"]}
    new_in_the_samples = spending["champion"]["calls"] - 20 - tricked
    assert 0 <= new_in_the_samples < of_other_tasks / 2
    assert {role: line["calls"] for role, line in spending.items()} == {
        "teacher": 24,
        "base": 20,
        "champion": 20 + tricked + new_in_the_samples,
        "candidate": 420 + tricked + of_other_tasks,
    }
    # The test's tokenizer counts words, of which each of these prompts has 18.
    assert (spending["base"]["prompt_tokens"], spending["base"]["reply_tokens"]) == (20 * 18, 20 * 4096)
    assert told["suites"][0]["smallest_loss"] == pytest.approx(3.352 / 210, abs=1e-4)
    calls = SimulatedJudge.calls
    factory.gated(0.9)
    assert SimulatedJudge.calls - calls == 460 + 2 * tricked + of_other_tasks + new_in_the_samples
    assert "would run" in cli("run", "--dry-run").out


def test_a_dry_run_leaves_an_empty_folder_empty(tmp_path_factory, factory, monkeypatch):
    profile = factory.profile | {"student": {"model": str(Path("base").absolute())}}
    path = write_lines(Path("profile.json").absolute(), [profile])
    monkeypatch.chdir(tmp_path_factory.mktemp("empty"))
    assert json.loads(cli("run", "--dry-run", "--profile", path, "--json").out)["attempt"] == 1
    assert not any(Path().iterdir())


def test_a_suite_too_small_ever_to_pass_stops_the_run_before_any_stage(factory):
    factory.examine([row | {"cluster": n // 5} for n, row in enumerate(graded(60))])
    for words in (["run"], ["run", "--dry-run"]):
        message = cli(*words, code=2).err
        assert "text has 12 independent items" in message and "8 more to be decided on, and 100 more" in message
    factory.examine(graded(30))
    assert "only half" in cli("sweep", "--over=curate.rows=4,8", code=2).err
    assert not Path(".flexjudge/logs").exists()


@pytest.mark.parametrize(("more", "words"), [([], "which base does not take"), (["--set=train.zero=3"], "ZeRO-3")])
def test_printed_rows_that_cannot_be_trained_stop_the_run_before_any_stage(factory, more, words):
    assert words in cli("run", "--dry-run", "--set=curate.printed_rows=8", *more, code=2).err
