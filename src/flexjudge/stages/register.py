"""Register: a checkpoint with its lineage and decision becomes a version, whether it passed or was blocked."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flexjudge import progress
from flexjudge.errors import RefusedError
from flexjudge.gate.recheck import follows_from
from flexjudge.params.stages import ReleaseStage
from flexjudge.records.decision import DECISION_FILE, Decision
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.files import file_digest
from flexjudge.records.layout import dropped_of, fingerprints_of, summary_of
from flexjudge.records.lineage import (
    DROPPED_FILE,
    FINGERPRINTS_FILE,
    LINEAGE_FILE,
    ROWS_FILE,
    CurateSummary,
    DistillSummary,
    Lineage,
    TrainSummary,
)
from flexjudge.registry.versions import Registry
from flexjudge.release.recalibrating import as_evaluated
from flexjudge.release.recording import Registration, record_judge
from flexjudge.store.bundles import MANIFEST_FILE, Manifest
from flexjudge.store.workspace import Workspace


@dataclass(frozen=True)
class Outputs:
    """What the earlier stages wrote."""

    traces: Path
    rows: Path
    checkpoint: Path
    evidence: Path
    decision: Path


def register(workspace: Workspace, made: Outputs, params: ReleaseStage, data_commit: str | None = None) -> Registration:
    lineage = _lineage(workspace, made, params, data_commit)
    if not follows_from(Decision.load(made.decision / DECISION_FILE), made.evidence):
        raise RefusedError(f"{made.decision / DECISION_FILE} does not follow from {made.evidence}. Run the gate again.")
    with tempfile.TemporaryDirectory() as scratch:
        training = Path(scratch)
        shutil.copyfile(made.rows, training / ROWS_FILE)
        shutil.copyfile(dropped_of(made.rows), training / DROPPED_FILE)
        if fingerprints_of(made.rows).exists():
            shutil.copyfile(fingerprints_of(made.rows), training / FINGERPRINTS_FILE)
        if calibrated := as_evaluated(made.checkpoint, training, made.evidence):
            if Manifest.load(made.checkpoint / MANIFEST_FILE).digest != lineage.weights:
                raise RefusedError(f"The training summary is about other weights than those in {made.checkpoint}.")
            lineage = lineage.model_copy(update={"calibrated": Manifest.load(calibrated / MANIFEST_FILE).digest})
        lineage.save(training / LINEAGE_FILE)
        checkpoint = calibrated or made.checkpoint
        result = record_judge(Registry(workspace, params.registry.name), checkpoint, training, made.evidence)
    progress.note(f"{result.name} v{result.version}" + ("" if result.new else ", which already had these weights"))
    return result


def _lineage(workspace: Workspace, made: Outputs, params: ReleaseStage, data_commit: str | None) -> Lineage:
    distilled = DistillSummary.load(summary_of(made.traces)) if summary_of(made.traces).exists() else None
    curated, trained = CurateSummary.load(summary_of(made.rows)), TrainSummary.load(summary_of(made.checkpoint))
    evidence = Evidence.load(made.evidence / EVIDENCE_FILE)
    if distilled and distilled.traces.sha256 != curated.traces.sha256:
        raise RefusedError(
            f"{made.rows} was not selected from the traces that distill wrote to {made.traces}. Run both again."
        )
    if not file_digest(made.rows) == curated.rows.sha256 == trained.rows.sha256:
        raise RefusedError(
            f"{made.checkpoint} was not trained on the rows that curate wrote to {made.rows}. Run both again."
        )
    # Evidence of format 1 does not hold its items, so only the names of its suites can be checked.
    unchecked = {facts.name for facts in evidence.suites} - set(curated.checked_against)
    if unchecked and evidence.schema_version == 1:
        raise RefusedError(
            f"{made.rows} was not checked for overlap with {min(unchecked)}. Run `flexjudge curate` again."
        )
    # Where two stages read a section, the later one's is shown. Each summary keeps its own.
    sections: dict[str, Any] = {}
    for stage in (distilled, curated, trained, evidence):
        sections |= stage.params if stage else {}
    return Lineage(
        params=sections | params.model_dump(mode="json"),
        distill=distilled,
        curate=curated,
        train=trained,
        kfp_run=workspace.kfp_run,
        data_commit=data_commit,
        environment=workspace.environment(),
    )
