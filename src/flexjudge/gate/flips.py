"""The items on which the candidate and its reference part ways."""

from dataclasses import dataclass

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import figures_held
from flexjudge.gate.pools import outcome_of
from flexjudge.gate.soundness import unlike
from flexjudge.scoring.metrics import METRICS

SHOWN_LOST, SHOWN_GAINED = 8, 3


@dataclass(frozen=True)
class Flips:
    lost: int
    gained: int
    shown: list[tuple[str, bool]]
    """The widest changes: each item, and whether it was lost."""


def flips_of(case: Case) -> Flips:
    ours, theirs = case.candidate, case.reference.sheet
    if case.sample_of or unlike(ours, theirs, case.reference.name):
        return Flips(0, 0, [])
    # Whoever labels the rest of a pool must not see how it stands.
    if case.is_pool and outcome_of(case).wanted:
        return Flips(0, 0, [])
    # A correlation has no value for a single item.
    metric = METRICS["absolute_error"] if ours.task == "score" else figures_held(case, ours, theirs)[0]
    gains = (metric.sign * (metric.per_item(ours) - metric.per_item(theirs))).round(9) * case.reference.fair
    lost, gained = int((gains < 0).sum()), int((gains > 0).sum())
    worst = ours.items[np.argsort(gains, kind="stable")[: min(lost, SHOWN_LOST)]]
    best = ours.items[np.argsort(-gains, kind="stable")[: min(gained, SHOWN_GAINED)]]
    return Flips(lost, gained, [(item, True) for item in worst] + [(item, False) for item in best])
