"""Register: a checkpoint with its lineage and decision becomes a version, whether it passed or was blocked."""

import shutil
import tempfile
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import RefusedError
from flexjudge.params.profile import Params
from flexjudge.records import decision as reports
from flexjudge.records.base import Stored
from flexjudge.records.decision import Decision
from flexjudge.records.environment import environment, kfp_run
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.files import file_digest
from flexjudge.records.layout import dropped_of, summary_of
from flexjudge.records.lineage import (
    DROPPED_FILE,
    LINEAGE_FILE,
    ROWS_FILE,
    CurateSummary,
    DistillSummary,
    Lineage,
    TrainSummary,
)
from flexjudge.records.releases import Version
from flexjudge.registry import registration
from flexjudge.registry.versions import Registry
from flexjudge.stages.gate import follows_from
from flexjudge.store.bundles import files_in


class Registration(Stored):
    name: str
    version: int
    new: bool
    champion: bool
    report: str
    decision: Decision


def register(
    traces: Path,
    rows: Path,
    checkpoint: Path,
    evidence: Path,
    decision: Path,
    params: Params,
    data_commit: str | None = None,
) -> Registration:
    curated = CurateSummary.load(summary_of(rows))
    lineage = Lineage(
        params=params.model_dump(mode="json"),
        distill=DistillSummary.load(summary_of(traces)) if summary_of(traces).exists() else None,
        curate=curated,
        train=TrainSummary.load(summary_of(checkpoint)),
        kfp_run=kfp_run(),
        data_commit=data_commit,
        environment=environment(),
    )
    if lineage.distill and lineage.distill.traces.sha256 != curated.traces.sha256:
        raise RefusedError(f"{rows} was not selected from the traces that distill wrote to {traces}.")
    if not file_digest(rows) == curated.rows.sha256 == lineage.train.rows.sha256:
        raise RefusedError(f"{checkpoint} was not trained on the rows that curate wrote to {rows}.")
    files = decision_files(evidence, decision, lineage)
    if unchecked := {facts.name for facts in Evidence.load(files[EVIDENCE_FILE]).suites} - {*curated.checked_against}:
        raise RefusedError(f"{rows} was not checked for overlap with {min(unchecked)}. Run `flexjudge curate` again.")
    registry = Registry(params.registry.name)
    with tempfile.TemporaryDirectory() as scratch:
        lineage.save(Path(scratch, LINEAGE_FILE))
        shutil.copyfile(rows, Path(scratch, ROWS_FILE))
        shutil.copyfile(dropped_of(rows), Path(scratch, DROPPED_FILE))
        version, new = registration.register(registry, checkpoint, files_in(Path(scratch)), files)
    progress.note(f"{registry.name} v{version.number}" + ("" if new else ", which already had these weights"))
    return registration_of(registry, version, new)


def decision_files(evidence: Path, decision: Path, lineage: Lineage) -> dict[str, Path]:
    """Everything that is stored with a decision, once it is shown to belong together."""
    if Evidence.load(evidence / EVIDENCE_FILE).base_weights != lineage.train.base.weights:
        raise RefusedError(
            f"The evidence was drawn against another base than {lineage.train.base.name} as it was trained."
        )
    if not follows_from(Decision.load(decision / reports.DECISION_FILE), evidence):
        raise RefusedError(f"{decision / reports.DECISION_FILE} does not follow from {evidence}. Run the gate again.")
    names = reports.DECISION_FILE, reports.REPORT_FILE, reports.SUMMARY_FILE
    return files_in(evidence) | {name: decision / name for name in names}


def registration_of(registry: Registry, version: Version, new: bool) -> Registration:
    champion = registry.log().champion
    return Registration(
        name=registry.name,
        version=version.number,
        new=new,
        champion=champion is not None and champion.version == version.number,
        report=registry.evidence(version).uri(reports.REPORT_FILE),
        decision=registry.decision(version),
    )
