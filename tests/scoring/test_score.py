import numpy as np
import pytest
from pytest import approx
from scipy import stats

from tests.support.commands import cli, read_lines, write_lines
from tests.support.judgments import judged, score, vl_rewardbench


def row(item, verdict, label="a", **fields):
    return {"suite": "s", "item": item, "label": label, "verdict": verdict, **fields}


def test_accuracy_is_the_mean_over_items_and_unreadable_replies_stay_in_it():
    rows = [
        row(1, "a", slice="x"),
        row(1, "a", slice="x", order="ba"),
        row(1, None, slice="x", sample=1),
        row(2, "b", slice="y"),
    ]
    found = score([*rows, row(3, "A", slice="y")])["s"]
    assert found["accuracy"] == approx((2 / 3 + 0 + 1) / 3) and found["unreadable"] == approx(1 / 5)
    assert found["voted_accuracy"] == approx(2 / 3) and found["macro"] == approx((2 / 3 + 1 / 2) / 2)
    assert found["slices"]["y"] == {"items": 2, "served_accuracy": None, "accuracy": 0.5}


def test_a_slice_is_one_however_it_is_spelled_and_each_suite_keeps_its_own_spelling():
    spellings = ["Café talk", "CAFÉ  TALK", "cafe\u0301 talk", "code"]
    rows = [row(number, "a", slice=name) for number, name in enumerate(spellings)]
    found = score([*rows, row(1, "a", suite="t", slice="Code")])
    assert {name: part["items"] for name, part in found["s"]["slices"].items()} == {"Café talk": 3, "code": 1}
    assert list(found["t"]["slices"]) == ["Code"]


def test_a_split_vote_is_wrong():
    assert score([row(1, "a"), row(1, "b", order="ba")])["s"]["voted_accuracy"] == 0


def test_a_raw_reply_is_read_in_the_order_shown():
    reply = {"suite": "s", "item": 1, "label": "a", "reply": "<answer>2</answer><answer>9</answer>"}
    assert score([reply | {"order": "ba"}])["s"]["accuracy"] == 1
    assert score([reply])["s"]["accuracy"] == 0
    assert score([reply | {"order": "ba", "cut_off": True}])["s"]["unreadable"] == 1


def test_correlations_equal_scipys():
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 6, 50)
    verdicts = labels + rng.integers(-2, 3, 50)
    found = score([row(n, int(v), int(label)) for n, (v, label) in enumerate(zip(verdicts, labels, strict=True))])["s"][
        "figures"
    ]
    assert found["pearson"]["value"] == approx(stats.pearsonr(verdicts, labels)[0])
    assert found["spearman"]["value"] == approx(stats.spearmanr(verdicts, labels)[0])
    assert found["absolute_error"]["value"] == approx(np.abs(verdicts - labels).mean())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([row(1, "a"), row(1, "b")], 'line 2: item "1" already has a row'),
        ([row(1, "a"), row(1, "a", "b", order="ba")], "another label"),
        ([row(1, "a", "frist")], 'label "frist" is not one of a, b, tie'),
        ([row(1, 1)], "no possible answer"),
        ([row(1, float("nan"), 3)], "not a finite number"),
        ([row(1, "a"), row(2, 3, 3)], "kind of label"),
        ([{"suite": "s", "item": 1, "label": "a", "pred": "a"}], "verdict is missing"),
    ],
)
def test_bad_judgments_are_refused(rows, message):
    assert message in cli("score", write_lines("j.jsonl", rows), code=2).err


def test_names_stay_text_in_a_terminal():
    printed = cli("score", write_lines("j.jsonl", judged(2, suite="[/bold]\x1b[2J"))).out
    assert "[/bold]" in printed and "\x1b" not in printed


@pytest.mark.parametrize(
    ("name", "right", "overall", "macro"),
    [("base_judge", (79, 296, 163), 43.14, 44.86), ("qwen2vl7b_lora", (75, 594, 161), 66.56, 57.18)],
)
def test_vl_rewardbench_outputs_give_their_known_scores(shared_data, name, right, overall, macro):
    found = score(vl_rewardbench(shared_data, name))["vl-rewardbench"]
    assert [part["items"] for part in found["slices"].values()] == [181, 749, 317]
    assert tuple(round(part["accuracy"] * part["items"]) for part in found["slices"].values()) == right
    assert (round(100 * found["accuracy"], 2), round(100 * found["macro"], 2)) == (overall, macro)


@pytest.mark.parametrize(("judge", "expected"), [("GPT-4", (94, 95, 90, 91)), ("ChatGPT", (70, 78, 56, 64))])
def test_llmbar_verdicts_give_their_known_scores(shared_data, judge, expected):
    sides = {"1": "a", "2": "b", "None": None}
    ab, ba = (
        [
            row(found["idx"], sides[str(found[field])], sides[str(found["label"])], order=order)
            for found in read_lines(shared_data / f"llmbar_swap_verdicts/{judge}_CoT.verdicts.jsonl")
        ]
        for order, field in (("ab", "winner_original_order"), ("ba", "winner_swapped_order"))
    )
    both = score(ab + ba)["s"]
    figures = score(ab)["s"]["accuracy"], score(ba)["s"]["accuracy"], both["voted_accuracy"], both["order_consistency"]
    assert tuple(round(100 * figure) for figure in figures) == expected


def test_the_figure_beside_published_ones_does_not_rise_with_position_bias(shared_data):
    """ChatGPT's two orders disagree on 36 of 100 pairs. With those dropped it would score 87.5%."""
    sides = {"1": "a", "2": "b", "None": None}
    rows = [
        row(found["idx"], sides[str(found[field])], sides[str(found["label"])], order=order)
        for found in read_lines(shared_data / "llmbar_swap_verdicts/ChatGPT_CoT.verdicts.jsonl")
        for order, field in (("ab", "winner_original_order"), ("ba", "winner_swapped_order"))
    ]
    assert score(rows)["s"]["figures"]["accuracy_undecided_dropped"]["value"] == pytest.approx(148 / 199)


def test_other_scorers_denominators_drop_a_judgment_and_not_its_item():
    verdicts = [("a", "a"), ("a", "b"), ("b", "tie"), ("a", None), ("tie", "tie")]
    rows = [
        row(n, verdict, "a", order=order)
        for n, pair in enumerate(verdicts)
        for order, verdict in zip(("ab", "ba"), pair, strict=True)
    ]
    figures = score(rows)["s"]["figures"]
    assert figures["accuracy_undecided_dropped"]["value"] == pytest.approx(4 / 6)
    assert figures["accuracy_tied_verdicts_dropped"]["value"] == pytest.approx(4 / 7)
