"""No slice may regress, and each one that is large enough must be shown to be within the floor."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from flexjudge.gate.cases import Case
from flexjudge.gate.comparison import SLICES_SHARE, Conclusion, Difference, Pairing, conclude, pairings_of, regression
from flexjudge.params.policy import Policy
from flexjudge.records.decision import Check
from flexjudge.scoring.intervals import cluster_codes
from flexjudge.scoring.sheets import Mask

VERSION = 4

# The standard deviation of one cluster's difference between two equal judges, as real judges show it. It is a constant
# so that a noisy candidate cannot excuse its slices by its own noise.
USUAL_SPREAD = 0.3
_BLOCKED_BY_CHANCE = 0.05
_USUAL_FLOOR = 0.10
# The standard deviation of labels, as a share of the scale, below which a correlation is mostly noise.
_LEAST_SPREAD = 0.05


def checks(case: Case) -> Iterator[Check]:
    for pairing in pairings_of(case) if case.slices else ():
        for name, members in case.slices.items():
            if not pairing.reference.covers(name) or _has_no_correlation(case, pairing, members):
                continue
            if difference := pairing.difference(members):
                conclusion, limits = conclude_slice(case, name, difference, pairing.share)
                yield pairing.check(name, difference, conclusion, **limits)
            else:
                yield from _unmeasured(case, pairing, name)


def _has_no_correlation(case: Case, pairing: Pairing, members: Mask) -> bool:
    """Where a slice's labels hardly vary, the absolute error decides alone."""
    if not pairing.metric.correlate:
        return False
    lowest, highest = case.candidate.bounds
    return bool(case.candidate.labels[members].std() <= _LEAST_SPREAD * (highest - lowest))


def _unmeasured(case: Case, pairing: Pairing, name: str) -> Iterator[Check]:
    """A slice with no difference to show passes unseen only where it is small, or the reference is at fault."""
    members, reference = case.slices[name], pairing.reference
    clusters = len(np.unique(cluster_codes(case.candidate)[members]))
    if (members & reference.fair).any():
        has_one = pairing.metric.value(reference.answers, members) is not None
        if has_one and clusters >= case.policy.min_clusters and pairing.metric.value(case.candidate, members) is None:
            yield pairing.undefined(name)
        return
    is_large = clusters >= clusters_to_prove(case.policy, case.suite, name, case.slice_count(name))
    is_unanswered = (members & case.candidate.among(reference.unanswered)).any()
    if case.policy.names_floor(case.suite, name) or (is_large and is_unanswered):
        reason = f"the {reference.name} can be compared on none of its items, so its floor cannot be proved."
        yield case.check("evidence", "inconclusive", pairing.topic, reason, slice=name, against=reference.name)


def clusters_to_prove(policy: Policy, suite: str, slice_name: str, slices: int) -> int:
    """From how many clusters on a slice must prove its floor: enough for an equal model to prove it on all slices."""
    if policy.names_floor(suite, slice_name):
        return 0
    # A floor that is tighter than usual is meant to ask for more, so it excuses no further slice.
    floor = max(policy.limits(suite, slice_name)[1], _USUAL_FLOOR)
    deviations = -ndtri(policy.looks[-1].alpha) - ndtri(_BLOCKED_BY_CHANCE / slices)
    return max(policy.min_clusters, math.ceil((deviations * USUAL_SPREAD / floor) ** 2))


def conclude_slice(
    case: Case, name: str, difference: Difference, figures_share: float
) -> tuple[Conclusion, dict[str, float]]:
    """With the limits that the slice was held to, as fields of a check."""
    margin, floor = case.policy.limits(case.suite, name)
    slices = case.slice_count(name)
    share = SLICES_SHARE * figures_share / slices
    conclusion = conclude(case, difference, margin, floor, share)
    too_small = difference.estimate.clusters < clusters_to_prove(case.policy, case.suite, name, slices)
    # At an earlier look a small slice stays inconclusive, so that it is tested on all the judgments that can be had.
    if conclusion.status != "inconclusive" or not too_small or not case.is_last_look:
        return conclusion, {"margin": margin, "bar": -floor}
    if difference.is_regression(margin, case.rate * share):
        return regression(difference, margin), {"margin": margin}
    return _no_regression(case, difference, floor), {"margin": margin}


def _no_regression(case: Case, difference: Difference, floor: float) -> Conclusion:
    ruled_out = -difference.figures(case.rate, case.tries)["lower"]
    words = (
        f"no regression. {difference.estimate.clusters} independent items are too few to prove the floor of "
        f"{difference.size(floor)}, and rule out only a loss of {difference.size(max(0, ruled_out))}."
    )
    return Conclusion("pass", words)
