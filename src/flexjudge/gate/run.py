"""The gate from files to a report. Both ways in make cases, and from there on share all their code."""

from collections.abc import Sequence
from pathlib import Path

from flexjudge.gate.advice import advice_on
from flexjudge.gate.cases import Case
from flexjudge.gate.decide import decide
from flexjudge.gate.reading import cases_of_evidence, cases_of_files, file_of, policy_of
from flexjudge.gate.report import Report
from flexjudge.params.policy import Policy
from flexjudge.records.columns import AS_NAMED, Columns
from flexjudge.records.decision import Decision
from flexjudge.records.evidence import CANDIDATE_FILE, EVIDENCE_FILE, EXHIBITS_FILE, Evidence, Exhibit
from flexjudge.records.files import read_rows


def gate_evidence(folder: Path) -> Report:
    """Decide under the policy by which the evidence was drawn."""
    evidence = Evidence.load(folder / EVIDENCE_FILE)
    cases = cases_of_evidence(folder, evidence)
    sources = {
        case.reference.name: folder / file_of(case.reference)
        for case in cases
        if case.references and not case.sample_of
    }
    exhibits = list(read_rows(folder / EXHIBITS_FILE, Exhibit))
    decision = _advised(
        decide(cases, policy_of(evidence), evidence), cases, folder / CANDIDATE_FILE, not evidence.hosted
    )
    return Report(decision, cases, {"candidate": folder / CANDIDATE_FILE, **sources}, exhibits)


def gate_files(
    candidate: Path, reference: Path, policy: Policy, pools: bool = False, columns: Columns = AS_NAMED
) -> Report:
    """Decide on two judgments files from any harness. With `pools`, pairs may have no label."""
    cases = cases_of_files(candidate, reference, policy, pools, columns)
    decision = _advised(decide(cases, policy), cases, candidate, runs_here=False, columns=columns)
    return Report(decision, cases, {"candidate": candidate, "reference": reference}, columns=columns)


def _advised(
    decision: Decision, cases: Sequence[Case], judgments: Path, runs_here: bool, columns: Columns = AS_NAMED
) -> Decision:
    return decision.model_copy(update={"advice": advice_on(decision, cases, judgments, runs_here, columns)})
