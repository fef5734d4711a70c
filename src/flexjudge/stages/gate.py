"""Gate: evidence in, a decision and its report out."""

from pathlib import Path

from flexjudge.gate.report import write_report
from flexjudge.gate.run import gate_evidence
from flexjudge.records.decision import Decision


def gate(evidence: Path, out: Path | None) -> Decision:
    report = gate_evidence(evidence)
    if out:
        write_report(out, report)
    return report.decision
