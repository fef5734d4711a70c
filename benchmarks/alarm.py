"""How often the alarm of `flexjudge monitor` is false, and how many labels it takes to see a change.

Each label is a coin flip. The judge was released with 10% of errors, and the limit is 13%.
"""

import numpy as np

from flexjudge.monitoring.alarm import RUN, first_alarms

RELEASE, LIMIT = 0.10, 0.13
RUNS = 20_000


def alarms(rates, limit=LIMIT, runs=RUNS):
    """`rates` has the chance of an error for each label."""
    rng = np.random.default_rng(1)
    return first_alarms((rng.random(runs) < rate for rate in rates), limit)


def false_share(rate, limit=LIMIT, runs=RUNS):
    return float((alarms(np.full(RUN, rate), limit, runs) > 0).mean())


def delays(rate, after, runs=RUNS):
    """The labels from the change to the alarm, in the runs that had none before it. Infinite past 1,500."""
    raised = alarms(np.repeat([RELEASE, rate], [after, 1500]), runs=runs)
    return np.where(raised, raised - after, np.inf)[(raised == 0) | (raised > after)]


if __name__ == "__main__":
    print(f"False alarms in {RUNS:,} runs of {RUN:,} labels (target: 5% at most at the limit)")
    for rate, limit in ((RELEASE, LIMIT), (LIMIT, LIMIT), (0.03, 0.03), (0.5, 0.5)):
        print(f"  {rate:.0%}, with a limit of {limit:.0%}: {false_share(rate, limit):.2%}")
    print("Labels to see a change (target: a median of 400 at most for 20%)")
    for rate in (0.2, 0.3):
        for after in (0, 2000):
            median, slow = np.quantile(delays(rate, after), [0.5, 0.9], method="higher")
            print(f"  to {rate:.0%} after {after:,} labels: median {median:,.0f}, 90th percentile {slow:,.0f}")
