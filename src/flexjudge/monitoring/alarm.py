"""An alarm that may be looked at after every item: an e-detector (Shin, Ramdas and Rinaldo, arXiv 2203.03532).

Each item starts a small bet that the rate of events is above its limit, and every open bet rides on each later item.
While the rate is within the limit the bets are fair at best, so their sum seldom grows large.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

RUN = 5000
"""The items among which the stake is shared out. The alarm then starts afresh."""
RISK = 0.05
"""The most that a run has of a false alarm."""

# The rates that are bet on, as multiples of the limit, and as the most that they may take of the room above it.
_MULTIPLES = np.array([1.25, 1.5, 2.3])
_OF_THE_ROOM = np.array([0.25, 0.5, 0.9])
_SIMULATED_RUNS = 1000

Events = NDArray[np.bool_]
"""For each of several runs, whether its next item has the event."""


def first_alarms(items: Iterable[Events], limit: float) -> NDArray[np.intp]:
    """For each run, the item that raises the alarm, from 1. It is 0 where none does."""
    first = np.zeros(1, dtype=np.intp)
    for number, is_raised in enumerate(_raised(items, limit), 1):
        first = np.where(is_raised & (first == 0), number, first)
    return first


def items_to_show(rate: float, limit: float) -> int | None:
    """The median number of items until the alarm, at this rate from the start. None where a run is not enough."""
    rng = np.random.default_rng(0)
    items = (rng.random(_SIMULATED_RUNS) < rate for _ in range(RUN))
    for number, is_raised in enumerate(_raised(items, limit), 1):
        if is_raised.mean() >= 0.5:
            return number
    return None


def _raised(items: Iterable[Events], limit: float) -> Iterator[NDArray[np.bool_]]:
    """After each item, the runs that have raised the alarm so far."""
    rates = np.minimum(_MULTIPLES * limit, limit + _OF_THE_ROOM * (1 - limit))[:, None]
    if_event, if_none = rates / limit, (1 - rates) / (1 - limit)
    bets, is_raised = np.zeros_like(rates), np.zeros(1, dtype=bool)
    for number, events in enumerate(items, 1):
        # A run that has raised the alarm stops betting, so that its winnings cannot overflow.
        bets = (bets + 1 / RUN) * np.where(events, if_event, if_none) * ~is_raised
        unstaked = 1 - number / RUN
        is_raised = is_raised | (bets.mean(axis=0) + unstaked >= 1 / RISK)
        yield is_raised
