"""Simulated judges on a suite shaped like VL-RewardBench, and a simulated registry that releases them.

A judgment is right with probability sigmoid(skill + difficulty + quirk): difficulty belongs to the item, and the quirk
to the item and the model.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from flexjudge.gate.cases import Case, Reference
from flexjudge.gate.decide import check_suite, draw_until_settled
from flexjudge.gate.reading import case_of
from flexjudge.params.load import load_policy
from flexjudge.records.decision import worst
from flexjudge.records.evidence import CANDIDATE_FILE, Anchor, Baseline, Standard, SuiteFacts
from flexjudge.records.lineage import DataSet
from flexjudge.release.anchors import anchors_after
from flexjudge.scoring.sheets import Sheet

POLICY = load_policy("default")
SLICES = {"general": 183, "hallucination": 749, "reasoning": 318}
ACCURACY, DIFFICULTY_SD, QUIRK_SD, JUDGMENTS = 0.55, 2.0, 0.7, 8
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(80)


def level_overall(loss):
    """The small slice loses this much, and the others gain what keeps the suite level."""
    gain = loss * 183 / (749 + 318)
    return -loss, gain, gain


CHANGES = {
    "equal": (0, 0, 0),
    "-3 everywhere": (-0.03,) * 3,
    "-5 everywhere": (-0.05,) * 3,
    "small slice -12, overall level": level_overall(0.12),
}


@cache
def skill_for(accuracy, spread):
    """The skill that gives this accuracy over all items."""
    return brentq(lambda skill: over_items(lambda chance: chance, skill, spread) - accuracy, -15, 15)


def over_items(function, skill, spread):
    """The mean of a function of each item's chance of a right judgment."""
    return np.average(function(expit(skill + spread * _POINTS)), weights=_WEIGHTS)


@dataclass
class Exam:
    """The items of one suite, each judged in alternating orders."""

    slices: np.ndarray
    labels: np.ndarray

    def __post_init__(self):
        self.items = _names(len(self.labels))

    def sheet(self, right):
        """`right` says for each item which of its judgments are."""
        count, judgments = right.shape
        return Sheet(
            task="pair",
            protocol=None,
            items=self.items,
            labels=self.labels,
            slices=self.slices,
            clusters=np.full(count, "", dtype=object),
            item_of=np.repeat(np.arange(count), judgments),
            samples=np.tile(np.arange(judgments) // 2, count),
            swapped=np.tile(np.arange(judgments) % 2 == 1, count),
            verdicts=np.where(right == (self.labels == "a")[:, None], "a", "b").ravel(),
            cut_off=np.zeros(count * judgments, dtype=bool),
        )

    def rows(self, right):
        """The same judgments as rows of a bare file."""
        sheet = self.sheet(right)
        return [
            {
                "suite": "simulated",
                "item": self.items[item],
                "slice": self.slices[item],
                "label": str(self.labels[item]),
                "order": "ba" if sheet.swapped[row] else "ab",
                "sample": int(sheet.samples[row]),
                "verdict": str(sheet.verdicts[row]),
            }
            for row, item in enumerate(sheet.item_of)
        ]

    def passes_on_bare_files(self, candidate, reference):
        case = Case("simulated", POLICY, self.sheet(candidate), (Reference("reference", self.sheet(reference)),))
        return worst(check_suite(case)) == "pass"


@cache
def _names(count):
    return np.array([f"item-{number:06}" for number in range(count)], dtype=object)


class World(Exam):
    """An exam that draws judges."""

    def __init__(self, seed, sizes=SLICES, quirk_sd=QUIRK_SD, accuracy=ACCURACY):
        self._rng, self._sizes = np.random.default_rng(seed), list(sizes.values())
        self._quirk_sd, self._accuracy = quirk_sd, accuracy
        count = sum(self._sizes)
        labels = np.where(self._rng.random(count) < 0.98, "a", "b")
        super().__init__(np.repeat(np.array(list(sizes), dtype=object), self._sizes), labels)
        self._difficulty = self._rng.normal(0, DIFFICULTY_SD, count)

    def judge(self, changes=None):
        """`changes` has one entry for each slice, in accuracy."""
        spread, count = float(np.hypot(DIFFICULTY_SD, self._quirk_sd)), len(self.labels)
        skills = [skill_for(round(self._accuracy + change, 6), spread) for change in changes or [0] * len(self._sizes)]
        quirks = self._rng.normal(0, self._quirk_sd, count)
        chance = expit(np.repeat(skills, self._sizes) + self._difficulty + quirks)
        return self._rng.random((count, JUDGMENTS)) < chance[:, None]


class Releases:
    """Gates candidates as a pipeline does, with the gate's own looks, anchors and attempts."""

    def __init__(self, exam, first):
        self._exam, self._sheets = exam, {1: exam.sheet(first)}
        self._data = DataSet(name="simulated", source="simulated", rows=len(first))
        self._anchors = [Anchor(suite="simulated", slice=s, version=1, weights="") for s in (None, *set(exam.slices))]
        self.attempt = 1
        self.judgments = None
        """How many of each item the last candidate needed."""

    def gate(self, candidate, promote=False):
        """Whether it passes."""
        champion = max(self._sheets)
        anchored = sorted({anchor.version for anchor in self._anchors} - {champion})
        rivals = [Baseline(version=champion, weights="", role="champion")]
        rivals += [Baseline(version=version, weights="", role="anchor") for version in anchored]
        standard = Standard(attempt=self.attempt, anchors=self._anchors)

        def draw(look):
            sheets = {rival.file: self._sheets[rival.version] for rival in rivals}
            sheets[CANDIDATE_FILE] = self._exam.sheet(candidate[:, : POLICY.looks[look].judgments])
            # Like VL-RewardBench, the suite is adversarial, so no judge has to beat chance on it.
            facts = SuiteFacts(data=self._data, modalities=["image"], adversarial=True, look=look)
            return case_of(facts, POLICY, rivals, standard, sheets, has_base=False)

        case, checks = draw_until_settled(draw, POLICY)
        self.judgments = int(case.candidate.counts[0])
        passed = worst(checks) == "pass"
        self.attempt += not passed
        if passed and promote:
            release = Anchor(suite="", version=champion + 1, weights="")
            self._anchors = anchors_after(self._anchors, release, [case], overridden=False)
            self._sheets[champion + 1], self.attempt = self._exam.sheet(candidate), 1
        return passed
