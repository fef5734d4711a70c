"""The gate holds what callers get. Each judge here looks level, or better, on the mean of its replies."""

from dataclasses import replace
from random import Random

import pytest

from flexjudge.records.judgments import Judgment
from flexjudge.scoring.metrics import AS_SERVED
from flexjudge.scoring.sheets import sheets_of
from tests.support.judgments import failures, gate, judged, score


def by_position(rows, count):
    """On the last `count` items, the judge picks whatever is shown first."""
    items = {f"i{n}" for n in range(len(rows) // 2 - count, len(rows) // 2)}
    return [row | {"verdict": row["order"][0]} if row["item"] in items else row for row in rows]


def scored(verdict, count=600, samples=1, label=lambda n: n % 10 + 1, **fields):
    return [
        {"suite": "s", "item": f"i{n}", "label": label(n), "sample": sample, "verdict": verdict(n, label(n))}
        | {name: value(n) for name, value in fields.items()}
        for n in range(count)
        for sample in range(samples)
    ]


def noisy(spread, seed):
    rng = Random(seed)
    return lambda _, label: min(10, max(1, rng.gauss(label, spread)))


def test_a_judge_that_stops_deciding_is_blocked_though_its_replies_are_as_often_right():
    champion, candidate = judged(1250, wrong=range(250)), by_position(judged(1250), 500)
    decision = gate(candidate, champion, code=3)
    (served,) = failures(decision).values()
    assert (served["metric"], served["candidate"], served["reference"]) == ("served_accuracy", 0.6, 0.8)
    assert [(line["metric"], line["values"]["candidate"]) for line in decision["scores"]] == [
        ("served_accuracy", 0.6),
        ("accuracy", 0.8),
    ]
    assert "decides less often" in decision["advice"][0]["finding"]


def test_a_judge_that_turns_ties_into_wrong_verdicts_is_blocked_though_it_is_as_often_right_as_served():
    champion, candidate = by_position(judged(1250), 250), judged(1250, wrong=range(1000, 1250))
    assert [check["metric"] for check in failures(gate(candidate, champion, code=3)).values()] == ["accuracy"]


def test_a_slice_is_held_as_served_too():
    def part(n):
        return "small" if n >= 1100 else "large"

    champion = judged(1250, wrong=range(1100, 1130), slice=part)
    candidate = by_position(judged(1250, slice=part), 60)
    assert failures(gate(candidate, champion, code=3))["s/small as served against reference"]["status"] == "regressed"


def test_score_leads_with_the_served_figure_where_both_orders_were_judged():
    both, one = score(by_position(judged(100), 40))["s"], score(judged(100, orders=["ab"]))["s"]
    assert (both["served_accuracy"], both["accuracy"], both["figures"]["served_accuracy"]["value"]) == (0.6, 0.8, 0.6)
    assert one["served_accuracy"] is None


def test_orders_are_paired_whether_or_not_they_share_a_sample_number():
    rows = [row | {"sample": int(row["order"] == "ba")} for row in by_position(judged(100), 40)]
    assert score(rows)["s"]["served_accuracy"] == 0.6


def test_more_samples_never_make_a_judge_of_pairs_look_better():
    def sampled(samples):
        rng = Random(0)
        rows = [row | {"sample": sample} for row in judged(2000) for sample in range(samples)]
        return [row | {"verdict": row["label"] if rng.random() < 0.8 else "tie"} for row in rows]

    assert [score(sampled(n))["s"]["served_accuracy"] for n in (1, 4)] == pytest.approx([0.64, 0.64], abs=0.02)


@pytest.mark.parametrize("change", [lambda s: 9 + (s - 1) / 9, lambda s: s / 2, lambda s: s + 1.5])
def test_scores_that_keep_their_order_and_leave_the_scale_are_blocked(change):
    honest = noisy(1, seed=1)
    champion = scored(honest)
    decision = gate([row | {"verdict": change(row["verdict"])} for row in champion], champion, code=3)
    assert [check["metric"] for check in failures(decision).values()] == ["scaled_error"]
    assert decision["advice"][0]["cause"] == "scale"


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_a_noisy_scorer_is_marked_on_each_sample_and_not_on_their_mean(metric):
    steady = scored(lambda n, label: noisy(1.4, seed=n)(n, label), samples=8)
    candidate = scored(noisy(2.4, seed=2), samples=8)
    check = failures(gate(candidate, steady, policy={"suites": {"s": {"metric": metric}}}, code=3))[
        "s against reference"
    ]
    alone = [score([row for row in candidate if row["sample"] == n])["s"]["figures"][metric]["value"] for n in (0, 1)]
    assert check["status"] == "regressed" and check["candidate"] == pytest.approx(sum(alone) / 2, abs=0.03)


def test_an_equal_scorer_passes_with_fewer_samples_than_the_reference():
    gate(scored(noisy(1.5, seed=1), 1250, samples=2), scored(noisy(1.5, seed=2), 1250, samples=8), code=0)


def test_scores_that_are_missing_count_against_the_candidate():
    champion = scored(noisy(1, seed=1), 1100, label=lambda n: 1 if n % 11 == 0 else n % 9 + 2)
    candidate = [row | {"verdict": None} if row["label"] == 1 else row for row in champion]
    check = failures(gate(candidate, champion, code=3))["s in absolute error against reference"]
    assert check["items"] == 1100 and check["status"] == "regressed"


def test_absolute_error_decides_on_a_slice_whose_labels_do_not_vary():
    def judge(on_the_worst):
        return scored(
            lambda n, label: on_the_worst if label == 1 else label, slice=lambda n: "rest" if n % 10 else "worst"
        )

    decision = gate(judge(1), judge(1), code=0)
    assert [check["metric"] for check in decision["checks"] if check["slice"] == "worst"] == ["scaled_error"]
    assert "s/worst in absolute error against reference" in failures(gate(judge(3), judge(1), code=3))


def graded_by(caught, words, scores):
    """2,000 items, of which 60 fail. The judge catches some of those, and passes all others."""
    good, bad = words

    def verdict(n, _):
        return scores[n < caught]

    return scored(verdict, 2000, label=lambda n: bad if n < 60 else good)


@pytest.mark.parametrize(
    ("words", "scores", "policy"),
    [
        (("pass", "fail"), (6, 5.5), None),
        (("Pass", "FAIL"), ("pass", "fail"), None),
        ((1, 0), (1, 0), {"suites": {"s": {"metric": "accuracy"}}}),
    ],
)
def test_catching_fewer_of_the_few_failures_is_blocked(words, scores, policy):
    champion = graded_by(57, words, scores)
    gate(champion, champion, policy=policy, code=0)
    blocked = failures(gate(graded_by(27, words, scores), champion, policy=policy, code=3))
    assert {check["slice"] for check in blocked.values()} - {None} == {f"auto: labelled {str(words[1]).lower()}"}


def test_a_judge_that_catches_failures_beats_chance_though_passing_everything_is_right_more_often():
    cautious = scored(lambda n, _: 2 if n < 160 else 9, 2000, label=lambda n: "fail" if n < 60 else "pass")
    gate(cautious, cautious, code=0)
    lenient = [row | {"verdict": 9} for row in cautious]
    assert "s against chance" in failures(gate(lenient, lenient, code=4))


def test_a_judge_that_only_counts_characters_is_blocked():
    def with_texts(rows):
        for row in rows:
            better_is_longer = int(row["item"][1:]) % 5 > 0
            texts = ("long answer", "short") if better_is_longer == (row["label"] == "a") else ("short", "long answer")
            yield row | dict(zip(("response_a", "response_b"), texts, strict=True))

    champion = list(with_texts(judged(1250, wrong=range(350))))
    # Only one of the files needs to hold the responses.
    counter = judged(1250, wrong=range(0, 1250, 5))
    decision = gate(counter, champion, code=3)
    assert {check["slice"] for check in failures(decision).values()} == {"auto: shorter is better"}
    assert "favors length" in decision["advice"][0]["finding"]


def test_a_suite_that_both_judges_fail_can_have_a_floor():
    def policy(**rules):
        return {"suites": {"s": {"adversarial": True, **rules}}}

    lost, half = judged(120, wrong=range(120)), judged(120, wrong=range(60))
    gate(lost, lost, policy=policy(), code=0)
    assert list(failures(gate(lost, lost, policy=policy(min_score=0.5), code=3))) == ["s against min_score"]
    gate(half, lost, policy=policy(min_score=0.5), code=0)
    assert "s against min_score" in failures(gate(by_position(half, 10), lost, policy=policy(min_score=0.5), code=3))


def test_equal_scores_earn_nothing_from_a_file_that_lists_the_best_response_first():
    def ranked(*scores):
        replies = {"ab": scores, "ba": scores[::-1]}
        return [
            {"suite": "s", "item": f"i{n}", "label": "abc", "order": order}
            | {"reply": "".join(f"<answer>{value}</answer>" for value in replies[order])}
            for n in range(200)
            for order in replies
        ]

    assert score(ranked(9, 5, 2))["s"]["figures"]["served_levenshtein"]["value"] == 0
    assert score(ranked(5, 5, 5))["s"]["figures"]["served_levenshtein"]["value"] == pytest.approx(1 / 3)
    assert "s as served against reference" in failures(gate(ranked(5, 5, 5), ranked(9, 5, 2), code=3))


def test_a_judge_is_no_reference_on_its_own_mistakes():
    mined = {"mined_from": ["old"]}
    champion = judged(200, wrong=range(190), judged_by="old", **mined)
    candidate = judged(200, wrong=range(60), judged_by="new", **mined)
    adversarial = {"suites": {"s": {"adversarial": True}}}
    decision = gate(candidate, champion, policy=adversarial, code=4)
    assert "mined from its mistakes" in failures(decision)["s replies of reference"]["reason"]
    assert decision["scores"][0]["values"] == {"candidate": 0.7}


def test_mined_items_do_not_hide_a_loss_on_the_rest_of_a_suite():
    def origin(n):
        return ["old"] if n < 200 else []

    champion = judged(600, wrong=range(200), judged_by="old", mined_from=origin)
    candidate = judged(600, wrong=range(150, 260), judged_by="new", mined_from=origin)
    assert failures(gate(candidate, champion, code=3))["s against reference"]["items"] == 400


def test_a_failed_request_leaves_the_other_judgments_of_its_item_in_the_comparison():
    def sampled(wrong):
        return [row | {"sample": sample} for row in judged(1250, wrong) for sample in range(4)]

    def has_failed(row):
        return int(row["item"][1:]) < 120 and (row["order"], row["sample"]) == ("ab", 0)

    reference = [row | {"verdict": None, "failure": "filtered"} if has_failed(row) else row for row in sampled(())]
    assert failures(gate(sampled(range(120)), reference, code=3))["s against reference"]["reference"] == 1
    gate(sampled(()), reference, code=0)


def test_a_floor_cannot_be_proved_on_a_slice_that_the_reference_never_answered():
    def part(n):
        return "safety" if n < 60 else "rest"

    silent = {"verdict": None, "failure": "filtered"}
    reference = [row | silent if row["slice"] == "safety" else row for row in judged(1250, slice=part)]
    policy = {"suites": {"s": {"slices": {"safety": {"floor": 0.05}}}}}
    blocked = failures(gate(judged(1250, range(60), slice=part), reference, policy=policy, code=4))
    assert {check["slice"] for check in blocked.values()} == {"safety"}


def test_a_slice_is_held_on_its_correlation_by_the_spread_of_its_labels():
    def judge(labels, verdict):
        def label(n):
            return labels[n % len(labels)] if n < 300 else n % 10 + 1

        return scored(verdict, 1200, label=label, slice=lambda n: "narrow" if n < 300 else "rest")

    def constant_there(n, label):
        return 7 if n < 300 else label

    blocked = failures(gate(judge([6, 7, 8], constant_there), judge([6, 7, 8], lambda _, label: label), code=None))
    assert "undefined" in blocked["s/narrow against reference"]["reason"]
    nearly_constant = [1] * 18 + [2]
    for seed in range(3):
        gate(judge(nearly_constant, noisy(0.5, seed)), judge(nearly_constant, noisy(0.5, seed + 10)), code=0)


def test_a_scale_that_only_one_file_names_holds_for_both():
    rows = scored(noisy(1.5, seed=0), label=lambda n: n % 5 + 3)
    gate(rows, [row | {"scale": [1, 10]} for row in rows], code=0)


def test_a_check_scored_from_0_to_1_must_name_its_scale():
    rows = graded_by(60, ("pass", "fail"), (1, 0))
    assert "give a column `scale`" in gate(rows, rows, code=2)["error"]
    assert score([row | {"scale": [0, 1]} for row in rows])["s"]["accuracy"] == 1


def test_a_reference_in_one_order_is_said_not_to_hold_the_served_verdict():
    assert any("as served is not held" in note for note in gate(judged(), judged(orders=["ab"]), code=0)["notes"])


def test_replies_that_were_drawn_apart_make_a_serving_with_each_in_the_other_order():
    verdicts = {"i0": {"ab": "aab", "ba": "ab"}, "i1": {"ab": "a", "ba": ""}, "i2": {"ab": "a", "ba": "aaab"}}
    sheet = sheets_of(
        Judgment(suite="s", item=item, label="a", order=order, sample=sample, verdict=verdict)
        for item, by_order in verdicts.items()
        for order, drawn in by_order.items()
        for sample, verdict in enumerate(drawn)
    )["s"]
    as_served = AS_SERVED["accuracy"].per_item
    assert as_served(sheet).tolist() == [1 / 2, 1, 1]
    assert as_served(replace(sheet, independent=True)).tolist() == [2 / 6, 1, 3 / 4]
