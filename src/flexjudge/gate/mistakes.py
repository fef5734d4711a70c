"""The items that the candidate got wrong."""

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.scoring.metrics import METRICS


def mistakes_of(case: Case) -> list[str]:
    """Those on which any reply misses the label, worst first. A sample only repeats items of a suite.

    A pool is labelled where two judges differ, so its known mistakes are no fair picture of either.
    """
    sheet = case.candidate
    if case.sample_of or case.is_pool or not len(sheet.items):
        return []
    if sheet.task == "score":
        errors = METRICS["absolute_error"].per_item(sheet)
    else:
        errors = 1 - METRICS["accuracy"].per_item(sheet)
    worst_first = np.argsort(-errors, kind="stable")
    return list(sheet.items[worst_first[errors[worst_first] > 0]])
