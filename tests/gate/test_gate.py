"""The gate on bare judgments files."""

from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gate_error_rates import ONE_ATTEMPT
from benchmarks.simulation import World
from benchmarks.whole_gate import WholeGate
from tests.support.commands import cli, write_lines
from tests.support.judgments import failures, gate, judged, on_both_figures, vl_rewardbench


def scored(noise, count=300, seed=0):
    labels, rng = np.random.default_rng(9).uniform(1, 5, count), np.random.default_rng(seed)
    return [
        {"suite": "s", "item": n, "label": label, "verdict": label + rng.normal(0, noise)}
        for n, label in enumerate(labels)
    ]


def test_an_equal_judge_passes_and_a_better_one_too():
    assert gate(judged(), judged())["decision"] == "pass"
    assert gate(judged(), judged(wrong=range(80)))["decision"] == "pass"


def test_a_worse_judge_regresses():
    check = failures(gate(judged(wrong=range(40)), judged(), code=3))["s against reference"]
    assert check["difference"] == -0.1 and check["lower"] < -0.1 < check["upper"] < 0


def test_a_slice_cannot_hide_a_loss_behind_several_spellings():
    spellings = ["chat", "Chat", "CHAT", "cHat", "chAt"]

    def part(n):
        return spellings[n % 5] if n < 50 else "code"

    in_another_order = judged(1000, range(100, 200), slice=part)[::-1]
    decision = gate(judged(1000, range(15), slice=part), in_another_order, code=3)
    assert list(failures(decision)) == on_both_figures("s/chat against reference")


def test_a_collapsed_slice_blocks_although_the_overall_score_rose():
    def part(n):
        return "small" if n < 100 else "large"

    decision = gate(judged(1000, range(30), slice=part), judged(1000, range(100, 200), slice=part), code=3)
    assert list(failures(decision)) == on_both_figures("s/small against reference")


def test_a_gain_on_text_does_not_make_up_for_a_loss_on_images():
    candidate = judged(suite="text") + judged(wrong=range(40), suite="images")
    reference = judged(wrong=range(200), suite="text") + judged(suite="images")
    assert list(failures(gate(candidate, reference, code=3))) == on_both_figures("images against reference")


def test_an_inconclusive_result_says_how_many_more_items_settle_it():
    def noisy(count, offset):
        return judged(count, {n for n in range(count) if n % 10 == offset})

    more = failures(gate(noisy(200, 0), noisy(200, 1), code=4))["s against reference"]["more_items"]
    assert gate(noisy(200 + more // 2, 0), noisy(200 + more // 2, 1))["decision"] == "inconclusive"
    assert gate(noisy(220 + more, 0), noisy(220 + more, 1))["decision"] == "pass"


def test_items_that_share_an_image_count_as_one():
    assert gate(judged(cluster=lambda n: n // 2), judged())["decision"] == "pass"
    assert gate(judged(cluster=lambda n: n // 16), judged())["decision"] == "inconclusive"


@pytest.mark.parametrize(
    ("candidate", "reference", "reason"),
    [
        (judged(), judged() + judged(suite="t"), "candidate has no judgments"),
        (judged() + judged(suite="t"), judged(), "reference has no judgments"),
        (judged(399), judged(), 'the candidate lacks 1 of the items, such as "i399"'),
        (judged(), judged(399), "reference lacks 1"),
        (judged(), judged(slice="x"), "the slice differs"),
        (judged(label="a", verdict="a"), judged(), "the label differs on 200"),
        (judged(protocol="new"), judged(protocol="old"), "another protocol"),
        (judged(protocol="new"), judged(), "another protocol"),
        (judged(5), judged(5), "too few"),
        (judged(5), judged(5, wrong=range(5)), "too few"),
        (judged(40), judged(40), "not ruled out"),
        (*[[row | {"verdict": 3} for row in scored(1)]] * 2, "undefined"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_gate_fails_closed(candidate, reference, reason):
    assert any(reason in check["reason"] for check in failures(gate(candidate, reference, code=4)).values())


def test_empty_files_and_nan_are_bad_input():
    assert "has no rows" in gate([], judged(), code=2)["error"]
    assert "has no rows" in gate(judged(), [], code=2)["error"]
    assert "not a finite number" in gate(judged(verdict=float("nan")), judged(), code=2)["error"]


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (lambda n, row: {"verdict": None} if n % 5 == 0 else {}, "s unreadable replies"),
        (lambda n, row: {"cut_off": n % 5 == 0}, "s cut-off replies"),
        (lambda n, row: {"verdict": "tie"} if n % 3 else {}, "s ties"),
        (lambda n, row: {"verdict": row["order"][0]} if n // 2 % 3 else {}, "s order consistency"),
        (lambda n, row: {"verdict": row["order"][0]}, "s verdicts for one position"),
    ],
)
def test_an_unhealthy_judge_is_blocked_even_against_itself(change, check):
    rows = [row | change(n, row) for n, row in enumerate(judged())]
    assert check in failures(gate(rows, rows, code=3))


def test_one_order_is_enough_where_the_right_answer_is_spread_over_both_positions():
    assert gate(judged(orders=["ab"]), judged(orders=["ab"]))["decision"] == "pass"


def test_a_judge_that_always_says_first_is_blocked(shared_data):
    real = vl_rewardbench(shared_data, "base_judge")
    first = [row | {"verdict": "a"} for row in real]
    assert "shown first in 98%" in failures(gate(first, real, code=4))["vl-rewardbench position"]["reason"]
    both = first + [row | {"order": "ba", "verdict": "b"} for row in real]
    for reference in (real, real + [row | {"order": "ba"} for row in real], both):
        assert "vl-rewardbench order consistency" in failures(gate(both, reference, code=3))


@pytest.mark.parametrize("metric", ["pearson", "spearman", "absolute_error"])
def test_scores_are_gated_by_correlation_or_distance(metric):
    policy = {"suites": {"s": {"metric": metric, "margin": 0.1}}}
    assert gate(scored(0.4, seed=1), scored(0.4), policy=policy)["decision"] == "pass"
    assert gate(scored(1.5, seed=1), scored(0.4), policy=policy)["decision"] == "regressed"
    assert gate(scored(0.4, seed=1), scored(1.5), policy=policy)["decision"] == "pass"


def test_rankings_are_gated_by_distance_where_lower_is_better():
    exact = judged(orders=["ab"], label="CDAB", verdict="cdab")
    loose = judged(orders=["ab"], label="CDAB", verdict=lambda n: "dcab" if n % 2 else "cdab")
    assert gate(exact, loose)["decision"] == "pass"
    assert failures(gate(loose, exact, code=3))["s against reference"]["candidate"] == 0.25


def test_margins_apply_by_suite_and_slice_and_the_policy_is_named_in_the_decision():
    def part(n):
        return "x" if n < 200 else "y"

    files = judged(2000, range(16), slice=part), judged(2000, slice=part)
    strict = gate(*files, code=3)
    lenient = gate(*files, policy={"suites": {"s": {"slices": {"x": {"margin": 0.15}}}}}, code=0)
    assert strict["policy"] != lenient["policy"]
    assert list(failures(gate(*files, policy={"margin": 0.2, "suites": {"s": {"slices": {"z": {}}}}}, code=4))) == [
        "s/z"
    ]
    assert "margin 3 is not valid" in gate(*files, policy={"margin": 3}, code=2)["error"]


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 10**6), st.booleans())
def test_neither_row_order_nor_item_names_change_a_decision(seed, numeric):
    rng = Random(seed)
    if numeric:
        files = [scored(noise, 60, seed + n) for n, noise in enumerate((rng.uniform(0.3, 1), 0.5))]
    else:
        files = [
            judged(120, set(rng.sample(range(120), rng.randrange(20))), slice=lambda n: "xy"[n // 60]) for _ in range(2)
        ]
    files = [[row | {"cluster": int(str(row["item"]).lstrip("i")) // 2} for row in rows] for rows in files]
    names = {name: f"{rng.random()}" for row in files[0] for name in (row["item"], ("cluster", row["cluster"]))}
    renamed = [
        [row | {"item": names[row["item"]], "cluster": names["cluster", row["cluster"]]} for row in rows]
        for rows in files
    ]

    def essence(candidate, reference):
        return [(c["name"], c["status"], c["lower"], c["more_items"]) for c in gate(candidate, reference)["checks"]]

    assert essence(*files) == essence(*(rng.sample(rows, len(rows)) for rows in files)) == essence(*renamed)


@pytest.mark.slow
def test_simulated_equal_models_pass_and_worse_ones_do_not():
    passed = {
        name: sum(WholeGate(seed).passes(traits) for seed in range(40)) for name, (traits, _) in ONE_ATTEMPT.items()
    }
    assert passed.pop("equal") >= 35 and max(passed.values()) <= 3


def test_the_report_shows_flipped_items_and_keeps_their_text_inert():
    attack = "<script>alert(1)</script> | [link](http://example.invalid) @team"
    gate(
        judged(wrong=range(40), suite=attack, reply=attack + " ours"),
        judged(suite=attack, reply="theirs"),
        "--out",
        "r",
        code=3,
    )
    page, summary = Path("r/report.html").read_text(), Path("r/summary.md").read_text()
    assert "<script" not in page and "&lt;/script&gt;" in page and "src=" not in page
    assert (
        "40 worse and 0 better" in page and " ours</pre>" in page and "<pre>theirs</pre>" in page and "<circle" in page
    )
    assert "Blocked by a regression" in summary
    assert not any(markup in summary for markup in ("<script>", "[link](", "@team", "http://", "> | "))


def test_a_harness_that_leaves_failed_replies_out_does_not_pass():
    rows = [row | {"sample": sample} for row in judged() for sample in range(4)]
    kept = [row for n, row in enumerate(rows) if n % 32 > 3]
    assert "Write a row with a null verdict" in failures(gate(kept, rows, code=4))["s evidence"]["reason"]


def test_beating_a_reference_that_is_mostly_unreadable_shows_nothing():
    assert list(failures(gate(judged(), judged(verdict=None), code=4))) == ["s replies of reference"]


def test_rankings_that_only_repeat_the_order_shown_do_not_pass():
    rows = judged(orders=["ab"], label="abc", verdict="abc")
    assert list(failures(gate(rows, rows, code=4))) == ["s position"]


def test_the_default_profile_does_not_loosen_the_gate_on_bare_files(monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_PROFILE", "laptop")
    assert gate(judged(wrong=range(30)), judged())["decision"] == "regressed"


def noisy_judge(accuracy, seed, count=400, **fields):
    rng = Random(seed)
    flip = {"a": "b", "b": "a"}
    return [
        row if rng.random() < accuracy else row | {"verdict": flip[row["label"]]} for row in judged(count, **fields)
    ]


def test_leaving_out_the_wrong_rows_is_no_way_to_score_100_percent():
    candidate, reference = noisy_judge(0.7, 1), noisy_judge(0.8, 2)
    by_item = {}
    for row in candidate:
        by_item.setdefault(row["item"], []).append(row)
    right = [[row for row in rows if row["verdict"] == row["label"]] or rows[:1] for rows in by_item.values()]
    for kept in ([row for rows in right for row in rows], [rows[-1] for rows in right]):
        assert (
            "judgments of the candidate are missing" in failures(gate(kept, reference, code=4))["s evidence"]["reason"]
        )
    holed = [row for rows in right for row in rows]
    assert "judgments of reference are missing" in failures(gate(reference, holed, code=4))["s evidence"]["reason"]


def test_fewer_samples_than_the_reference_are_fine_only_where_they_were_not_picked():
    reference = [row | {"sample": sample} for row in judged() for sample in range(4)]
    assert gate(judged(), reference)["decision"] == "pass"
    assert gate(judged(sample=lambda n: n % 4), reference)["decision"] == "inconclusive"


@pytest.mark.parametrize("names", [(1, 2), (0, 1)])
def test_labels_that_number_the_two_responses_are_not_taken_for_scores(names):
    def numbered(rows):
        return [row | {key: names[row[key] == "b"] for key in ("label", "verdict")} for row in rows]

    files = numbered(judged(wrong=range(60))), numbered(judged(wrong=range(20)))
    assert "write a and b" in gate(*files, code=2)["error"]
    assert gate(*files, policy={"suites": {"s": {"metric": "accuracy"}}})["decision"] == "regressed"


BROKEN = {
    "inverted": lambda n, row: {"verdict": {"a": "b", "b": "a"}[row["verdict"]]},
    "all ties": lambda n, row: {"verdict": "tie"},
    "in the order shown": lambda n, row: {"verdict": "ab"[row["verdict"] != row["order"][0]]},
    "often null": lambda n, row: {"verdict": None} if n % 10 < 3 else {},
}


@pytest.mark.parametrize("accuracy", [0.45, 0.62])
@pytest.mark.parametrize("how", BROKEN)
def test_beating_a_broken_reference_shows_nothing(how, accuracy):
    reference = [row | BROKEN[how](n, row) for n, row in enumerate(judged(1000, range(150)))]
    blocked = failures(gate(judged(1000, range(round(1000 * accuracy), 1000)), reference, code=4))
    assert "s replies of reference" in blocked and ("s against chance" in blocked) == (accuracy < 0.5)


def test_a_reference_whose_verdicts_name_the_position_is_noticed_in_random_orders_too():
    drawn = [row for n, row in enumerate(judged(1000, range(150))) if row["order"] == ("ab", "ba")[n // 4 % 2]]
    shown = [row | BROKEN["in the order shown"](0, row) for row in drawn]
    assert "position shown" in failures(gate(drawn, shown, code=4))["s replies of reference"]["reason"]
    assert gate(drawn, drawn)["decision"] == "pass"


def test_two_judges_below_chance_pass_only_where_the_policy_says_that_the_items_are_hard():
    poor = judged(wrong=range(240))
    assert "adversarial: true" in failures(gate(poor, poor, code=4))["s against chance"]["reason"]
    assert gate(poor, poor, policy={"suites": {"s": {"adversarial": True}}})["decision"] == "pass"


def test_one_file_is_not_both_sides_and_a_constant_label_shows_nothing():
    path = write_lines("one.jsonl", judged(wrong=range(360)))
    assert "both the candidate and the reference" in cli("gate", "--candidate", path, "--reference", path, code=2).err
    ties = judged(label="tie", verdict="tie")
    assert "s against chance" in failures(gate(ties, ties, code=4))


def test_the_decision_says_when_items_are_assumed_independent():
    assert "assumed independent" in gate(judged(), judged())["notes"][0]
    assert gate(judged(cluster=lambda n: n), judged())["notes"] == []


def test_small_slices_do_not_block_an_equal_model_but_a_regression_on_one_does():
    world = World(0, {f"s{n}": 50 for n in range(25)}, accuracy=0.75)
    reference = world.rows(world.judge()[:, :2])
    decision = gate(world.rows(world.judge()[:, :2]), reference)
    assert not any(check["slice"] for check in failures(decision).values())
    assert "of the slices of simulated are too small" in decision["notes"][-1]
    assert any("rule out only a loss of" in check["reason"] for check in decision["checks"])
    assert "simulated/s0 against reference" in failures(
        gate(world.rows(world.judge([-0.4] + [0] * 24)), reference, code=3)
    )


@pytest.mark.slow
def test_a_slice_is_excused_by_its_size_alone_and_never_where_it_has_its_own_floor():
    def files(size):
        def part(n):
            return "x" if n < size else "y"

        wrong = [{n for n in range(size) if n % 2 == side} for side in (0, 1)]
        return [judged(9000, found, slice=part) for found in wrong]

    assert gate(*files(100))["decision"] == "pass"
    assert list(failures(gate(*files(160), code=4))) == on_both_figures("s/x against reference")
    assert list(failures(gate(*files(160), policy={"slice_floor": 0.05}, code=4))) == on_both_figures(
        "s/x against reference"
    )
    own = {"suites": {"s": {"slices": {"x": {"floor": 0.1}}}}}
    assert list(failures(gate(*files(100), policy=own, code=4))) == on_both_figures("s/x against reference")


def test_clustered_items_ask_for_more_clusters_and_those_settle_it():
    def files(clusters):
        return judged(10 * clusters, cluster=lambda n: n // 10), judged(10 * clusters)

    check = failures(gate(*files(25), code=4))["s against reference"]
    assert "87 more clusters" in check["reason"] and check["more_items"] == 870
    assert gate(*files(25 + check["more_clusters"]))["decision"] == "pass"


def test_a_large_slice_regresses_beyond_the_margin_although_its_bound_is_within_the_floor():
    def part(n):
        return "x" if n < 1000 else "y"

    check = failures(gate(judged(2000, range(50), slice=part), judged(2000, range(1000, 1050), slice=part), code=3))
    assert -0.1 < check["s/x against reference"]["lower"] < -0.05


def test_judges_with_other_settings_are_compared_where_both_name_the_same_exam():
    assert gate(judged(protocol="new", exam="e"), judged(protocol="old", exam="e"))["decision"] == "pass"
    assert "another exam" in failures(gate(judged(exam="e"), judged(exam="f"), code=4))["s evidence"]["reason"]
