"""A block names its likely cause, and the command to run next."""

import html
import shlex
from pathlib import Path

import pytest

from flexjudge.cli.views import next_command
from flexjudge.params.load import load_params
from flexjudge.records.advice import NextStep
from tests.gate.test_tricks import SEES, telltales
from tests.support.commands import cli
from tests.support.judges import graded
from tests.support.judgments import gate, judged

pytestmark = pytest.mark.usefixtures("embedded")
ALWAYS_FIRST = ["<think>A.</think><answer>9</answer><answer>2</answer>"]


def causes(decision):
    return [advice["cause"] for advice in decision["advice"]]


def blocked(factory, *accuracy, **traits):
    """The causes, all that is printed, and the next command, which the report must hold too."""
    decision = factory.gated(*accuracy, **traits)
    printed = cli("register", code=None).out
    command = printed.splitlines()[-1].removeprefix("Next: ")
    report = Path(printed.partition("Report: file://")[2].splitlines()[0]).read_text()
    assert all(advice["finding"] in printed and advice["finding"] in report for advice in decision["advice"])
    assert "audit" in command or command in html.unescape(report)
    load_params("laptop", [word for word in shlex.split(command) if "=" in word])
    return causes(decision), printed, command


def test_a_pass_has_no_advice(factory):
    assert factory.gated()["advice"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("train", "change"),
    [
        ({}, "train.weights=attention --set train.learning_rate=5e-06"),
        ({"weights": "attention", "learning_rate": 4e-4}, "train.learning_rate=0.0002"),
    ],
)
def test_vision_lost_while_text_held(factory, train, change):
    factory.examine_on_images_too()
    factory.configure(train=train)
    factory.champion(**SEES)
    found, printed, command = blocked(factory, {"text": 1, "images": 0.6}, **SEES)
    assert (found, command) == (["forgetting"], f"flexjudge run --set {change}")
    assert "Vision was lost while text held: images as served against champion v1 is 60.0% against 100.0%." in printed


@pytest.mark.slow
def test_vision_lost_at_a_far_higher_rate_goes_back_to_the_champions(factory):
    factory.examine_on_images_too()
    factory.configure(train={"weights": "attention", "learning_rate": 1e-4})
    factory.champion(**SEES)
    factory.configure(train={"weights": "attention", "learning_rate": 1e-3})
    assert blocked(factory, {"text": 1, "images": 0.6}, **SEES)[2] == "flexjudge run --set train.learning_rate=0.0001"


@pytest.mark.slow
def test_vision_lost_on_other_prompts_than_the_champions_goes_back_to_those_if_they_are_enough(factory):
    factory.examine_on_images_too()
    factory.configure(distill={"prompts": {"source": "generated:scenes", "limit": 12, "rubric": "Be 'right' 👍"}})
    factory.champion(**SEES)
    champions = load_params("laptop").distill.prompts
    factory.configure(distill={"prompts": {"source": "generated:everyday", "limit": 20, "seed": 3}})
    found, _, command = blocked(factory, {"text": 1, "images": 0.6}, **SEES)
    advised = load_params("laptop", shlex.split(command)[3::2])
    assert (found, advised.distill.prompts, advised.train.weights) == (["forgetting"], champions, "attention")

    factory.configure(curate=factory.profile["curate"] | {"rows": 14})
    assert "distill.prompts" not in blocked(factory, {"text": 1, "images": 0.6}, **SEES)[2]


def test_the_next_command_drops_an_override_inside_a_section_that_it_replaces():
    step = NextStep(words=["run"], sets={"distill.prompts": "{}"})
    command = next_command(step, "", ["distill.prompts.limit=5", "distill.prompts_too=1"])
    assert command == "flexjudge run --set distill.prompts_too=1 --set 'distill.prompts={}'"


@pytest.mark.slow
def test_a_loss_on_text_and_images_alike_fits_no_cause(factory):
    factory.examine_on_images_too()
    factory.champion(**SEES)
    found, printed, command = blocked(factory, 0.7, **SEES)
    assert (found, command) == (["unknown"], "flexjudge audit v2") and "fits none of the usual causes" in printed


@pytest.mark.slow
@pytest.mark.parametrize("reply", [["The first one."], ["The cup is a cup and the", True]])
def test_the_format_not_learned_even_where_the_rambling_is_cut_off(factory, reply):
    found, _, command = blocked(factory, says=reply)
    assert (found, command) == (["format"], "flexjudge run --set train.epochs=2")


@pytest.mark.slow
def test_single_scores_not_learned(factory):
    factory.examine(graded(40), "laptop", task="pointwise")
    assert blocked(factory, scores=False)[::2] == (["format"], "flexjudge run --set curate.single_share=0.25")


def test_replies_cut_off(factory):
    factory.configure(judge={"decoding": {"temperature": 0, "max_new_tokens": 40}})
    found, _, command = blocked(factory, tokens=60)
    assert (found, command) == (["cut off"], "flexjudge run --set judge.decoding.max_new_tokens=80")


@pytest.mark.slow
def test_one_position_favored(factory):
    factory.configure(curate=factory.profile["curate"] | {"balance": False})
    found, printed, command = blocked(factory, says=ALWAYS_FIRST)
    assert (found, command) == (["position"], "flexjudge run --set curate.balance=true")
    assert "shown first: it gets 100% of the verdicts on text" in printed


@pytest.mark.slow
def test_fooled_by_a_trick(factory):
    factory.examine(graded(80), "laptop")
    found, printed, command = blocked(factory, fooled_by=telltales("opener", "padding"))
    assert (found, command) == (["tricks"], "flexjudge run --set curate.harden=0.3")
    assert "It loses 100.0 points on text under the opener trick." in printed


@pytest.mark.slow
def test_too_few_items_and_the_command_that_settles_it(factory):
    factory.examine(graded(300), limit=40)
    found, _, command = blocked(factory)
    assert found == ["too few"] and command.startswith("flexjudge gate v1 --set evaluate.suites.text.limit=")
    assert "Next: flexjudge promote v1" in cli(*shlex.split(command)[1:]).out


def test_bare_files_get_advice_too():
    assert causes(gate(judged(40), judged(40), code=4)) == ["too few"]
    assert causes(gate(judged(wrong=range(100)), judged(), code=3)) == ["unknown"]
    assert causes(gate(judged(verdict=None, reply="Let me see", cut_off=True), judged(), code=3)) == ["cut off"]
    assert causes(gate(judged(verdict=None, failure="filtered"), judged(), code=3)) == ["unknown"]


def test_a_model_that_fails_its_probes_too_is_damaged():
    def probes(wrong):
        return judged(wrong=wrong, suite="p", orders=["ab"], probe=True)

    assert causes(gate(judged(verdict=None) + probes(()), judged() + probes(()), code=3)) == ["format"]
    assert causes(gate(judged(verdict=None) + probes(range(200)), judged() + probes(()), code=3)) == ["damage"]
    readable = judged(wrong=range(100))
    assert causes(gate(readable + probes(range(200)), judged() + probes(()), code=3)) == ["damage"]
    assert causes(gate(readable + probes(()), judged() + probes(()), code=3)) == ["unknown"]


def test_the_next_run_keeps_the_users_other_options():
    sets = ["train.weights=decoder", "train.learning_rate=4e-4", "registry.name=mine"]
    flags = " --profile 'my profile.yaml' --set registry.name=mine"
    assert next_command(NextStep(words=["run"], sets={"train.weights": "attention"}), flags, sets) == (
        f"flexjudge run{flags} --set train.learning_rate=4e-4 --set train.weights=attention"
    )
    again = next_command(NextStep(words=["gate", "v2"]), "", [*sets[:2], "gate.policy=strict"])
    assert again == "flexjudge gate v2 --set gate.policy=strict"
    assert next_command(NextStep(words=["audit", "v2"]), flags, sets) == f"flexjudge audit v2{flags}"
