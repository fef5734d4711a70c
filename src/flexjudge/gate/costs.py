"""What tricks cost a judge: its accuracy on items as they were, less its accuracy on the same items tricked."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flexjudge.records.tricks import TRICK_KINDS, TrickCost, original_id
from flexjudge.scoring.intervals import cluster_codes, mean_estimate
from flexjudge.scoring.metrics import ACCURACY
from flexjudge.scoring.sheets import Floats, Indices, Sheet

_ONE_SIDE_OF_95 = 0.025


@dataclass(frozen=True)
class Trials:
    """One judge on one suite's tricked items, with an entry for each."""

    items: NDArray[np.object_]
    kinds: NDArray[np.object_]
    clusters: Indices
    plain: Floats
    tricked: Floats

    @classmethod
    def of(cls, plain: Sheet, tricked: Sheet) -> "Trials":
        """A tricked item's slice is its kind of trick."""
        place_of = {item: place for place, item in enumerate(plain.items)}
        originals = np.array([place_of[original_id(item)] for item in tricked.items], dtype=np.intp)
        return cls(
            items=tricked.items,
            kinds=tricked.slices,
            clusters=cluster_codes(plain)[originals],
            plain=ACCURACY.per_item(plain)[originals],
            tricked=ACCURACY.per_item(tricked),
        )

    @property
    def losses(self) -> Floats:
        return self.plain - self.tricked


def costs_of(suite: str, judge: str, trials: Trials) -> Iterator[TrickCost]:
    for kind in TRICK_KINDS:
        chosen = trials.kinds == kind
        if not chosen.any():
            continue
        losses = trials.losses[chosen]
        estimate = mean_estimate(losses, trials.clusters[chosen])
        lower, upper = estimate.interval(_ONE_SIDE_OF_95, widest=1)
        yield TrickCost(
            suite=suite,
            kind=kind,
            judge=judge,
            items=estimate.items,
            plain=trials.plain[chosen].mean(),
            tricked=trials.tricked[chosen].mean(),
            cost=estimate.value,
            lower=lower,
            upper=upper,
            example=trials.items[chosen][losses.argmax()] if losses.max() > 0 else None,
        )
