"""Gate a registered version again, against today's champion."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.params.load import load_policy, overridden
from flexjudge.params.profile import Params
from flexjudge.registry.registration import record_decision
from flexjudge.registry.versions import Registry
from flexjudge.stages.evaluate import evaluate
from flexjudge.stages.gate import gate
from flexjudge.stages.models import registered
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
    with tempfile.TemporaryDirectory() as scratch:
        evidence, decision = Path(scratch, "evidence"), out or Path(scratch, "decision")
        evaluate(candidate, evidence, chosen, load_policy(chosen.gate.policy))
        gate(evidence, decision)
        version = record_decision(registry, version, decision_files(evidence, decision, lineage))
    return registration_of(registry, version, new=False)
