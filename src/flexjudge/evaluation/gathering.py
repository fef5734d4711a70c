"""Gather the evidence that the gate needs about a candidate, for a pipeline, for gating again and for an import."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.evaluation.exam import exam_of
from flexjudge.evaluation.exhibits import exhibit
from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import Suite
from flexjudge.evaluation.tricked import sample_under_tricks
from flexjudge.gate.cases import Case
from flexjudge.gate.decide import draw_until_settled
from flexjudge.gate.flips import flips_of
from flexjudge.gate.reading import case_of
from flexjudge.gate.tricks import costs
from flexjudge.judge.asking import cached_session, protocol_of
from flexjudge.models.backend import Model
from flexjudge.models.session import Session
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.policy import Policy
from flexjudge.params.stages import EvaluateStage
from flexjudge.records import evidence as files
from flexjudge.records.base import digest_of
from flexjudge.records.decision import Champion
from flexjudge.records.evidence import Baseline, Evidence, Exhibit, Standard
from flexjudge.records.files import write_rows, writing_folder
from flexjudge.records.judgments import Judgment
from flexjudge.scoring.sheets import sheets_of
from flexjudge.store.workspace import Workspace


@dataclass(frozen=True)
class Lineup:
    """Whom a candidate is measured beside, and what it is held to."""

    base: Model | None
    champion: Champion | None
    baselines: list[tuple[Baseline, Model]]
    standard: Standard


def gather(
    workspace: Workspace,
    candidate: Model,
    suites: list[Suite],
    lineup: Lineup,
    out: Path,
    params: EvaluateStage,
    policy: Policy,
) -> Evidence:
    """Judge the base, the champion, the anchors and the candidate on one exam, each with its own settings.

    Replies are cached by weights and settings, so a release is asked only about items that are new to it.
    """
    assert candidate.settings and candidate.weights
    hosted = not candidate.runs_here
    base, rivals, standard = lineup.base, lineup.baselines, lineup.standard
    tricked = {
        suite.facts.name: sample for suite in suites if (sample := sample_under_tricks(workspace, suite, policy.tricks))
    }
    with writing_folder(out, files.EVIDENCE_FILE) as folder:
        bench = _Bench(workspace, params.evaluate.batch_size, policy, standard, [rival for rival, _ in rivals], tricked)
        if base:
            # It has no settings of its own. Beside a champion it is seldom compared with, so the fewest judgments do.
            bench.reference(files.BASE_FILE, base, candidate.settings, suites, look=0 if rivals else -1)
        for rival, model in rivals:
            assert model.settings
            own = [suite for suite in suites if rival.was_measured_on(suite.facts.name)]
            with _as_a_reference(rival, model):
                bench.reference(rival.file, model, model.settings, own, look=-1, with_tricks=rival.tricked)
        judge = bench.session(files.CANDIDATE_FILE, replace(candidate, name="candidate"), candidate.settings)
        cases = [bench.settle(judge, suite) for suite in suites]
        for session in bench.sessions.values():
            session.tally.require_a_reply()
        for name, by_suite in bench.rows.items():
            write_rows(folder / name, (row for rows in by_suite.values() for row in rows))
        write_rows(folder / files.EXAM_FILE, exam_of(suites))
        write_rows(folder / files.EXHIBITS_FILE, _exhibits(suites, tricked, cases))
        evidence = Evidence(
            weights=candidate.weights,
            hosted=hosted,
            modalities=sorted(candidate.modalities or ()),
            base_weights=base and base.weights,
            base_modalities=sorted(base.modalities or ()) if base else [],
            champion=lineup.champion,
            rivals=bench.rivals,
            standard=standard,
            suites=[case.facts for case in cases],
            policy=policy.model_dump(mode="json"),
            params=params.model_dump(mode="json", include={"evaluate", "gate"}),
            usage={file: session.usage for file, session in bench.sessions.items() if session.usage},
            protocol=digest_of([protocol_of(candidate.settings), [(suite.facts, suite.task) for suite in suites]]),
            environment=workspace.environment(),
        )
        evidence.save(folder / files.EVIDENCE_FILE)
    total = sum(len(rows) for by_suite in bench.rows.values() for rows in by_suite.values())
    calls = sum(session.made for session in bench.sessions.values())
    progress.note(f"{total:,} judgments, from {calls:,} new model calls")
    return evidence


@contextmanager
def _as_a_reference(rival: Baseline, model: Model) -> Iterator[None]:
    """Say how to get on without a hosted champion that can no longer answer."""
    try:
        yield
    except FlexjudgeError as error:
        if model.runs_here:
            raise
        way_out = (
            f"The {rival.name} has stored replies for the exam that it was imported on. If its endpoint is gone or has "
            "changed, gate its successor on that exam, and change the suites after the promotion."
        )
        raise type(error)(f"{error} {way_out}") from None


@dataclass
class _Bench:
    """Draws judgments, and keeps them."""

    workspace: Workspace
    batch_size: int
    policy: Policy
    standard: Standard
    rivals: list[Baseline]
    tricked: dict[str, Suite]
    """The tricked items of each suite that has any."""
    rows: dict[str, dict[str, list[Judgment]]] = field(default_factory=dict)
    """By file, then by suite."""
    sessions: dict[str, Session] = field(default_factory=dict)

    def session(self, file: str, model: Model, settings: JudgeSettings) -> Session:
        self.sessions[file] = cached_session(self.workspace, model, settings, model.weights, self.batch_size)
        return self.sessions[file]

    def reference(
        self,
        file: str,
        model: Model,
        settings: JudgeSettings,
        suites: list[Suite],
        look: int,
        with_tricks: bool = False,
    ) -> None:
        judge = self.session(file, model, settings)
        for suite in suites:
            self._draw(file, judge, suite, look)
            if with_tricks:
                self._draw_tricks(file, judge, suite)
        judge.unload()

    def settle(self, judge: Session, suite: Suite) -> Case:
        """Draw the candidate's judgments on a suite, look by look."""
        name, task = suite.facts.name, f"{suite.task.name} {suite.task.scale[0]:g}-{suite.task.scale[1]:g}"
        tricked = self.tricked[name].size if name in self.tricked else 0

        def draw(look: int) -> Case:
            self._draw(files.CANDIDATE_FILE, judge, suite, look)
            self._draw_tricks(files.CANDIDATE_FILE, judge, suite)
            if suite.facts.needs_media:
                self._draw(files.WITHHELD_FILE, judge, suite, look, withhold=True)
            sheets = {
                file: sheet for file, rows in self.rows.items() for sheet in sheets_of(rows.get(name, ())).values()
            }
            facts = suite.facts.model_copy(update={"look": look, "task": task, "tricked": tricked})
            return case_of(
                facts, self.policy, self.rivals, self.standard, sheets, has_base=files.BASE_FILE in self.rows
            )

        # All of an endpoint's replies are drawn now. As the champion it may no longer be the same model.
        if is_deterministic(judge, suite) or not judge.model.runs_here:
            return draw(-1)
        case, _ = draw_until_settled(draw, self.policy)
        return case

    def _draw(self, file: str, judge: Session, suite: Suite, look: int, withhold: bool = False) -> None:
        judge.require(suite.facts.modalities, suite.facts.name)
        samples = 1 if is_deterministic(judge, suite) else self.policy.looks[look].judgments // len(suite.task.orders)
        self.rows.setdefault(file, {})[suite.facts.name] = list(measure(judge, suite, samples, withhold))

    def _draw_tricks(self, file: str, judge: Session, suite: Suite) -> None:
        """Once in each order, whatever the look."""
        name, file = suite.facts.name, files.under_tricks(file)
        if name in self.tricked and name not in self.rows.get(file, {}):
            self.rows.setdefault(file, {})[name] = list(measure(judge, self.tricked[name]))


def is_deterministic(judge: Session, suite: Suite) -> bool:
    """Whether a further judgment would only repeat the first."""
    return suite.facts.probe or judge.settings.judge.decoding.temperature == 0


def _exhibits(suites: list[Suite], tricked: dict[str, Suite], cases: list[Case]) -> Iterator[Exhibit]:
    for suite, case in zip(suites, cases, strict=True):
        shown = dict(flips_of(case).shown)
        yield from (exhibit(case.suite, item) for item in suite if item.id in shown)
    fooled = {(found.suite, found.example) for found in costs(cases) if found.judge == "candidate"}
    for name, sample in tricked.items():
        yield from (exhibit(name, item) for item in sample if (name, item.id) in fooled)
