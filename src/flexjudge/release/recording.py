"""Put a judge and its decision on record, whether it passed or was blocked."""

import tempfile
from pathlib import Path

from flexjudge.errors import RefusedError
from flexjudge.evaluation.exam import refuse_overlap
from flexjudge.gate.reading import stored_exam
from flexjudge.gate.report import Report, write_report
from flexjudge.gate.run import gate_evidence
from flexjudge.records.advice import NextStep
from flexjudge.records.base import Stored, quoted
from flexjudge.records.decision import DECISION_FILE, REPORT_FILE, SUMMARY_FILE, Decision
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.lineage import LINEAGE_FILE, ROWS_FILE, Lineage
from flexjudge.records.releases import Version
from flexjudge.registry import registration
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.registration import Gated
from flexjudge.registry.versions import Registry
from flexjudge.release.eligibility import lower_bars, objection, shortfalls_by_bar
from flexjudge.release.followers.mlflow.mirror import following, require_shared_store
from flexjudge.release.next_step import next_step
from flexjudge.release.scrubbing import unerased_ids
from flexjudge.store.bundles import files_in


class Registration(Stored):
    name: str
    version: int
    new: bool
    champion: bool
    report: str
    decision: Decision
    objection: str | None = None
    """Why a version that passed, or only waits for labels, still cannot be promoted as it is."""
    awaits: str | None = None
    """Whose approval it needs, where a run was to promote it."""
    next_step: NextStep | None = None
    """What to try, where it was blocked."""


def record_judge(registry: Registry, checkpoint: Path, training: Path, evidence: Path) -> Registration:
    """`training` is a folder with the lineage and what it describes."""
    require_shared_store(registry.workspace)
    with following(registry) as highest, tempfile.TemporaryDirectory() as scratch:
        known = registry.ledger().number_of(Lineage.load(training / LINEAGE_FILE).weights)
        # Weights that are a version already keep their lineage, so the evidence must fit that one.
        own = registry.training(registry.find(f"v{known}")).folder() if known else training
        _refuse_erased(registry, evidence, own)
        report = _report(evidence, own, f"v{known}" if known else "The candidate")

        def gated_as(number: int, tensors: str) -> Gated:
            return _gated(registry, number, tensors, report, own, evidence, Path(scratch))

        version, new = registration.register(registry, checkpoint, files_in(training), gated_as, after=highest)
    return _registration(registry, version, new)


def record_decision(registry: Registry, version: Version, evidence: Path, out: Path) -> Registration:
    """A further decision on a version. Its report is also left in `out`."""
    training = registry.training(version).folder()
    _refuse_erased(registry, evidence, training)
    report = _report(evidence, training, f"v{version.number}")
    with following(registry):
        tensors = registry.identified().versions[version.number].tensors
        gated = _gated(registry, version.number, tensors, report, training, evidence, out)
        version = registration.record_decision(registry, version, gated)
    return _registration(registry, version, new=False)


def refuse_erased_rows(erasures: ErasureLog, training: Path) -> None:
    if trained := erasures.prompts and erasures.prompts & unerased_ids(training / ROWS_FILE):
        raise RefusedError(
            f"The training data holds the erased item {quoted(min(trained))}. Make the data anew, and train again."
        )


def _refuse_erased(registry: Registry, evidence: Path, training: Path) -> None:
    """What was made before an erasure would bring the item back. The log is read anew, since a run takes hours."""
    erasures = ErasureLog.read(registry.workspace)
    if not erasures.footprints:
        return
    for item in stored_exam(evidence):
        if erasures.has_erased(item.suite, item.item, item.fingerprint):
            raise RefusedError(f"The evidence holds the erased item {quoted(item.item)}. Evaluate and gate again.")
    refuse_erased_rows(erasures, training)


def _report(folder: Path, training: Path, name: str) -> Report:
    """The gate's decision on the evidence, once that is shown to belong to the lineage."""
    evidence, lineage = Evidence.load(folder / EVIDENCE_FILE), Lineage.load(training / LINEAGE_FILE)
    if evidence.weights != lineage.weights:
        raise RefusedError(f"The evidence in {folder} is about other weights than the training summary.")
    if lineage.train and not lineage.imported and evidence.base_weights != lineage.train.base.weights:
        base = lineage.train.base.name
        raise RefusedError(f"The evidence was drawn against another base than {base} as it was trained.")
    refuse_overlap(stored_exam(folder), training, name)
    return gate_evidence(folder)


def _gated(
    registry: Registry, number: int, tensors: str | None, report: Report, training: Path, evidence: Path, out: Path
) -> Gated:
    lineage, index = Lineage.load(training / LINEAGE_FILE), Evidence.load(evidence / EVIDENCE_FILE)
    step = next_step_for(registry, report.decision, number, lineage, index)
    write_report(out, report, f"{registry.name} v{number}", step)
    files = files_in(evidence) | {name: out / name for name in (DECISION_FILE, REPORT_FILE, SUMMARY_FILE)}
    decision = report.decision
    if not (decision.decision == "pass" or decision.waits) or registry.log().version == number:
        return Gated(files)
    assert decision.weights
    return Gated(
        files, below_the_bar=bool(shortfalls_by_bar(registry, registry.log(), decision.weights, tensors, evidence))
    )


def _registration(registry: Registry, version: Version, new: bool) -> Registration:
    log, decision = registry.log(), registry.decision(version.decision)
    is_champion, obstacle = log.version == version.number, None
    if decision.waits:
        # Before anyone spends time on its labels.
        obstacle = lower_bars(registry, log, version)
    elif decision.decision == "pass" and not is_champion:
        obstacle = objection(registry, log, version)
    return Registration(
        name=registry.name,
        version=version.number,
        new=new,
        champion=is_champion,
        report=registry.evidence(version.decision).uri(REPORT_FILE),
        decision=decision,
        objection=obstacle,
        next_step=next_step_for(
            registry, decision, version.number, registry.lineage(version), registry.evidence_index(version.decision)
        ),
    )


def next_step_for(
    registry: Registry, decision: Decision, number: int, lineage: Lineage, evidence: Evidence
) -> NextStep | None:
    if not decision.advice:
        return None
    champion = registry.lineage(registry.find(f"v{decision.champion.version}")) if decision.champion else None
    return next_step(decision, number, lineage, evidence, champion)
