"""Evaluate: gather the evidence that the gate needs about a candidate."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.exhibits import exhibit
from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import Suite, load_suites
from flexjudge.gate.cases import Case, case_of
from flexjudge.gate.decide import draw_until_settled
from flexjudge.gate.flips import flips_of
from flexjudge.judge.backends import Model
from flexjudge.judge.session import Session, protocol_of
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.policy import Policy
from flexjudge.params.profile import Params
from flexjudge.records import evidence as files
from flexjudge.records.base import digest_of
from flexjudge.records.decision import Champion
from flexjudge.records.environment import environment
from flexjudge.records.evidence import Evidence, Rival
from flexjudge.records.files import write_rows, writing_folder
from flexjudge.records.judgments import Judgment
from flexjudge.registry.models import base_model, registered
from flexjudge.registry.versions import Registry
from flexjudge.scoring.sheets import sheets_of


def evaluate(candidate: Model, out: Path, params: Params, policy: Policy) -> Evidence:
    """Judge the base, the standing releases and the candidate, all under the candidate's own settings.

    Replies are cached by weights and protocol, so a champion is measured again exactly when the protocol is new to it.
    """
    if not (candidate.settings and candidate.weights):
        raise InputError(f"{candidate.name} is not a checkpoint that flexjudge trained, so it cannot be gated.")
    suites, registry = load_suites(params.evaluate), Registry(params.registry.name)
    log, base = registry.log(), base_model(params.student)
    others = {release.weights: release for release in reversed(log.standing) if release.weights != candidate.weights}
    champion = log.champion and Champion(version=log.champion.version, weights=log.champion.weights)
    rivals = [
        Rival(
            version=r.version,
            weights=r.weights,
            role="champion" if champion and r.weights == champion.weights else "earlier",
        )
        for r in others.values()
    ]
    with writing_folder(out, files.EVIDENCE_FILE) as folder:
        bench = _Bench(candidate.settings, params.evaluate.batch_size, policy, rivals)
        # Beside a champion, the base's judging is only shown, so the fewest judgments do.
        bench.reference(files.BASE_FILE, base, suites, look=0 if rivals else -1)
        for rival in rivals:
            judging = [suite for suite in suites if not suite.facts.probe]
            bench.reference(rival.file, registered(registry, others[rival.weights]), judging, look=-1)
        judge = bench.session(replace(candidate, name="candidate"))
        cases = [bench.settle(judge, suite) for suite in suites]
        for name, by_suite in bench.rows.items():
            write_rows(folder / name, (row for rows in by_suite.values() for row in rows))
        write_rows(folder / files.EXHIBITS_FILE, _exhibits(suites, cases))
        evidence = Evidence(
            weights=candidate.weights,
            base_weights=base.weights,
            base_modalities=sorted(base.modalities or ()),
            champion=champion,
            rivals=rivals,
            suites=[case.facts for case in cases],
            policy=policy.model_dump(mode="json"),
            protocol=digest_of([protocol_of(candidate.settings), [(suite.facts, suite.task) for suite in suites]]),
            environment=environment(),
        )
        evidence.save(folder / files.EVIDENCE_FILE)
    total = sum(len(rows) for by_suite in bench.rows.values() for rows in by_suite.values())
    progress.note(f"{total:,} judgments, from {sum(session.made for session in bench.sessions):,} new model calls")
    return evidence


def evaluate_suite(candidate: Model, name: str, params: Params, policy: Policy) -> None:
    """Draw all that `evaluate` will ask for on one suite, so that it finds every reply in the cache."""
    alone = {
        kind: {n: s for n, s in getattr(params.evaluate, kind).items() if n == name} for kind in ("suites", "probes")
    }
    with tempfile.TemporaryDirectory() as scratch:
        evaluate(
            candidate,
            Path(scratch),
            params.model_copy(update={"evaluate": params.evaluate.model_copy(update=alone)}),
            policy,
        )


@dataclass
class _Bench:
    settings: JudgeSettings
    batch_size: int
    policy: Policy
    rivals: list[Rival]
    rows: dict[str, dict[str, list[Judgment]]] = field(default_factory=dict)
    """By file, then by suite."""
    sessions: list[Session] = field(default_factory=list)

    def session(self, model: Model) -> Session:
        self.sessions.append(Session(model, self.settings, self.batch_size, model.weights))
        return self.sessions[-1]

    def reference(self, file: str, model: Model, suites: list[Suite], look: int) -> None:
        judge = self.session(model)
        for suite in suites:
            self._draw(file, judge, suite, look)
        judge.unload()

    def settle(self, judge: Session, suite: Suite) -> Case:
        def draw(look: int) -> Case:
            self._draw(files.CANDIDATE_FILE, judge, suite, look)
            if suite.facts.needs_media:
                self._draw(files.WITHHELD_FILE, judge, suite, look, withhold=True)
            name = suite.facts.name
            sheets = {file: sheets_of(rows.get(name, ())).get(name) for file, rows in self.rows.items()}
            return case_of(suite.facts.model_copy(update={"look": look}), self.rivals, sheets)

        return draw(-1) if self._repeats(suite) else draw_until_settled(draw, self.policy)

    def _repeats(self, suite: Suite) -> bool:
        """Whether a further judgment would only repeat the first."""
        return suite.facts.probe or self.settings.judge.decoding.temperature == 0

    def _draw(self, file: str, judge: Session, suite: Suite, look: int, withhold: bool = False) -> None:
        judge.require(suite.facts.modalities, suite.facts.name)
        samples = 1 if self._repeats(suite) else self.policy.looks[look].judgments // len(suite.task.orders)
        self.rows.setdefault(file, {})[suite.facts.name] = list(measure(judge, suite, samples, withhold))


def _exhibits(suites: list[Suite], cases: list[Case]) -> Iterable[files.Exhibit]:
    for suite, case in zip(suites, cases, strict=True):
        shown = dict(flips_of(case).shown)
        yield from (exhibit(case.suite, item) for item in suite if item.id in shown)
