"""Why the gate blocked a cluster's run, as the registry has it."""

from flexjudge.records.advice import NextStep
from flexjudge.records.base import Record
from flexjudge.records.decision import REPORT_FILE, Decision
from flexjudge.registry.versions import Registry
from flexjudge.release.recording import next_step_for


class GateBlock(Record):
    decision: Decision
    report: str
    next_step: NextStep | None


def block_of(registry: Registry, number: int) -> GateBlock:
    version = registry.find(f"v{number}")
    decision, evidence = registry.decision(version.decision), registry.evidence_index(version.decision)
    return GateBlock(
        decision=decision,
        report=registry.evidence(version.decision).uri(REPORT_FILE),
        next_step=next_step_for(registry, decision, number, registry.lineage(version), evidence),
    )
