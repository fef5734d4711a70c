"""What a suite's size allows the gate to show, known before any model is run."""

import math
from collections.abc import Sequence

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.suites import Suite
from flexjudge.gate.checks.slices import USUAL_SPREAD
from flexjudge.params.policy import Policy
from flexjudge.records.base import Record
from flexjudge.scoring.intervals import Estimate


class Size(Record):
    """Losses are in the metric's own unit, for a candidate that equals its reference."""

    suite: str
    items: int
    clusters: int
    margin: float
    smallest_loss: float
    """What it can rule out at best, where the two agree on every item."""
    usual_loss: float
    """What it can rule out where they differ as much as equal judges usually do."""
    clusters_to_decide: int
    """How many more it needs before the gate decides anything on it."""
    clusters_for_an_equal: int
    """How many more it needs before a candidate that only equals its reference can pass."""


def size_of(suite: Suite, policy: Policy, tries: int = 1) -> Size:
    clusters = len({item.cluster for item in suite})
    (margin, _), rate = policy.limits(suite.facts.name), policy.looks[-1].alpha
    agreeing = Estimate(0, 0, suite.size, clusters)
    usual = Estimate(0, USUAL_SPREAD / math.sqrt(clusters), suite.size, clusters)
    for_an_equal = max(policy.min_clusters, math.floor(-math.log(rate) / margin) + 1)
    return Size(
        suite=suite.facts.name,
        items=suite.size,
        clusters=clusters,
        margin=margin,
        smallest_loss=min(1, agreeing.half_width(rate, tries)),
        usual_loss=min(1, usual.half_width(rate, tries)),
        clusters_to_decide=max(0, policy.min_clusters - clusters),
        clusters_for_an_equal=max(0, for_an_equal - clusters),
    )


def require_decidable(suites: Sequence[Suite], policy: Policy) -> None:
    """Stop a run that no candidate could pass, and warn of one that only a better candidate could."""
    for size in (size_of(suite, policy) for suite in suites):
        if size.clusters_to_decide:
            halved = " A sweep gates on only half of each suite." if any(suite.half for suite in suites) else ""
            raise InputError(too_small(size) + halved)
        if size.clusters_for_an_equal:
            progress.note(too_small(size))


def too_small(size: Size) -> str:
    has = f"{size.suite} has {size.clusters:,} independent items (images or questions)"
    if not size.clusters_to_decide:
        return f"{has}, so only a better model can pass on it. An equal one needs {size.clusters_for_an_equal:,} more."
    return (
        f"{has}, so no candidate could pass. It needs {size.clusters_to_decide:,} more to be decided on, "
        f"and {size.clusters_for_an_equal:,} more for an equal model to pass."
    )
