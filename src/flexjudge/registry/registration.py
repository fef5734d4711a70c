"""Make a version, or give an existing one a new decision. Every step is safe to repeat."""

from pathlib import Path

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.decision import DECISION_FILE, Decision
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import Version
from flexjudge.registry.runs import log_decision, log_files, log_lineage
from flexjudge.registry.tracking import unless
from flexjudge.registry.versions import TAG, Registry
from flexjudge.store.bundles import MANIFEST_FILE, Bundle, Manifest, files_in


def check_reachable(registry: Registry) -> None:
    """A server cannot point to a folder on this machine."""
    if registry.tracking.is_server and registry.store.path("checkpoints"):
        raise InputError(
            "MLFLOW_TRACKING_URI names a server, so checkpoints must be shared: set FLEXJUDGE_STORE=s3://..."
        )


def register(
    registry: Registry, checkpoint: Path, training: dict[str, Path], evidence: dict[str, Path] | None
) -> tuple[Version, bool]:
    """Returns the version, and whether it is new: the same weights never make a second. A policy has no evidence."""
    check_reachable(registry)
    manifest, lineage = Manifest.load(checkpoint / MANIFEST_FILE), Lineage.load(training[LINEAGE_FILE])
    decision = Decision.load(evidence[DECISION_FILE]) if evidence else None
    if {lineage.train.weights, decision.weights if decision else manifest.digest} != {manifest.digest}:
        raise RefusedError(f"The decision or the training summary is about other weights than those in {checkpoint}.")
    # MLflow marks a missing or half-uploaded source READY, so the files are verified before it hears of them.
    weights = Bundle.put(registry.store, "checkpoints", files_in(checkpoint), manifest)
    if known := _first_with(registry, weights.digest):
        return record_decision(registry, known, evidence) if evidence else known, False
    run_id, stored = log_lineage(registry, lineage), Bundle.put(registry.store, "lineage", training)
    log_files(registry, run_id, stored, training)
    tags = {"weights": weights.digest, "lineage": stored.digest}
    tags |= _stored_decision(registry, run_id, evidence) if evidence else {"outcome": "not gated"}
    with registry.tracking.client() as client:
        with unless("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(registry.name)
        tags = {TAG + name: value for name, value in tags.items()}
        made = client.create_model_version(
            registry.name, weights.uri(), run_id, tags, description=decision and decision.summary
        )
        first = _first_with(registry, weights.digest) or registry.find(f"v{made.version}")
        if first.number != int(made.version):
            # Another process registered the same weights at the same moment.
            client.delete_model_version(registry.name, made.version)
    return first, first.number == int(made.version)


def record_decision(registry: Registry, version: Version, evidence: dict[str, Path]) -> Version:
    """Earlier decisions stay in the store, where the release log may name them."""
    tags = _stored_decision(registry, version.run_id, evidence)
    with registry.tracking.client() as client:
        for name, value in tags.items():
            client.set_model_version_tag(registry.name, str(version.number), TAG + name, value)
        client.update_model_version(registry.name, str(version.number), Decision.load(evidence[DECISION_FILE]).summary)
    return registry.find(f"v{version.number}")


def _stored_decision(registry: Registry, run_id: str, evidence: dict[str, Path]) -> dict[str, str]:
    decision = Decision.load(evidence[DECISION_FILE])
    bundle = Bundle.put(registry.store, "decisions", evidence)
    log_files(registry, run_id, bundle, evidence)
    log_decision(registry, run_id, decision, [facts.data for facts in Evidence.load(evidence[EVIDENCE_FILE]).suites])
    status = "passed" if decision.decision == "pass" else "blocked"
    return {"decision": bundle.digest, "outcome": decision.decision, "status": status}


def _first_with(registry: Registry, weights: str) -> Version | None:
    return next((version for version in registry.versions() if version.weights == weights), None)
