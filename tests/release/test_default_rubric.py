"""A version that was gated under one rubric throughout is called with it."""

from pathlib import Path

import pytest

from flexjudge import Judge
from flexjudge.params.judge import JudgeSettings
from tests.support import tiny as tiny_model
from tests.support.commands import cli, write_lines
from tests.support.endpoint import endpoint, merit, text_of
from tests.support.judges import graded

pytestmark = pytest.mark.usefixtures("embedded")
RUBRIC = "The higher worth is better."


def items(**fields):
    worths = {"a": ("worth 8", "worth 3"), "b": ("worth 3", "worth 8")}
    return [
        row | dict(zip(("response_a", "response_b"), worths[row["label"]], strict=True)) for row in graded(40, **fields)
    ]


@pytest.fixture
def hosted(factory):
    asked = []
    with endpoint(lambda request: asked.append(text_of(request)) or merit(request)) as url:
        yield url, asked


def rubrics_sent(url, asked):
    cli("import", url, "--profile=laptop", code=None)
    asked.clear()
    cli("judge", "v1", "-q", "Which?", "-r", "worth 8", "-r", "worth 3")
    Judge.load("v1").score("How good?", "worth 8")
    return {RUBRIC in text for text in asked}


@pytest.mark.parametrize("where", ["source", "column"])
def test_the_one_rubric_is_the_default_and_a_callers_own_replaces_it(factory, hosted, where):
    factory.examine(items(), "laptop", rubric=RUBRIC) if where == "source" else factory.examine(
        items(rubric=RUBRIC), "laptop"
    )
    assert rubrics_sent(*hosted) == {True}
    hosted[1].clear()
    Judge.load("v1").compare("Which?", "worth 8", "worth 3", rubric="Be brief.")
    assert {(RUBRIC in text, "Be brief." in text) for text in hosted[1]} == {(False, True)}


@pytest.mark.slow
@pytest.mark.parametrize("last", [None, "Another."])
def test_a_rubric_that_one_item_lacks_is_no_default(factory, hosted, last):
    *most, final = items(rubric=RUBRIC)
    factory.examine([*most, final | {"rubric": last}], "laptop")
    assert rubrics_sent(*hosted) == {False}


@pytest.mark.slow
def test_a_checkpoint_that_lacks_it_is_not_gated_and_a_version_is_told_how_to_get_it(factory):
    factory.examine(graded(40), "laptop")
    factory.version()
    factory.examine(graded(40), "laptop", rubric=RUBRIC)
    assert "not the default of" in cli("evaluate", "--for-gate", code=2).err
    assert "`flexjudge import v1`" in cli("gate", "v1", "--profile=laptop").err
    assert cli("import", "v1", "--json").json["version"] == 2
    assert cli("audit", "v2", "--json").json["lineage"]["params"]["prompt"]["rubric"] == RUBRIC


def test_a_dry_run_finds_the_replies_that_were_made_under_it(factory):
    factory.examine(graded(40), "laptop", rubric=RUBRIC)
    factory.version()
    spending = cli("run", "--dry-run", "--json").json["spending"]
    assert [asked["calls"] for asked in spending if asked["role"] == "base"] == [0]


@pytest.mark.slow
def test_training_seals_it_into_the_checkpoint(tiny):
    tiny_model.install(tiny)
    other = write_lines("other.jsonl", graded(4, rubric=RUBRIC))
    sets = f"--set=evaluate.suites.colors.rubric={RUBRIC}", f"--set=evaluate.suites.other.source={other}"
    for stage in ("distill", "curate", "train"):
        cli(stage, *sets)
    assert JudgeSettings.load(Path("build/train/checkpoint/flexjudge.json")).prompt.rubric == RUBRIC
