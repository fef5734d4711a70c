"""Simulated judges on a suite shaped like VL-RewardBench.

A judgment is right with probability sigmoid(skill + difficulty + quirk): difficulty belongs to the item, and the quirk
to the item and the model.
"""

from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from flexjudge.scoring.sheets import Sheet

SLICES = {"general": 183, "hallucination": 749, "reasoning": 318}
ACCURACY, DIFFICULTY_SD, QUIRK_SD, JUDGMENTS = 0.55, 2.0, 0.7, 8

_REST_GAIN = 0.12 * 183 / (749 + 318)
CHANGES = {
    "equal": (0, 0, 0),
    "-3 everywhere": (-0.03,) * 3,
    "-5 everywhere": (-0.05,) * 3,
    "small slice -12, overall level": (-0.12, _REST_GAIN, _REST_GAIN),
}


@cache
def _skill(accuracy, spread):
    """The skill that gives this accuracy over all items."""
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    return brentq(lambda skill: np.average(expit(skill + spread * points), weights=weights) - accuracy, -9, 9)


class Trial:
    """One suite with a reference and a candidate, each judged 8 times an item in alternating orders."""

    def __init__(self, seed, change=(0, 0, 0), quirk_sd=QUIRK_SD, scale=1):
        rng, sizes = np.random.default_rng(seed), [size * scale for size in SLICES.values()]
        count, spread = sum(sizes), float(np.hypot(DIFFICULTY_SD, quirk_sd))
        self.slices = np.repeat(np.array(list(SLICES), dtype=object), sizes)
        self._labels = np.where(rng.random(count) < 0.98, "a", "b")
        self._items = np.array([f"item-{number:06}" for number in range(count)], dtype=object)
        difficulty = rng.normal(0, DIFFICULTY_SD, count)
        self.right = {}
        for judge, changes in {"reference": (0, 0, 0), "candidate": change}.items():
            skill = np.repeat([_skill(ACCURACY + delta, spread) for delta in changes], sizes)
            chance = expit(skill + difficulty + rng.normal(0, quirk_sd, count))
            self.right[judge] = rng.random((count, JUDGMENTS)) < chance[:, None]

    def sheet(self, judge, judgments=JUDGMENTS):
        right, count = self.right[judge][:, :judgments], len(self._items)
        return Sheet(
            task="pair",
            protocol=None,
            items=self._items,
            labels=self._labels,
            slices=self.slices,
            clusters=np.full(count, "", dtype=object),
            item_of=np.repeat(np.arange(count), judgments),
            swapped=np.tile(np.arange(judgments) % 2 == 1, count),
            verdicts=np.where(right == (self._labels == "a")[:, None], "a", "b").ravel(),
            cut_off=np.zeros(count * judgments, dtype=bool),
        )

    def rows(self, judge, judgments=JUDGMENTS):
        """The same judgments as rows of a bare file."""
        sheet = self.sheet(judge, judgments)
        return [
            {
                "suite": "simulated",
                "item": self._items[item],
                "slice": self.slices[item],
                "label": str(self._labels[item]),
                "order": "ba" if sheet.swapped[row] else "ab",
                "sample": row % judgments // 2,
                "verdict": str(sheet.verdicts[row]),
            }
            for row, item in enumerate(sheet.item_of)
        ]
