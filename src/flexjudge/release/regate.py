"""Gate a registered version again, against today's champion."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError
from flexjudge.evaluation.exam import exam_of, refuse_overlap
from flexjudge.evaluation.suites import load_suites
from flexjudge.params.load import load_policy, overridden
from flexjudge.params.profile import Params
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.releases import Decided, Version
from flexjudge.registry.models import candidate_of
from flexjudge.registry.versions import Registry
from flexjudge.release.lineup import examine, lacks_the_rubric
from flexjudge.release.opening import open_registry
from flexjudge.release.recording import Registration, record_decision
from flexjudge.store.workspace import Workspace


def regate(
    workspace: Workspace, model: str, out: Path | None, params: Params, overrides: Sequence[str], named_profile: bool
) -> Registration:
    """Unless a profile was named, the version's own suites and policy apply. The default profile's may be far laxer."""
    registry = open_registry(workspace, params.registry.name)
    version = registry.find(model)
    candidate = candidate_of(registry, version)
    chosen = regating_params(registry, version, params, overrides, named_profile)
    suites = load_suites(workspace, chosen.evaluate)
    refuse_overlap(exam_of(suites), registry.training(version).folder(), f"v{version.number}")
    if lacks_the_rubric(candidate, suites):
        progress.note(
            f"Every suite has one rubric, which v{version.number} uses only where its callers send it. "
            f"`flexjudge import v{version.number}` makes a version that has it as its default."
        )
    with tempfile.TemporaryDirectory() as scratch:
        evidence = Path(scratch, "evidence")
        examine(workspace, candidate, suites, evidence, chosen, load_policy(chosen.gate.policy))
        return record_decision(registry, version, evidence, out or Path(scratch, "decision"))


def regating_params(
    registry: Registry, version: Version, profile: Params, overrides: Sequence[str], named_profile: bool
) -> EvaluateStage:
    name, recorded, settings = f"v{version.number}", registry.lineage(version).params, registry.settings(version)
    own = ("student",) if named_profile else ("student", "evaluate", "gate")
    sections = profile.model_dump(mode="json") | {section: recorded[section] for section in own if section in recorded}
    sections |= settings.model_dump(mode="json", include={"prompt", "judge"})
    last_exam = registry.evidence_index(version.decision).params.get("evaluate", {})
    if "pools" in last_exam and not named_profile:
        # Its labels were given for these, which may not be the pools that it was trained beside.
        sections["evaluate"] = sections["evaluate"] | {"pools": last_exam["pools"]}
    if registry.log().champion:
        # A sweep gates its winner on half of each suite, which is less than the bar.
        sections["evaluate"] = sections["evaluate"] | {"half": None}
    chosen = overridden(sections, overrides, f"the params of {name}")
    if chosen.settings != settings.plain:
        raise InputError(f"{name} is served with the prompt and judge settings stored in it, so it is gated with them.")
    first_exam = registry.evidence_index(version.decisions[0].decision).suites
    dropped = {facts.name for facts in first_exam} - chosen.evaluate.sources.keys()
    if dropped and (required := dropped - _retired(registry)):
        raise RefusedError(
            f"{name} was first gated on {min(required)}, which cannot be left out. Promote with --override."
        )
    return EvaluateStage.of(chosen)


def _retired(registry: Registry) -> set[str]:
    """The suites that an earlier champion was released on, and that an override has since taken out of the bar."""
    ledger, exams = registry.ledger(), []
    recorded = {decided.decision: decided.suites for decided in ledger.of_kind(Decided)}
    for release in registry.with_weights(registry.log().standing):
        names = recorded.get(release.decision)
        exams.append(set(names or (facts.name for facts in registry.evidence_index(release.decision).suites)))
    return set().union(*exams) - exams[-1] if exams else set()
