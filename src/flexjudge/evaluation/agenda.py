"""Who must be asked what, for the gate to decide. Gathering evidence and the dry run both go by this list."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from flexjudge.evaluation.samples import task_samples
from flexjudge.evaluation.suites import Suite
from flexjudge.evaluation.tricked import sample_under_tricks
from flexjudge.models.backend import Model
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.policy import Policy
from flexjudge.records import evidence as files
from flexjudge.records.decision import Champion
from flexjudge.records.evidence import Baseline, Standard
from flexjudge.store.workspace import Workspace


@dataclass(frozen=True)
class Exam:
    """The profile's suites, probes and pools, and the items that are derived from them."""

    suites: list[Suite]
    samples: list[Suite]
    tricked: dict[str, Suite]
    """The tricked items of each suite that has any."""
    policy: Policy

    @classmethod
    def of(cls, workspace: Workspace, suites: list[Suite], settings: JudgeSettings, policy: Policy) -> "Exam":
        derived = {suite.facts.name: sample_under_tricks(workspace, suite, policy.tricks) for suite in suites}
        tricked = {name: sample for name, sample in derived.items() if sample}
        return cls(suites, task_samples(suites, settings.ranking_prompt), tricked, policy)

    def only(self, name: str) -> "Exam":
        """One suite or probe, with what the whole exam derives from it."""
        suites = [suite for suite in self.suites if suite.facts.name == name]
        return replace(self, suites=suites, samples=[part for part in self.samples if part.facts.sample_of == name])

    @property
    def parts(self) -> list[Suite]:
        """Each becomes a case of the gate."""
        return [*self.suites, *self.samples]


@dataclass(frozen=True)
class Lineup:
    """Whom a candidate is measured beside, and what it is held to."""

    base: Model | None
    champion: Champion | None
    baselines: list[tuple[Baseline, Model]]
    standard: Standard


@dataclass(frozen=True)
class Sitting:
    """Some servings of each of a suite's items, and the file that their judgments go to."""

    file: str
    suite: Suite
    servings: int = 1
    withheld: bool = False


@dataclass(frozen=True)
class Examinee:
    role: Literal["base", "base by yes or no", "champion", "earlier", "anchor", "candidate"]
    file: str
    model: Model
    settings: JudgeSettings
    look: int = -1
    """The furthest that it is drawn to."""
    baseline: Baseline | None = None
    only: frozenset[str] | None = None
    """The suites that it is asked about, where that is not all."""

    def sittings(self, exam: Exam) -> Iterator[Sitting]:
        """The most that it can be asked."""
        for suite in exam.parts:
            yield from self.sittings_on(suite, exam, self.look)

    def sittings_on(self, suite: Suite, exam: Exam, look: int) -> Iterator[Sitting]:
        if not self._takes(suite):
            return
        if suite.facts.pool:
            yield Sitting(files.on_pools(self.file), suite)
            return
        servings = 1 if self.is_drawn_once(suite) else exam.policy.looks[look].judgments // len(suite.task.orders)
        yield Sitting(self.file, suite, servings)
        is_candidate = self.role == "candidate"
        if suite.facts.name in exam.tricked and (is_candidate or (self.baseline and self.baseline.tricked)):
            yield Sitting(files.under_tricks(self.file), exam.tricked[suite.facts.name])
        if is_candidate and suite.facts.needs_media:
            yield Sitting(files.WITHHELD_FILE, suite, servings, withheld=True)

    def is_drawn_once(self, suite: Suite) -> bool:
        """A sample is, and so is whatever a further judgment would only repeat.

        A pool is too, since each further serving would add disputes to label.
        """
        judges = [self.settings, self.model.fallback and self.model.fallback.settings]
        is_greedy = not any(settings.judge.decoding.temperature for settings in judges if settings)
        return is_greedy or bool(suite.facts.sample_of) or not suite.is_labelled_for_judging

    def _takes(self, suite: Suite) -> bool:
        if self.only is not None:
            return suite.facts.name in self.only
        if self.baseline:
            return self.baseline.was_measured_on(suite.facts.name)
        return self.role == "candidate" or not (suite.facts.sample_of or suite.facts.pool)


def examinees(candidate: Model, lineup: Lineup, exam: Exam) -> list[Examinee]:
    """Each with its own settings, and the candidate last."""
    assert candidate.settings
    found = []
    if lineup.base:
        # It has no settings of its own. Beside a champion it is seldom compared with, so the fewest judgments do.
        found.append(Examinee("base", files.BASE_FILE, lineup.base, candidate.settings, 0 if lineup.baselines else -1))
        if exam.policy.base_by_yes_or_no and (unheld := _held_to_the_base(lineup, exam)):
            plainly = candidate.settings.by_yes_or_no()
            found.append(Examinee("base by yes or no", files.YES_OR_NO_FILE, lineup.base, plainly, only=unheld))
    for baseline, model in lineup.baselines:
        assert model.settings
        found.append(Examinee(baseline.role, baseline.file, model, model.settings, baseline=baseline))
    return [*found, Examinee("candidate", files.CANDIDATE_FILE, candidate, candidate.settings)]


def _held_to_the_base(lineup: Lineup, exam: Exam) -> frozenset[str]:
    """The suites that no champion is measured on."""
    judged = (suite.facts.name for suite in exam.suites if suite.is_labelled_for_judging)
    champions = [baseline for baseline, _ in lineup.baselines[:1]]
    return frozenset(name for name in judged if not any(champion.was_measured_on(name) for champion in champions))
