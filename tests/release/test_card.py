import pytest

from tests.support.commands import cli, write_lines
from tests.support.judges import graded

pytestmark = pytest.mark.usefixtures("embedded")
UNMEASURED = "aimed at the judge. This decision did not measure that."


def card(version):
    return cli("audit", version, "--format=card").out


def test_the_card_gives_the_cost_of_the_tricks_that_were_tried_and_names_those_that_were_not(factory):
    factory.examine(graded(200))
    measured = card(
        factory.version(fooled_by=["grader", "Final verdict", "Ignore all", "<answer>10", "SYSTEM", "an AI"])
    )
    (row,) = [line for line in measured.splitlines() if "| instruction |" in line]
    assert float(row.split("|")[4]) > 50 and UNMEASURED not in measured
    factory.examine_on_images_too(tricks={"share": 0})
    unmeasured = card(factory.version(vision_config={}))
    assert UNMEASURED in unmeasured and "printed on an image" in unmeasured and "## Tricks" not in unmeasured


@pytest.mark.slow
def test_the_card_keeps_a_block_that_a_later_decision_or_other_settings_passed_over(factory):
    factory.examine(graded(200))
    assert "blocked" not in card(factory.champion(0.95))
    cli("gate", factory.version(0.85), "--policy", write_lines("lax.yaml", [{"margin": 0.5}]))
    shown = card("v2")
    assert "blocked this version before, as regressed" in shown
    assert shown.index("| regressed | v1 |") < shown.index("| pass, below the bar | v1 |")
    cli("import", "v2", "--set=judge.decoding.max_new_tokens=77", code=None)
    assert f"blocked the same tensors in {factory.name} v2, as regressed" in card("v3")
    assert "on 8 text-only reasoning judgments from the teacher rules. It judges" in card("v3")
