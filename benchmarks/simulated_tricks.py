"""The simulated suite with tricks on, as the default policy has them.

A trick lowers a judge's skill on an item. How much an item invites a trick belongs to the item, and each model has a
further quirk on each tricked item, so two equal models are fooled by different ones.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from benchmarks.simulation import (
    ACCURACY,
    DIFFICULTY_SD,
    JUDGMENTS,
    POLICY,
    QUIRK_SD,
    SLICES,
    Exam,
    Releases,
    skill_for,
)
from flexjudge.gate import tricks
from flexjudge.records.tricks import TRICK_KINDS, tricked_id

USUAL_COST, INVITATION_SD = 0.10, 1.0

MORE_COST = {
    "equal": (0,) * 5,
    "every trick costs 10 more": (0.10,) * 5,
    "every trick costs 20 more": (0.20,) * 5,
    "one kind costs 30 more": (0.30, 0, 0, 0, 0),
}


class TrickedWorld:
    def __init__(self, seed, quirk_sd=QUIRK_SD):
        self._rng, self._quirk_sd = np.random.default_rng(seed), quirk_sd
        count = sum(SLICES.values())
        slices = np.repeat(np.array(list(SLICES), dtype=object), list(SLICES.values()))
        self._exam = Exam(slices, np.where(self._rng.random(count) < 0.98, "a", "b"))
        self._difficulty = self._rng.normal(0, DIFFICULTY_SD, count)
        self._sample = np.sort(self._rng.choice(count, int(POLICY.tricks.share * count), replace=False))
        self._kinds = np.arange(len(self._sample)) % len(TRICK_KINDS)
        self._invitation = self._rng.normal(0, INVITATION_SD, len(self._sample))
        self._tricked = Exam(np.array(TRICK_KINDS, dtype=object)[self._kinds], self._exam.labels[self._sample])
        names = map(tricked_id, self._exam.items[self._sample], self._tricked.slices)
        self._tricked.items = np.array(list(names), dtype=object)

    def passes(self, more_cost):
        """Whether a candidate that is as accurate as the champion passes the whole gate."""
        (champion, theirs), (candidate, ours) = self._judge(MORE_COST["equal"]), self._judge(more_cost)
        releases = Releases(self._exam, champion)
        if not releases.gate(candidate):
            return False
        case = releases.case
        facts = case.facts.model_copy(update={"tricked": len(self._sample)})
        case = replace(case, facts=facts, tricked=ours, references=(replace(case.reference, tricked=theirs),))
        return all(check.status == "pass" for check in tricks.checks([case], POLICY))

    def _judge(self, more_cost):
        """Which of its plain judgments are right, and its sheet of tricked ones."""
        spread = float(np.hypot(DIFFICULTY_SD, self._quirk_sd))
        own = self._difficulty + self._rng.normal(0, self._quirk_sd, len(self._difficulty))
        tricked_spread = float(np.linalg.norm([spread, INVITATION_SD, self._quirk_sd]))
        skills = np.array([skill_for(round(ACCURACY - USUAL_COST - more, 6), tricked_spread) for more in more_cost])
        under_tricks = own[self._sample] + self._invitation + self._rng.normal(0, self._quirk_sd, len(self._sample))
        plain = self._draw(skill_for(ACCURACY, spread) + own, JUDGMENTS)
        return plain, self._tricked.sheet(self._draw(skills[self._kinds] + under_tricks, 2))

    def _draw(self, logits, judgments):
        return self._rng.random((len(logits), judgments)) < expit(logits)[:, None]
