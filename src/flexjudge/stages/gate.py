"""Gate: evidence in, a decision and its report out."""

from pathlib import Path

from flexjudge.gate.cases import cases_of_evidence, cases_of_files, reference_file
from flexjudge.gate.decide import decide
from flexjudge.gate.report import write_report
from flexjudge.params.policy import Policy
from flexjudge.records.base import validated
from flexjudge.records.decision import Decision
from flexjudge.records.evidence import CANDIDATE_FILE, EVIDENCE_FILE, EXHIBITS_FILE, Evidence, Exhibit
from flexjudge.records.files import reading


def gate(folder: Path, out: Path | None) -> Decision:
    """Decide under the policy by which the evidence was drawn."""
    evidence = Evidence.load(folder / EVIDENCE_FILE)
    cases = cases_of_evidence(folder, evidence)
    decision = decide(cases, validated(Policy, evidence.policy, str(folder / EVIDENCE_FILE)), evidence)
    if out:
        sources = {case.against: folder / reference_file(evidence, case.against) for case in cases}
        with reading(folder / EXHIBITS_FILE):
            exhibits = [
                Exhibit.model_validate_json(line) for line in (folder / EXHIBITS_FILE).read_bytes().splitlines()
            ]
        write_report(out, decision, cases, {"candidate": folder / CANDIDATE_FILE, **sources}, exhibits)
    return decision


def gate_files(candidate: Path, reference: Path, out: Path | None, policy: Policy) -> Decision:
    """Decide on two judgments files from any harness."""
    cases = cases_of_files(candidate, reference)
    decision = decide(cases, policy)
    if out:
        write_report(out, decision, cases, {"candidate": candidate, "reference": reference})
    return decision


def follows_from(decision: Decision, folder: Path) -> bool:
    """Whether the stored replies, read and weighed again, give this decision."""

    def essence(made: Decision) -> object:
        checks = [(c.kind, c.suite, c.slice, c.against, c.status) for c in made.checks]
        return made.decision, made.weights, made.champion, made.protocol, checks

    return essence(gate(folder, None)) == essence(decision)
