"""A team's own judge becomes the champion to beat."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.commands import cli, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.judges import SimulatedJudge, graded
from tests.support.judgments import failures

pytestmark = pytest.mark.usefixtures("embedded")
OWN_WORDS = "--set=prompt.template=prompt.txt", "--set=prompt.verdicts=brackets"


@pytest.fixture
def hosted(factory):
    """Right on 90% of the graded items when asked in its own words, and on 70% when told to hurry."""
    asked = []

    def reply(request):
        asked.append(text := text_of(request))
        number, count = map(int, re.search(r"Hardness (\d+) of (\d+)", text).groups())
        first_is_better = ("One: x" in text) == (number % 2 == 0)
        right = number < count * (0.7 if "Hurry" in text else 0.9)
        return completion(f"Looked. [[{'A' if first_is_better == right else 'B'}]]", model="hosted-1")

    Path("prompt.txt").write_text("{question}\nOne: {response_a}\nTwo: {response_b}")
    factory.examine(graded(120))
    with endpoint(reply) as url:
        yield url, asked


def imported(url, *words, code=0):
    return cli("import", url, *OWN_WORDS, "--set=judge.decoding.temperature=0", "--json", *words, code=code).json


def test_the_first_retrained_judge_must_beat_the_hosted_one_from_its_stored_replies(factory, hosted):
    url, asked = hosted
    SimulatedJudge.loaded.clear()
    assert imported(url)["decision"]["scores"][0]["values"] == {"candidate": 0.9} and not SimulatedJudge.loaded
    cli("promote", "v1")
    audit = cli("audit", "--json").json
    assert audit["lineage"]["imported"]["name"] == url and audit["lineage"]["imported"]["revision"]
    assert "hosted-1" in json.dumps(audit["evidence"]["usage"])
    assert "imported from" in cli("audit", "--format=card").out and cli("audit", "--format=in-toto").json["subject"]
    assert "hosted" in cli("serve", "v1", code=2).err
    asked.clear()
    assert failures(factory.gated(0.7))["text against champion v1"]["status"] == "regressed"
    factory.champion(0.9)
    assert not asked
    # Once replaced it is no anchor, so its endpoint may go.
    assert {check["against"] for check in factory.gated(0.9)["checks"]} == {"champion v2", None}
    assert "cannot serve" in cli("rollback", "--set=serving.namespace=default", code=5).err
    cli("rollback")
    assert cli("evaluate", "@champion", "--json").json["suites"]["text"]["accuracy"] == 0.9 and not asked


def test_a_new_prompt_for_the_same_hosted_model_is_gated_like_new_weights(hosted):
    url, asked = hosted
    imported(url, "--revision=june")
    cli("promote", "v1")
    asked.clear()
    assert not imported(url, "--revision=june")["new"] and not asked
    Path("prompt.txt").write_text("Hurry. " + Path("prompt.txt").read_text())
    made = imported(url, "--revision=june", code=3)
    assert (made["version"], made["decision"]["scores"][0]["values"]) == (2, {"champion v1": 0.9, "candidate": 0.7})


def test_a_hosted_judge_that_is_unreadable_or_at_chance_is_blocked(factory):
    factory.examine(graded(120), adversarial=True)
    with endpoint(lambda _: completion("<answer>A</answer>")) as url:
        assert "text against chance" in failures(cli("import", url, "--json", code=3).json["decision"])


def test_a_checkpoint_from_elsewhere_is_copied_gated_against_the_base_and_registered(factory):
    factory.examine(graded(120))
    shutil.copytree("base", "theirs")
    write_lines("theirs/config.json", [{"accuracy": 0.9, "seed": 7}])
    made = cli("import", "theirs", "--set=judge.decoding.temperature=0", "--json").json
    assert made["decision"]["scores"][0]["values"] == {"base": 0.5, "candidate": 0.9}
    shutil.rmtree("theirs")
    cli("promote", "v1")
    assert "imported" in cli("audit").out
    cli("gate", "v1")
    assert "text against champion v1" in failures(factory.gated(0.7))
    assert "cannot be imported" in cli("import", "rules", code=2).err
