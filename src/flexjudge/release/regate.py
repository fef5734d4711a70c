"""Gate a registered version again, against today's champion."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from flexjudge.curation.overlap import first_trained_on
from flexjudge.errors import InputError, RefusedError
from flexjudge.evaluation.suites import load_suites
from flexjudge.params.load import load_policy, overridden
from flexjudge.params.profile import Params
from flexjudge.records.base import quoted
from flexjudge.records.lineage import ROWS_FILE, Lineage, TrainingRow
from flexjudge.records.releases import Version
from flexjudge.registry.models import registered
from flexjudge.registry.registration import record_decision
from flexjudge.registry.versions import Registry
from flexjudge.stages.evaluate import evaluate
from flexjudge.stages.gate import gate
from flexjudge.stages.register import Registration, decision_files, registration_of


def regate(model: str, out: Path | None, params: Params, overrides: Sequence[str], named_profile: bool) -> Registration:
    """Unless a profile was named, the version's own suites and policy apply. The default profile's may be far laxer."""
    registry = Registry(params.registry.name)
    version = registry.find(model)
    lineage = registry.lineage(version)
    recorded = lineage.params | params.model_dump(mode="json", include={"evaluate", "gate"} if named_profile else set())
    chosen = overridden(recorded, overrides, f"the params of v{version.number}")
    candidate = registered(registry, version.released)
    if chosen.settings != candidate.settings:
        raise InputError(
            f"v{version.number} is served with the prompt and judge settings stored in it, so it is gated with them."
        )
    _check_suites(registry, version, lineage, chosen)
    with tempfile.TemporaryDirectory() as scratch:
        evidence, decision = Path(scratch, "evidence"), out or Path(scratch, "decision")
        evaluate(candidate, evidence, chosen, load_policy(chosen.gate.policy))
        gate(evidence, decision)
        version = record_decision(registry, version, decision_files(evidence, decision, lineage))
    return registration_of(registry, version, new=False)


def _check_suites(registry: Registry, version: Version, lineage: Lineage, params: Params) -> None:
    """Suites may be added or grown, but none may be dropped, or hold what the version was trained on."""
    name, before = f"v{version.number}", lineage.params["evaluate"]
    if dropped := {*before["suites"], *before["probes"]} - params.evaluate.sources.keys():
        raise RefusedError(
            f"{name} was first gated on {min(dropped)}, which cannot be left out. Promote with --override."
        )
    rows = [TrainingRow.model_validate_json(line) for line in registry.training(version).read(ROWS_FILE).splitlines()]
    for suite in load_suites(params.evaluate):
        if item := first_trained_on(suite, rows):
            raise RefusedError(f"{name} was trained on the item {quoted(item.id)} of {suite.facts.name}.")
