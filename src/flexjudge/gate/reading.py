"""Make cases from two bare files, or from a pipeline's evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from flexjudge.errors import InputError
from flexjudge.gate.cases import Case, Reference
from flexjudge.params.policy import Policy
from flexjudge.records import evidence as files
from flexjudge.records.base import quoted, validated
from flexjudge.records.columns import AS_NAMED, LABEL_ADVICE, Columns
from flexjudge.records.evidence import Baseline, Evidence, ExamItem, Standard, SuiteFacts
from flexjudge.records.files import file_digest, read_rows
from flexjudge.records.items import SKIPPED, UNLABELLED
from flexjudge.records.judgments import Judgment, PoolJudgment
from flexjudge.records.slices import SliceNames
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import EMPTY, Mask, Sheet, sheets_of

BY_YES_OR_NO = "base by yes or no"


def cases_of_files(
    candidate: Path, reference: Path, policy: Policy, pools: bool = False, columns: Columns = AS_NAMED
) -> list[Case]:
    slices, kind = SliceNames(), PoolJudgment if pools else Judgment
    rows = (read_judgments(path, columns=columns, kind=kind) for path in (candidate, reference))
    ours, theirs = (sheets_of(slices.joined(each)) for each in rows)
    if candidate.samefile(reference):
        raise InputError(f"{candidate} is both the candidate and the reference. Name the other judge's file.")
    cases = [
        _bare_case(suite, policy, ours.get(suite, EMPTY), theirs.get(suite, EMPTY)) for suite in sorted(ours | theirs)
    ]
    for case in cases:
        _refuse_numbered_sides(case, candidate)
    return cases


def _bare_case(suite: str, policy: Policy, ours: Sheet, theirs: Sheet) -> Case:
    """Errors are measured on one scale, though only one of the files may name it."""
    if ours.task == theirs.task == "score":
        scale = theirs.scale or ours.scale
        ours, theirs = replace(ours, scale=scale), replace(theirs, scale=scale)
    if ours.task == theirs.task == "pair" and np.array_equal(ours.items, theirs.items):
        ours, theirs = _with_labels_of(theirs, ours), _with_labels_of(ours, theirs)
    is_pool = any(_lacks_label(sheet).any() for sheet in (ours, theirs))
    return Case(suite, policy, ours, (Reference("reference", theirs),), is_pool=is_pool)


def _with_labels_of(other: Sheet, sheet: Sheet) -> Sheet:
    """A pool's labels need to be in only one of the files."""
    if not (lacking := _lacks_label(sheet)).any():
        return sheet
    return replace(sheet, labels=np.where(lacking & (other.labels != UNLABELLED), other.labels, sheet.labels))


def _lacks_label(sheet: Sheet) -> Mask:
    return np.isin(sheet.labels.astype(str), (UNLABELLED, SKIPPED))


def policy_of(evidence: Evidence) -> Policy:
    """The policy by which the evidence was drawn."""
    return validated(Policy, evidence.policy, f"The policy in {files.EVIDENCE_FILE}")


def cases_of_evidence(folder: Path, evidence: Evidence, reparse: bool = True) -> list[Case]:
    """Verdicts are read from the stored replies, so the decision rests on nothing that can drift from them."""
    sheets = {name: stored_sheets(folder / name, reparse) for name in _judgments_files(evidence)}
    sheets |= {name: stored_sheets(folder / name, reparse, PoolJudgment) for name in _pools_files(evidence)}
    policy = policy_of(evidence)
    cases = []
    for facts in (*evidence.suites, *evidence.samples, *evidence.pools):
        by_file = {name: suites[facts.name] for name, suites in sheets.items() if facts.name in suites}
        cases.append(case_of(facts, policy, evidence.rivals, evidence.standard, by_file, has_base=not evidence.hosted))
    return cases


def stored_exam(evidence: Path) -> Iterator[ExamItem]:
    """Evidence of format 1 has none."""
    if (evidence / files.EXAM_FILE).exists():
        yield from read_rows(evidence / files.EXAM_FILE, ExamItem)


def stored_sheets(path: Path, reparse: bool = True, kind: type[Judgment] = Judgment) -> dict[str, Sheet]:
    """One promotion looks at the same evidence several times, so what was read is kept by the file's digest."""
    return _sheets_once(path.absolute(), file_digest(path), reparse, kind)


@lru_cache(maxsize=32)
def _sheets_once(path: Path, _digest: str, reparse: bool, kind: type[Judgment]) -> dict[str, Sheet]:
    return sheets_of(read_judgments(path, reparse, kind=kind))


def case_of(
    facts: SuiteFacts,
    policy: Policy,
    baselines: list[Baseline],
    standard: Standard,
    sheets: Mapping[str, Sheet],
    has_base: bool,
) -> Case:
    """Probes are held against the base. So is a suite, where there is no champion that takes its media."""
    # The two orders of a cascade's serving come from one of its judges, so they belong together.
    sheets = {file: replace(sheet, independent=sheet.handed_over is None) for file, sheet in sheets.items()}
    if facts.pool:
        return _pool_case(facts, policy, baselines, standard, sheets)
    is_suite = not (facts.probe or facts.sample_of)
    base = Reference("base", sheets.get(files.BASE_FILE, EMPTY)) if has_base and not facts.sample_of else None
    main = base
    if baselines and not facts.probe and baselines[0].was_measured_on(facts.name):
        main = _release(baselines[0], facts, sheets)
    anchors = _anchors(facts, main.version if main else None, baselines, standard, sheets)
    plainly = [Reference(BY_YES_OR_NO, sheets.get(files.YES_OR_NO_FILE, EMPTY))] if facts.by_yes_or_no else []
    return Case(
        suite=facts.name,
        policy=policy,
        candidate=sheets.get(files.CANDIDATE_FILE, EMPTY),
        references=(main, *plainly, *anchors) if main else tuple(anchors),
        facts=facts,
        look=facts.look,
        attempt=standard.attempt,
        withheld=sheets.get(files.WITHHELD_FILE, EMPTY) if facts.needs_media else None,
        tricked=_tricked(files.CANDIDATE_FILE, facts, sheets),
        base=None if main is base else base,
        champion_lacks_media=bool(baselines) and is_suite and main is base,
        old_items=tuple(frozenset(items) for items in standard.old_items.get(facts.name, ())),
        slice_counts=standard.slice_counts.get(facts.name, {}),
    )


def _pool_case(
    facts: SuiteFacts, policy: Policy, baselines: list[Baseline], standard: Standard, sheets: Mapping[str, Sheet]
) -> Case:
    """A pool is held against the champion alone. Each further reference would have disputes of its own to label."""
    references = tuple(
        Reference(
            champion.name,
            sheets.get(files.on_pools(champion.file), EMPTY),
            champion.version,
            trained_on=frozenset(champion.trained_on.get(facts.name, ())),
        )
        for champion in baselines[:1]
        if champion.role == "champion"
    )
    ours = sheets.get(files.on_pools(files.CANDIDATE_FILE), EMPTY)
    return Case(facts.name, policy, ours, references, facts, attempt=standard.attempt, is_pool=True)


def file_of(reference: Reference) -> str:
    """Where a reference's judgments are in the evidence."""
    return files.BASE_FILE if reference.version is None else f"v{reference.version}.jsonl"


def _release(baseline: Baseline, facts: SuiteFacts, sheets: Mapping[str, Sheet]) -> Reference:
    sheet = sheets.get(baseline.file, EMPTY)
    tricked = _tricked(baseline.file, facts, sheets) if baseline.tricked else None
    trained_on = frozenset(baseline.trained_on.get(facts.sample_of or facts.name, ()))
    return Reference(
        baseline.name, sheet, baseline.version, tricked=tricked, trained_on=trained_on, hosted=baseline.hosted
    )


def _tricked(file: str, facts: SuiteFacts, sheets: Mapping[str, Sheet]) -> Sheet | None:
    return sheets.get(files.under_tricks(file), EMPTY) if facts.tricked else None


def _anchors(
    facts: SuiteFacts, champion: int | None, baselines: list[Baseline], standard: Standard, sheets: Mapping[str, Sheet]
) -> Iterator[Reference]:
    places: dict[int, set[str | None]] = {}
    for anchor in standard.anchors:
        if anchor.suite == facts.name and anchor.version != champion:
            places.setdefault(anchor.version, set()).add(anchor.slice)
    measured = {baseline.version: baseline for baseline in baselines}
    for version, held in sorted(places.items()):
        baseline = measured.get(version)
        if baseline is None:
            yield Reference(f"anchor v{version}", EMPTY, version, frozenset(held))
        elif baseline.was_measured_on(facts.name):
            reference = _release(baseline, facts, sheets)
            name = reference.name if baseline.role == "champion" else f"anchor v{version}"
            yield replace(reference, name=name, places=frozenset(held))


def _judgments_files(evidence: Evidence) -> Iterator[str]:
    yield files.CANDIDATE_FILE
    if not evidence.hosted:
        yield files.BASE_FILE
    if any(facts.by_yes_or_no for facts in evidence.suites):
        yield files.YES_OR_NO_FILE
    if any(facts.needs_media for facts in evidence.suites):
        yield files.WITHHELD_FILE
    if tricked := [facts.name for facts in evidence.suites if facts.tricked]:
        yield files.under_tricks(files.CANDIDATE_FILE)
    judged = [facts.name for facts in evidence.suites if not facts.probe]
    pools = {facts.name for facts in evidence.pools}
    for baseline in evidence.rivals:
        if set(baseline.suites or ()) - pools or (baseline.suites is None and judged):
            yield baseline.file
        if baseline.tricked and any(baseline.was_measured_on(suite) for suite in tricked):
            yield files.under_tricks(baseline.file)


def _pools_files(evidence: Evidence) -> Iterator[str]:
    if evidence.pools:
        yield files.on_pools(files.CANDIDATE_FILE)
    for baseline in evidence.rivals:
        if any(baseline.was_measured_on(facts.name) for facts in evidence.pools):
            yield files.on_pools(baseline.file)


def _refuse_numbered_sides(case: Case, path: Path) -> None:
    """A correlation on 1 and 2 can rise while accuracy falls, so such labels are never taken for scores unasked."""
    if case.rules.metric or not (values := case.candidate.numbered_sides):
        return
    raise InputError(
        f"{path}: the labels of {quoted(case.suite)} are only {' and '.join(f'{value:g}' for value in values)}. "
        f"If they name the better response, write a and b, and for a check, pass and fail. {LABEL_ADVICE} "
        "If they are scores, name the suite's `metric` in the policy."
    )
