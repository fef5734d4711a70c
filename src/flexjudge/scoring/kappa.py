"""Cohen's kappa. scikit-learn's checks its input on every resample, and takes a second to import."""

import math

from flexjudge.scoring.sheets import Floats


def kappa(table: Floats) -> float:
    """From how often one gave each row's answer and the other each column's. NaN where all answers are alike."""
    shares = table / table.sum()
    by_chance = shares.sum(axis=1) @ shares.sum(axis=0)
    return float((shares.trace() - by_chance) / (1 - by_chance)) if by_chance < 1 else math.nan
