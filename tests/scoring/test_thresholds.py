import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from benchmarks import calibration as real
from flexjudge.scoring.thresholds import confidence_curve, error_ladder, loss_ladder


def sample(size, rng):
    """A judge that is right more often the further it leads."""
    leads = rng.uniform(0, 4, size)
    return leads, rng.random(size) > expit(leads)


def true_error(threshold):
    return 1 - expit(np.linspace(threshold, 4, 200)).mean()


@pytest.mark.parametrize("rate", [0.06, 0.1, 0.15])
def test_independent_items_get_the_binomial_test_from_strict_to_loose(rate):
    leads, wrong = sample(800, np.random.default_rng(1))
    ladder, expected = error_ladder(leads, wrong, np.arange(800)), None
    for threshold in ladder.thresholds:
        if binom.cdf(wrong[leads >= threshold].sum(), (leads >= threshold).sum(), rate) > 0.1:
            break
        expected = threshold
    assert expected and ladder.loosest(rate) == expected and ladder.kept[0] == 0.3


def test_the_search_ends_at_the_first_failure_and_names_the_smallest_rate():
    leads = np.linspace(1, 2, 1000)
    ladder = error_ladder(leads, leads > 1.98, np.arange(1000))
    assert ladder.bounds[-1] < 0.05 and ladder.loosest(0.05) is None
    assert ladder.loosest(ladder.smallest_limit) == 1 and ladder.loosest(ladder.smallest_limit - 0.001) is None


@pytest.mark.parametrize("copies", [1, 8])
def test_the_promise_holds_also_where_items_fail_together(copies):
    rng, errors = np.random.default_rng(0), []
    for _ in range(150):
        leads, wrong = (column.repeat(copies) for column in sample(200, rng))
        threshold = error_ladder(leads, wrong, np.arange(200).repeat(copies)).loosest(0.12)
        errors += [true_error(threshold)] if threshold else []
    assert len(errors) > 100 and np.sum(np.array(errors) > 0.12) <= 0.13 * 150


@pytest.mark.parametrize(("leads", "wrong"), [([0, 0], [False, False]), ([1, 2], [True, True])])
def test_a_judge_that_is_never_sure_and_right_can_promise_nothing(leads, wrong):
    ladder = error_ladder(np.array(leads, float), np.array(wrong), np.arange(2))
    assert ladder.loosest(0.99) is None and ladder.smallest_limit is None


def test_a_cascade_counts_its_losses_against_all_items_and_never_keeps_a_tie():
    leads = np.array([3.0] * 100 + [1.0] * 300 + [0.0] * 600)
    contradicted = np.arange(1000) % 10 == 0
    ladder = loss_ladder(leads, contradicted, np.arange(1000))
    assert ladder.rates.tolist() == [0.01, 0.04]
    assert [ladder.loosest(loss) for loss in (0.01, 0.02, 0.5)] == [None, 3, 1]


def test_the_confidence_is_the_share_that_is_right():
    leads, wrong = sample(4000, np.random.default_rng(2))
    slope, intercept, undecided = confidence_curve(np.r_[leads, [0] * 99], np.r_[wrong, [True] * 99])
    assert np.abs(expit(slope * leads + intercept) - expit(leads)).max() < 0.04 and undecided == 0.005
    slope, intercept, _ = confidence_curve(np.full(8, 7.0), np.zeros(8, bool))
    assert expit(7 * slope + intercept) == pytest.approx(0.9, abs=1e-3)


def test_real_judges_keep_their_promise_and_a_weak_one_makes_none(shared_data):
    judges = dict(real.judges(shared_data / "rewardbench2_scores"))
    full, nano = judges["base_both_k8, full"], judges["base_nano_k8, nano"]
    (kept, held), *_ = real.promises(full, "independent", 200)
    assert kept >= 0.68 and held >= 0.9
    saved, lost, _ = real.cascade(nano, full, 0.03, 200)
    assert saved >= 0.3 and lost <= 0.5
    weak = real.reward_model(shared_data / "vl_rewardbench_outputs")
    assert error_ladder(weak.leads, weak.sides != 1, np.arange(len(weak.leads))).loosest(0.1) is None
