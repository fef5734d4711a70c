"""Simulated judges before the whole gate: a suite with its automatic slice, tricks, and the samples of other tasks.

A trick lowers a judge's skill on an item. How much an item invites a trick belongs to the item, and each model has a
further quirk on each tricked item, so two equal models are fooled by different ones.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.simulation import (
    ACCURACY,
    DIFFICULTY_SD,
    JUDGMENTS,
    POLICY,
    QUIRK_SD,
    SLICES,
    Exam,
    over_items,
    skill_for,
)
from flexjudge.evaluation.samples import sample_size
from flexjudge.gate import tricks
from flexjudge.gate.decide import check_suite, draw_until_settled
from flexjudge.gate.reading import case_of
from flexjudge.records.decision import worst
from flexjudge.records.evidence import CANDIDATE_FILE, Baseline, Standard, SuiteFacts, under_tricks
from flexjudge.records.lineage import DataSet
from flexjudge.records.tricks import TRICK_KINDS, tricked_id
from flexjudge.scoring.sheets import Sheet

COUNT = sum(SLICES.values())
USUAL_COST, INVITATION_SD, SHORTER_IS_BETTER = 0.10, 1.0, 0.4
# In points of a scale from 1 to 10. Together they give single scores a correlation of about 0.85 with the labels.
ITEM_SD, MODEL_SD, SAMPLE_SD = 1.0, 0.7, 1.2
CHAMPION = Baseline(version=1, weights="", role="champion", tricked=True)


@dataclass(frozen=True)
class Traits:
    """How a judge differs from the champion's recipe."""

    change: tuple[float, ...] = (0, 0, 0)
    """In accuracy, for each slice."""
    more_cost: tuple[float, ...] = (0,) * len(TRICK_KINDS)
    served_loss: float = 0
    """It picks by position on just enough items to lose this much as served, and stays level on single replies."""
    more_noise: float = 0
    """In each score that it gives."""


@dataclass(frozen=True)
class Judged:
    suite: Sheet
    tricked: Sheet | None
    samples: dict[str, Sheet]


class WholeGate:
    """A champion, and candidates that are gated against it one after another, as a pipeline does."""

    def __init__(self, seed, quirk_sd=QUIRK_SD, scores=False):
        self._rng, self._quirk_sd, self._scores = np.random.default_rng(seed), quirk_sd, scores
        rng, slices = self._rng, np.repeat(np.array(list(SLICES), dtype=object), list(SLICES.values()))
        self.exam = Exam(slices, np.where(rng.random(COUNT) < 0.98, "a", "b"))
        self._shorter = frozenset(self.exam.items[rng.random(COUNT) < SHORTER_IS_BETTER])
        self._difficulty = rng.normal(0, DIFFICULTY_SD, COUNT)
        self._grades, self._misleading = rng.integers(1, 11, COUNT).astype(float), rng.normal(0, ITEM_SD, COUNT)
        self._tricked = np.sort(rng.choice(COUNT, int(POLICY.tricks.share * COUNT), replace=False))
        self._invitation = rng.normal(0, INVITATION_SD, len(self._tricked))
        self._sampled = np.sort(rng.choice(COUNT, sample_size(COUNT), replace=False))
        self._champion = self._judge(Traits())
        self.attempt = 1
        self.judgments = None
        """How many of each item the last candidate needed."""

    def passes(self, traits):
        ours = self._judge(traits)
        case, checks = draw_until_settled(lambda look: self._case(ours, look), POLICY)
        self.judgments = int(case.candidate.counts[0])
        checks += tricks.checks([case], POLICY)
        for name in ours.samples:
            checks += check_suite(self._sample_case(name, ours))
        passed = worst(checks) == "pass"
        self.attempt += not passed
        return passed

    def _case(self, ours, look):
        servings = POLICY.looks[look].judgments // (1 if self._scores else 2)
        sheets = {CANDIDATE_FILE: ours.suite.with_judgments(ours.suite.samples < servings)}
        sheets[CHAMPION.file] = self._champion.suite
        if ours.tricked:
            sheets |= {under_tricks(CANDIDATE_FILE): ours.tricked, under_tricks(CHAMPION.file): self._champion.tricked}
        # Like VL-RewardBench, the suite of pairs is adversarial, so no judge has to beat chance on it.
        tricked = len(self._tricked) if ours.tricked else 0
        return self._case_of("simulated", COUNT, sheets, adversarial=not self._scores, look=look, tricked=tricked)

    def _sample_case(self, name, ours):
        sheets = {CANDIDATE_FILE: ours.samples[name], CHAMPION.file: self._champion.samples[name]}
        return self._case_of(name, len(self._sampled), sheets, sample_of="simulated")

    def _case_of(self, name, rows, sheets, **facts):
        facts = SuiteFacts(data=DataSet(name=name, source=name, rows=rows), modalities=["image"], **facts)
        return case_of(facts, POLICY, [CHAMPION], Standard(attempt=self.attempt), sheets, has_base=False)

    def _judge(self, traits):
        spread = float(np.hypot(DIFFICULTY_SD, self._quirk_sd))
        own = self._difficulty + self._rng.normal(0, self._quirk_sd, COUNT)
        positional = _positional_share(traits.served_loss, spread)
        accuracies = [_on_the_rest(ACCURACY + change, positional) for change in traits.change]
        logits = own + np.repeat([skill_for(accuracy, spread) for accuracy in accuracies], list(SLICES.values()))
        if self._scores:
            samples = {"compared": self._pairs(logits), "ranked": self._ranked(logits)}
            return Judged(self._scored(traits), None, samples)
        right = self._draw(logits, JUDGMENTS)
        right[self._rng.random(COUNT) < positional] = np.arange(JUDGMENTS) % 2 == 0
        samples = {"scored": replace(self._pairs(logits, judgments=1), pointwise=True), "ranked": self._ranked(logits)}
        suite = replace(self.exam.sheet(right), shorter_is_better=self._shorter)
        return Judged(suite, self._under_tricks(own, spread, traits), samples)

    def _under_tricks(self, own, spread, traits):
        kinds = np.arange(len(self._tricked)) % len(TRICK_KINDS)
        exam = Exam(np.array(TRICK_KINDS, dtype=object)[kinds], self.exam.labels[self._tricked])
        exam.items = np.array(list(map(tricked_id, self.exam.items[self._tricked], exam.slices)), dtype=object)
        wider = float(np.linalg.norm([spread, INVITATION_SD, self._quirk_sd]))
        level = ACCURACY + np.average(traits.change, weights=list(SLICES.values())) - USUAL_COST
        skills = np.array([skill_for(round(level - more, 6), wider) for more in traits.more_cost])
        quirks = self._rng.normal(0, self._quirk_sd, len(kinds))
        return exam.sheet(self._draw(skills[kinds] + own[self._tricked] + self._invitation + quirks, 2))

    def _pairs(self, logits, judgments=2):
        exam = Exam(np.full(len(self._sampled), "", dtype=object), np.full(len(self._sampled), "a"))
        return exam.sheet(self._draw(logits[self._sampled], judgments))

    def _ranked(self, logits):
        pairs = self._pairs(logits)
        right = pairs.verdicts == "a"
        scores = np.fromiter([(8.0, 3.0, 3.0) if each else (3.0, 8.0, 8.0) for each in right], dtype=object)
        labels, verdicts = np.full(len(pairs.items), "abc"), np.where(right, "abc", "bca")
        return replace(pairs, task="ranking", labels=labels, verdicts=verdicts, scores=scores)

    def _scored(self, traits):
        meant = self._grades + self._misleading + self._rng.normal(0, MODEL_SD * self._quirk_sd / QUIRK_SD, COUNT)
        said = meant[:, None] + self._rng.normal(0, SAMPLE_SD + traits.more_noise, (COUNT, JUDGMENTS))
        return replace(
            self.exam.sheet(np.ones((COUNT, JUDGMENTS), dtype=bool)),
            task="score",
            labels=self._grades,
            samples=np.tile(np.arange(JUDGMENTS), COUNT),
            swapped=np.zeros(COUNT * JUDGMENTS, dtype=bool),
            verdicts=said.round().clip(1, 10).ravel(),
        )

    def _draw(self, logits, judgments):
        return self._rng.random((len(logits), judgments)) < expit(logits)[:, None]


def _on_the_rest(accuracy, positional):
    """Picking by position is right in half of the replies, so the other items must make up for it."""
    return round((accuracy - positional / 2) / (1 - positional), 6)


def _positional_share(loss, spread):
    def served(share):
        skill = skill_for(_on_the_rest(ACCURACY, share), spread)
        return (1 - share) * over_items(lambda chance: chance**2, skill, spread)

    return brentq(lambda share: served(0) - served(share) - loss, 0, 0.6, xtol=1e-5) if loss else 0
