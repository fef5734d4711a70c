"""Gather the evidence that the gate needs about a candidate, for a pipeline, for gating again and for an import."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.evaluation.agenda import Exam, Examinee, Lineup, Sitting, examinees
from flexjudge.evaluation.exam import exam_of
from flexjudge.evaluation.exhibits import exhibit
from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import Suite, spread_over_clusters
from flexjudge.gate.cases import Case
from flexjudge.gate.decide import draw_until_settled
from flexjudge.gate.flips import flips_of
from flexjudge.gate.mistakes import mistakes_of
from flexjudge.gate.reading import case_of
from flexjudge.gate.references import writes_verdicts
from flexjudge.gate.tricks import costs
from flexjudge.judge.asking import cached_session, protocol_of
from flexjudge.judge.sending import check_as_sent
from flexjudge.models.backend import Model
from flexjudge.models.session import Session
from flexjudge.models.tally import FailureStreakError
from flexjudge.params.stages import EvaluateStage
from flexjudge.records import evidence as files
from flexjudge.records.base import digest_of
from flexjudge.records.evidence import Evidence, Exhibit
from flexjudge.records.files import write_rows, writing_folder
from flexjudge.records.judgments import Judgment
from flexjudge.scoring.sheets import sheets_of
from flexjudge.store.workspace import Workspace

# A base that gives a verdict half of the time, as a reference must, gives none on this many once in 65,000.
_TRIED_ON_THE_BASE = 16


def gather(
    workspace: Workspace, candidate: Model, exam: Exam, lineup: Lineup, out: Path, params: EvaluateStage
) -> Evidence:
    """Judge the base, the champion, the anchors and the candidate on one exam, each with its own settings.

    Replies are cached by weights and settings, so a release is asked only about items that are new to it.
    """
    assert candidate.settings and candidate.weights
    for suite in exam.suites:
        # A pool holds whatever callers sent, and one odd pair of theirs must not stop a release.
        if not suite.facts.pool:
            check_as_sent(suite.facts.name, suite, candidate.settings)
    base, bench = lineup.base, _Bench(workspace, params.evaluate.batch_size, exam, lineup)
    *references, ours = examinees(replace(candidate, name="candidate"), lineup, exam)
    with writing_folder(out, files.EVIDENCE_FILE) as folder:
        for reference in references:
            with _as_a_reference(reference):
                bench.draw(reference, filter(bench.is_needed, reference.sittings(exam)))
            bench.session(reference).unload()
        settled = [(suite, case) for suite in exam.parts if (case := bench.settle_if_able(ours, suite))]
        cases = [case for _, case in settled]
        for session in bench.sessions.values():
            session.tally.require_a_reply()
        for name, by_suite in bench.rows.items():
            write_rows(folder / name, (row for rows in by_suite.values() for row in rows))
        write_rows(folder / files.EXAM_FILE, exam_of(exam.suites))
        write_rows(folder / files.EXHIBITS_FILE, _exhibits(exam, settled))
        sessions, cascade = bench.with_fallbacks(), candidate.settings.cascade
        evidence = Evidence(
            weights=candidate.weights,
            hosted=not candidate.runs_here,
            modalities=sorted(candidate.modalities or ()),
            base_weights=base and base.weights,
            base_modalities=sorted(base.modalities or ()) if base else [],
            champion=lineup.champion,
            rivals=[baseline for baseline, _ in lineup.baselines],
            standard=lineup.standard,
            suites=[case.facts for case in cases if not (case.sample_of or case.is_pool)],
            samples=[case.facts for case in cases if case.sample_of],
            pools=[case.facts for case in cases if case.is_pool],
            policy=exam.policy.model_dump(mode="json"),
            params=params.model_dump(mode="json", include={"evaluate", "gate"}),
            usage={file: session.usage for file, session in sessions.items() if session.usage},
            fallback_tokens=cascade.fallback_tokens if cascade else None,
            protocol=digest_of([protocol_of(candidate.settings), [(suite.facts, suite.task) for suite in exam.suites]]),
            environment=workspace.environment(),
        )
        evidence.save(folder / files.EVIDENCE_FILE)
    total = sum(len(rows) for by_suite in bench.rows.values() for rows in by_suite.values())
    calls = sum(session.made for session in sessions.values())
    progress.note(f"{total:,} judgments, from {calls:,} new model calls")
    return evidence


@contextmanager
def _as_a_reference(examinee: Examinee) -> Iterator[None]:
    """Say how to get on without a hosted champion that can no longer answer."""
    try:
        yield
    except FlexjudgeError as error:
        if examinee.model.runs_here or not examinee.baseline:
            raise
        way_out = (
            f"The {examinee.baseline.name} has stored replies for the exam that it was imported on. If its endpoint is "
            "gone or has changed, gate its successor on that exam, and change the suites after the promotion."
        )
        raise type(error)(f"{error} {way_out}") from None


@dataclass
class _Bench:
    """Draws judgments, and keeps them."""

    workspace: Workspace
    batch_size: int
    exam: Exam
    lineup: Lineup
    rows: dict[str, dict[str, list[Judgment]]] = field(default_factory=dict)
    """By file, then by suite."""
    sessions: dict[str, Session] = field(default_factory=dict)
    _servings: dict[tuple[str, str], int] = field(default_factory=dict)
    """How many have been drawn, by file and suite."""

    def session(self, examinee: Examinee) -> Session:
        if examinee.file not in self.sessions:
            model, settings = examinee.model, examinee.settings
            self.sessions[examinee.file] = cached_session(
                self.workspace, model, settings, model.weights, self.batch_size
            )
        return self.sessions[examinee.file]

    def with_fallbacks(self) -> dict[str, Session]:
        own = self.sessions
        return own | {f"{file}, fallback": session.fallback for file, session in own.items() if session.fallback}

    def is_needed(self, sitting: Sitting) -> bool:
        """A base that writes verdicts is a reference as it is."""
        if sitting.file != files.YES_OR_NO_FILE:
            return True
        written = sheets_of(self.rows[files.BASE_FILE][sitting.suite.facts.name])
        return not any(map(writes_verdicts, written.values()))

    def draw(self, examinee: Examinee, sittings: Iterable[Sitting]) -> None:
        judge = self.session(examinee)
        for sitting in sittings:
            facts = sitting.suite.facts
            if self._servings.get((sitting.file, facts.name)) == sitting.servings:
                continue
            judge.require(facts.modalities, facts.name)
            only = _sample_with_no_verdict(judge, sitting.suite) if examinee.role == "base" else None
            judgments = measure(judge, sitting.suite, sitting.servings, sitting.withheld, only)
            self.rows.setdefault(sitting.file, {})[facts.name] = list(judgments)
            self._servings[sitting.file, facts.name] = sitting.servings

    def settle_if_able(self, candidate: Examinee, suite: Suite) -> Case | None:
        """An endpoint may be built for one task, and break on a sample of another. It must do what a release does."""
        try:
            return self.settle(candidate, suite)
        except FailureStreakError:
            is_held = any(baseline.was_measured_on(suite.facts.name) for baseline, _ in self.lineup.baselines)
            if is_held or not suite.facts.sample_of:
                raise
            progress.note(f"the endpoint breaks on {suite.facts.name}, so that task is not gated")
            return None

    def settle(self, candidate: Examinee, suite: Suite) -> Case:
        """Draw the candidate's judgments on a suite, look by look."""

        def at(look: int) -> Case:
            self.draw(candidate, candidate.sittings_on(suite, self.exam, look))
            return self._case(suite, look)

        # All of an endpoint's replies are drawn now. As the champion it may no longer be the same model.
        if candidate.is_drawn_once(suite) or not candidate.model.runs_here:
            return at(-1)
        case, _ = draw_until_settled(at, self.exam.policy)
        return case

    def _case(self, suite: Suite, look: int) -> Case:
        name, task = suite.facts.name, suite.task.title
        tricked = self.exam.tricked[name].size if name in self.exam.tricked else 0
        drawn = {"look": look, "tricked": tricked, "by_yes_or_no": name in self.rows.get(files.YES_OR_NO_FILE, ())}
        facts = suite.facts.model_copy(update={"task": task, **drawn})
        sheets = {file: sheet for file, rows in self.rows.items() for sheet in sheets_of(rows.get(name, ())).values()}
        baselines = [baseline for baseline, _ in self.lineup.baselines]
        has_base = self.lineup.base is not None
        return case_of(facts, self.exam.policy, baselines, self.lineup.standard, sheets, has_base)


def _sample_with_no_verdict(base: Session, suite: Suite) -> frozenset[str] | None:
    """Most bases cannot write a verdict, and would use up all their tokens on each item to show it again."""
    if suite.facts.probe or suite.size <= _TRIED_ON_THE_BASE:
        return None
    sample = frozenset(spread_over_clusters(suite)[:_TRIED_ON_THE_BASE])
    tried = replace(suite, source=[item for item in suite if item.id in sample])
    return None if any(row.verdict is not None for row in measure(base, tried)) else sample


def _exhibits(exam: Exam, settled: list[tuple[Suite, Case]]) -> Iterator[Exhibit]:
    for suite, case in settled:
        shown = {*dict(flips_of(case).shown), *mistakes_of(case)}
        yield from (exhibit(case.suite, item) for item in suite if item.id in shown)
    cases = [case for _, case in settled]
    fooled = {(found.suite, found.example) for found in costs(cases) if found.judge == "candidate"}
    for name, sample in exam.tricked.items():
        yield from (exhibit(name, item) for item in sample if (name, item.id) in fooled)
