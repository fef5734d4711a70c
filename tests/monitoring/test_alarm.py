import numpy as np
import pytest

from benchmarks.alarm import LIMIT, delays, false_share
from flexjudge.monitoring.alarm import RISK, RUN, first_alarms, items_to_show


def test_errors_in_a_row_raise_the_alarm_once_the_bets_have_won_enough():
    def after(errors):
        return np.mean([sum(growth**age for age in range(1, errors + 1)) / RUN for growth in (1.25, 1.5, 2.3)])

    needed = next(errors for errors in range(1, 100) if after(errors) + 1 - errors / RUN >= 1 / RISK)
    assert first_alarms([np.array([True, False])] * 100, LIMIT).tolist() == [needed, 0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limit", [0.001, 0.5, 0.99])
def test_any_limit_is_passed_by_events_throughout_and_never_by_none(limit):
    always, never = first_alarms([np.array([True, False])] * RUN, limit)
    assert always > 0 and never == 0


def test_at_its_limit_the_alarm_is_false_in_at_most_one_run_in_twenty():
    assert false_share(LIMIT, runs=4000) <= 0.05


def test_an_error_rate_that_doubles_is_seen_within_400_labels_as_it_is_forecast():
    median = np.median(delays(0.2, after=0, runs=1000))
    assert median <= 400 and items_to_show(0.2, LIMIT) == pytest.approx(median, rel=0.1)


def test_a_change_within_the_limit_is_not_promised_to_show():
    assert items_to_show(0.12, LIMIT) is None
