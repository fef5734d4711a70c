"""On bare files with --pool, only the items on which two judges differ need a label."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks import pool_labels
from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.pools import outcome_of
from flexjudge.params.policy import Policy
from flexjudge.records.judgments import PoolJudgment
from flexjudge.scoring.sheets import sheets_of
from tests.support.commands import cli, write_lines
from tests.support.judgments import failures, gate, judged

TRUTH = {f"i{n}": "ab"[n % 2] for n in range(1000)}


def with_labels(rows, labels):
    return [row | {"label": labels.get(row["item"])} for row in rows]


def gate_pool(candidate, reference, labels, *words, **options):
    return gate(with_labels(candidate, labels), with_labels(reference, {}), "--pool", *words, **options)


def truth_of(items):
    return {item: TRUTH[item] for item in items}


def ids(numbers):
    return sorted(f"i{n}" for n in numbers)


def test_it_waits_for_the_disputes_alone_and_shows_no_figure_meanwhile():
    decision = gate_pool(judged(wrong=range(30)), judged(wrong=range(15, 45)), truth_of(["i0"]), "--out=out", code=4)
    assert decision["labels_wanted"] == ids([*range(1, 15), *range(30, 45)])
    assert decision["summary"] == "Inconclusive: it waits for 29 labels."
    assert not decision["scores"] and all(check["difference"] is None for check in decision["checks"])
    assert "labels_wanted" in decision["advice"][0]["remedy"] and "flipped" not in Path("out/report.html").read_text()


@pytest.mark.parametrize(("lost", "outcome"), [(8, "pass"), (24, "inconclusive"), (60, "regressed")])
def test_the_disputes_give_the_interval_and_the_decision_of_all_labels(lost, outcome):
    clustered = {"cluster": lambda n: f"c{n // 2}", "slice": lambda n: "xy"[n // 4 % 2]}
    ours, theirs = judged(wrong=range(lost), **clustered), judged(wrong=range(100, 115), **clustered)
    wanted = gate_pool(ours, theirs, {})["labels_wanted"]
    pooled, whole = gate_pool(ours, theirs, truth_of(wanted)), gate(ours, theirs)

    def served(decision):
        checks = [check for check in decision["checks"] if check["metric"] == "served_accuracy"]
        return [[check[key] for key in ("name", "status", "difference", "lower", "upper")] for check in checks]

    assert pooled["decision"] == whole["decision"] == outcome
    assert served(pooled) == served(whole) != [] and pooled["labels_wanted"] == []


@pytest.mark.parametrize(("lost", "outcome"), [(4, "pass"), (5, "inconclusive")])
def test_a_pool_and_a_suite_draw_the_line_at_the_same_few_losses(lost, outcome):
    sides = judged(350, range(lost)), judged(350)
    assert gate_pool(*sides, truth_of(ids(range(lost))))["decision"] == gate(*sides)["decision"] == outcome


def test_judges_that_hardly_differ_need_no_label():
    decision = gate_pool(judged(wrong=[0]), judged(wrong=[1]), {}, code=0)
    assert decision["labels_wanted"] == [] and any("beats chance" in note for note in decision["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("size", [200, 350, 500])
def test_a_judge_that_loses_each_of_its_few_disputes_passes_within_the_error_rate(size):
    passing = [
        lost for lost in range(14) if gate_pool(judged(size, range(lost)), judged(size), {})["decision"] == "pass"
    ]
    assert passing and binom.pmf(passing, size, 0.03).sum() <= 0.035


def test_labelling_only_the_disputes_that_it_wins_does_not_pass_it():
    decision = gate_pool(judged(wrong=range(60)), judged(wrong=range(60, 90)), truth_of(ids(range(60, 90))), code=4)
    assert decision["labels_wanted"] == ids(range(60))


def test_a_regression_that_no_further_label_could_undo_ends_the_labelling():
    labels = truth_of(ids(range(70)))
    decision = gate_pool(judged(wrong=range(80)), judged(wrong=range(80, 85)), labels, "--out=out", code=3)
    assert decision["labels_wanted"] == [] and "70 worse and 0 better" in Path("out/report.html").read_text()


def test_a_skip_counts_against_the_candidate_but_shows_no_regression():
    ours, theirs = judged(wrong=range(20)), judged(wrong=range(20, 60))
    labels = truth_of(ids(range(60)))
    gate_pool(ours, theirs, labels, code=0)
    decision = gate_pool(ours, theirs, labels | dict.fromkeys(ids(range(20, 60)), "Skip"), code=4)
    assert {check["difference"] for check in failures(decision).values()} == {-0.15}
    assert decision["labels_wanted"] == [] and [advice["cause"] for advice in decision["advice"]] == ["labels"]


def split_on(rows, items):
    return [row | {"verdict": row["order"][0]} if row["item"] in items else row for row in rows]


def test_each_figure_catches_a_loss_that_the_other_does_not():
    few = set(ids(range(60)))
    deciding_wrongly = gate_pool(judged(wrong=range(60)), split_on(judged(), few), truth_of(few), code=3)
    assert list(failures(deciding_wrongly)) == ["s with a tie as half against reference"]
    not_deciding = gate_pool(split_on(judged(), few), judged(wrong=range(30)), truth_of(few), code=3)
    assert not_deciding["summary"].count("against reference") == 1
    assert failures(not_deciding)["s as served against reference"]["status"] == "regressed"


def test_a_split_and_a_tie_are_the_same_verdict():
    few = set(ids(range(60)))
    tying = [row | {"verdict": "tie"} if row["item"] in few else row for row in judged()]
    assert gate_pool(split_on(judged(), few), tying, {}, code=0)["pools"][0]["disputes"] == 0


def test_a_slice_that_falls_blocks_though_the_pool_is_level():
    sliced = {"slice": lambda n: "small" if n < 80 else "large"}
    ours, theirs = judged(wrong=range(30), **sliced), judged(wrong=range(100, 140), **sliced)
    decision = gate_pool(ours, theirs, truth_of(gate_pool(ours, theirs, {})["labels_wanted"]), code=3)
    assert {check["slice"] for check in failures(decision).values()} == {"small"}


def test_a_pool_too_small_to_pass_on_asks_for_items():
    assert gate_pool(judged(10, wrong=[0]), judged(10), {}, code=4)["labels_wanted"] == []
    assert gate_pool(judged(60, wrong=[0]), judged(60), {}, code=4)["advice"][0]["cause"] == "too few"


def test_an_unhealthy_judge_on_either_side_needs_no_label_to_block():
    mute = [row | {"verdict": None} if int(row["item"][1:]) % 3 == 0 else row for row in judged()]
    decision = gate_pool(mute, judged(), {}, code=3)
    assert decision["labels_wanted"] == [] and decision["advice"][0]["cause"] == "format"
    assert list(failures(gate_pool(judged(), mute, {}, code=4))) == ["s replies of reference"]


def test_one_order_with_the_better_response_first_cannot_reward_a_lean_to_it():
    def saying_b(items):
        return [{"suite": "s", "item": f"i{n}", "verdict": "ab"[n in items]} for n in range(400)]

    decision = gate_pool(saying_b(range(60)), saying_b(range(100)), dict.fromkeys(ids(range(60, 100)), "a"), code=4)
    assert list(failures(decision)) == ["s position"]


def test_a_labelled_suite_in_the_same_files_is_held_as_ever():
    pool = with_labels(judged(suite="traffic"), {})
    decision = gate([*judged(wrong=range(80)), *pool], [*judged(), *pool], "--pool", code=3)
    assert {line["suite"] for line in decision["scores"]} == {"s"} and decision["pools"][0]["pool"] == "traffic"


def test_what_a_pool_cannot_show_does_not_pass():
    floor = {"suites": {"s": {"min_score": 0.5}}}
    assert list(failures(gate_pool(judged(), judged(), {}, policy=floor, code=4))) == ["s against min_score"]
    assert "lacks 1 of the items" in gate_pool(judged(399), judged(), {}, code=4)["checks"][0]["reason"]
    at_odds = gate(with_labels(judged(), {"i0": "a"}), with_labels(judged(), {"i0": "b"}), "--pool", code=4)
    assert "the label differs" in at_odds["checks"][0]["reason"]


def test_bad_input_names_its_row_and_the_way_out():
    unlabelled = with_labels(judged(), {})
    assert "line 1: label is missing. Only `flexjudge gate --pool`" in gate(unlabelled, unlabelled, code=2)["error"]
    scores = [{"suite": "s", "item": "i", "verdict": 7}]
    assert "line 1: verdict 7.0 is not a, b or tie" in gate(scores, scores, "--pool", code=2)["error"]
    assert 'label "frist" is not' in gate_pool(judged(), judged(), {"i3": "frist"}, code=2)["error"]
    assert "evaluate.pools" in cli("gate", "v1", "--pool", code=2).err


def test_a_table_needs_no_label_column():
    with Path("old.csv").open("w") as file:
        writer = csv.DictWriter(file, ["suite", "item", "order", "verdict"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(judged())
    new = write_lines("new.jsonl", with_labels(judged(wrong=range(20)), {}))
    assert "waits for 20 labels" in cli("gate", "--candidate", new, "--reference=old.csv", "--pool", code=4).out


def sheet_of(verdicts, labels):
    rows = (
        PoolJudgment(suite="s", item=f"i{n}", order=order, verdict=verdict, label=label)
        for n, (both, label) in enumerate(zip(verdicts, labels, strict=True))
        for order, verdict in zip(("ab", "ba"), both, strict=True)
    )
    return sheets_of(rows)["s"]


REPLIES = st.tuples(*[st.sampled_from(["a", "b", "tie", None])] * 2)


@given(st.lists(st.tuples(REPLIES, REPLIES, st.sampled_from(["a", "b", "tie"]), st.booleans()), max_size=8))
def test_a_pass_on_some_labels_is_a_pass_on_all_of_them(items):
    agreed = [((side, side), (side, side), side, False) for side in "ab" * 30]
    ours, theirs, truth, is_given = zip(*items, *agreed, strict=True)

    def passes(labels):
        references = (Reference("reference", sheet_of(theirs, labels)),)
        case = Case("s", Policy(margin=0.08), sheet_of(ours, labels), references, is_pool=True)
        return all(check.status == "pass" for check in outcome_of(case).checks)

    some = [label if given else "unlabelled" for label, given in zip(truth, is_given, strict=True)]
    assert passes(truth) or not passes(some)


def test_real_judges_get_the_decision_of_all_labels_from_a_quarter_of_them(shared_data):
    reward, panda = pool_labels.rewardbench(shared_data), pool_labels.pandalm(shared_data)
    pairs = [(reward, "full, other samples", "full"), (reward, "nano", "full"), (panda, "JudgeLRM-3B", "JudgeLRM-7B")]
    found = [pool_labels.saving(*pair) for pair in pairs]
    assert [each.from_disputes for each in found] == ["pass", "regressed", "inconclusive"]
    assert all(each.from_disputes == each.from_all and each.times_fewer >= 4 for each in found)


def test_a_real_judge_made_3_points_worse_gains_nothing_from_skips_or_from_stopping_early(shared_data):
    judges = pool_labels.rewardbench(shared_data), "full, other samples", "full"
    worse = pool_labels.Trials(*judges, loss=0.03)
    rates = pool_labels.pass_rates(worse, 200)
    assert max(rates.values()) == rates["all disputes"] > 0 and worse.exact_rate() <= 0.035
    assert pool_labels.pass_rates(pool_labels.Trials(*judges, loss=0), 20)["all disputes"] >= 0.9
