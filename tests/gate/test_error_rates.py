"""The constants that the gate's stated error rates rest on."""

import numpy as np
import pytest
from scipy.stats import t

from flexjudge.scoring.intervals import bootstrap_estimate
from tests.support.judgments import gate, judged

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
