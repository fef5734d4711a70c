"""The constants that the gate's stated error rates rest on."""

import numpy as np
import pytest
from scipy.stats import binom, norm, t

from benchmarks.gate_error_rates import CLUSTER_SIZES, clustered_share_passed, exact_share_passed
from flexjudge.scoring.intervals import ScoreTest, bootstrap_estimate, difference_estimate
from tests.support.judgments import failures, gate, judged

LAST_RATE = 0.035


def status_of(name, items, lost, gained, slices):
    """The candidate loses and gains some items of the first slice, judged in one order with balanced labels."""

    def judge(wrong):
        return judged(items * slices, wrong, orders=["ab"], slice=lambda n: f"part{n // items}" if slices > 1 else None)

    decision = gate(judge(range(lost)), judge(range(lost, lost + gained)))
    check = next(check for check in decision["checks"] if check["name"] == name)
    differences = np.repeat([-1, 1, 0], [lost, gained, items - lost - gained])
    chance = t.cdf(differences.mean() / differences.std(ddof=1) * np.sqrt(items), items - 1)
    return check["status"], chance


@pytest.mark.parametrize(("lost", "status"), [(65, "inconclusive"), (69, "regressed")])
def test_a_suites_regression_is_called_at_a_quarter_of_the_rate(lost, status):
    found, chance = status_of("s against reference", 400, lost, 42, slices=1)
    assert LAST_RATE / 8 < chance < LAST_RATE / 2
    assert found == status and (chance < LAST_RATE / 4) == (status == "regressed")


@pytest.mark.parametrize(("lost", "status"), [(65, "inconclusive"), (69, "regressed")])
def test_the_slices_share_half_of_the_rate(lost, status):
    found, chance = status_of("s/part0 against reference", 400, lost, 42, slices=2)
    assert LAST_RATE / 8 < chance < LAST_RATE / 2
    assert found.replace("pass", "inconclusive") == status and (chance < LAST_RATE / 4) == (status == "regressed")


def test_the_bootstrap_finds_a_known_standard_error():
    ratios = []
    for seed in range(12):
        values = np.random.default_rng(seed).normal(size=(200 + seed, 1))
        chosen, clusters = np.ones(len(values), dtype=bool), np.arange(len(values))
        found = bootstrap_estimate(lambda w, v=values: np.average(v[:, 0], weights=w), chosen, values, clusters)
        ratios.append(found.error / (values.std() / np.sqrt(len(values))))
    assert ratios == pytest.approx([1] * 12, abs=0.1)


@pytest.mark.parametrize(("items", "wins"), [(200, 0.005), (350, 0), (350, 0.01), (1250, 0)])
def test_a_judge_3_points_worse_passes_within_the_rate_however_seldom_it_differs(items, wins):
    assert 0.01 < exact_share_passed(items, wins, wins + 0.03) <= LAST_RATE


def test_an_equal_judge_that_seldom_differs_passes():
    assert exact_share_passed(350, 0.005, 0.005) > 0.98


@pytest.mark.parametrize("sizes", CLUSTER_SIZES.values(), ids=CLUSTER_SIZES)
def test_the_rate_holds_where_whole_clusters_are_lost(sizes):
    assert 0 < clustered_share_passed(sizes, 0, 0.03, trials=600) <= LAST_RATE
    assert clustered_share_passed(sizes, 0.005, 0.005, trials=100, whole=False) > 0.65


def lower_bound(won, lost, items, cluster_size=1):
    differences = np.repeat([1.0, -1, 0], [won, lost, items - won - lost]).repeat(cluster_size)
    return difference_estimate(differences, np.arange(len(differences)) // cluster_size).lower(LAST_RATE)


@pytest.mark.parametrize("margin", [0.03, 0.15])
def test_a_judge_that_only_loses_passes_within_the_rate_at_every_size(margin):
    passing = 0
    for items in range(20, 520):
        while lower_bound(0, passing, items) > -margin:
            passing += 1
        assert binom.cdf(passing - 1, items, margin) <= LAST_RATE
    assert binom.cdf(passing, items, margin) > LAST_RATE * 0.9


@pytest.mark.parametrize(("won", "lost", "items"), [(0, 5, 350), (2, 9, 350), (30, 60, 1250)])
@pytest.mark.parametrize("cluster_size", [1, 4])
def test_on_wins_and_losses_the_bound_is_tangos(won, lost, items, cluster_size):
    loss = -lower_bound(won, lost, items, cluster_size)
    wins = max(np.roots([2 * items, (2 * items + won - lost) * loss - won - lost, -won * loss * (1 - loss)]))
    statistic = (won - lost + items * loss - 1 / 4) / np.sqrt(items * (2 * wins + loss * (1 - loss)))
    assert statistic == pytest.approx(norm.isf(LAST_RATE), abs=1e-3)


def test_a_gain_on_an_item_never_costs_the_score_test_a_pass():
    rng, passes = np.random.default_rng(0), 0
    test = ScoreTest(critical=0.08, correction=0.006, unseen=0.08)
    for _ in range(300):
        clusters = np.repeat(np.arange(40), rng.geometric(0.4, 40))
        before = rng.choice([-1, -0.5, 0, 0.5, 1], len(clusters), p=[0.04, 0.04, 0.88, 0.02, 0.02])
        after = np.minimum(1, before + (rng.random(len(clusters)) < 0.03))
        was, now = (test.is_above(difference_estimate(each, clusters).sums, -0.12) for each in (before, after))
        assert now or not was
        passes += was
    assert 50 < passes < 250


def test_the_interval_shows_why_a_few_losses_block_and_the_items_asked_for_settle_it():
    def gated(items):
        return gate(judged(items, range(0, items, 70)), judged(items))

    check = failures(gated(350))["s against reference"]
    assert check["status"] == "inconclusive" and check["lower"] < check["bar"]
    assert 0 < check["more_items"] <= 70 and gated(420)["decision"] == "pass"


@pytest.mark.parametrize(("items", "cluster_size", "won", "lost"), [(96, 4, 0, 0), (96, 4, 9, 2), (64, 1, 0, 4)])
def test_small_suites_pass_under_a_wide_margin(items, cluster_size, won, lost):
    sides = (judged(items, wrong, cluster=lambda n: n // cluster_size) for wrong in (range(lost), range(9, 9 + won)))
    gate(*sides, policy={"margin": 0.15, "slice_floor": 0.35}, code=0)
