"""Work out from the registry whom a candidate is compared with, and have them all measured."""

from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.evaluation.gathering import Lineup, gather
from flexjudge.evaluation.suites import Suite
from flexjudge.judge.prompts import shared_rubric
from flexjudge.models.backend import Model
from flexjudge.params.policy import Policy
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.evidence import Anchor, Baseline, Evidence, SuiteFacts
from flexjudge.records.items import MEDIA_KINDS
from flexjudge.records.releases import Released
from flexjudge.registry.models import base_model, registered
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow.mirror import following
from flexjudge.release.standard import champion_of, fix_attempt, standard_for
from flexjudge.store.workspace import Workspace


def examine(
    workspace: Workspace, candidate: Model, suites: list[Suite], out: Path, params: EvaluateStage, policy: Policy
) -> Evidence:
    """For a pipeline, for gating again and for an import. The attempt goes on record before any result is seen."""
    if not (candidate.settings and candidate.weights):
        raise InputError(f"{candidate.name} was not trained by flexjudge. Gate it with `flexjudge import`.")
    if not candidate.runs_here:
        suites = [suite for suite in suites if not suite.facts.probe]
    registry = Registry(workspace, params.registry.name)
    log = registry.log()
    base = base_model(params.student) if candidate.runs_here else None
    items = {suite.facts.name: {item.id for item in suite} for suite in suites}
    with following(registry):
        tensors = _tensors(registry, candidate)
        attempt = fix_attempt(registry, log, candidate.weights, tensors)
    standard = standard_for(registry, log, candidate.weights, tensors, attempt, items)
    baselines = baselines_of(registry, log, candidate.weights, standard.anchors, suites)
    lineup = Lineup(base, champion_of(log.champion) if log.champion else None, baselines, standard)
    return gather(workspace, candidate, suites, lineup, out, params, policy)


def lacks_the_rubric(candidate: Model, suites: list[Suite]) -> bool:
    """Whether it would be gated under one rubric throughout, and then be called without it."""
    rubric = shared_rubric(suite for suite in suites if not suite.facts.probe)
    return bool(rubric and candidate.settings and candidate.settings.prompt.rubric != rubric)


def _tensors(registry: Registry, candidate: Model) -> str | None:
    ledger = registry.identified()
    number = ledger.number_of(candidate.weights or "")
    return (ledger.versions[number].tensors if number else None) or (candidate.tensors() if candidate.tensors else None)


def baselines_of(
    registry: Registry, log: ReleaseLog, weights: str, anchors: list[Anchor], suites: list[Suite]
) -> list[tuple[Baseline, Model]]:
    """The champion on every suite, and each anchor on its own. No other release is ever loaded."""
    others = [release for release in log.standing if release.weights != weights]
    if not others:
        return []
    judged = [suite.facts for suite in suites if not suite.facts.probe]
    latest = others[-1]
    rivals = [_rival(registry, latest, "champion" if latest == log.champion else "earlier", judged)]
    for release in {release.version: release for release in others}.values():
        anchored = {anchor.suite for anchor in anchors if anchor.version == release.version}
        if anchored and release.version != latest.version:
            rivals.append(_rival(registry, release, "anchor", [facts for facts in judged if facts.name in anchored]))
    return rivals


def _rival(registry: Registry, release: Released, role: str, suites: list[SuiteFacts]) -> tuple[Baseline, Model]:
    model = registered(registry, release)
    if role == "anchor" and not model.runs_here:
        # A replaced endpoint is never asked again, so it holds only the suites that its stored replies cover.
        stored = {facts.data.content for facts in registry.evidence_index(release.decision).suites}
        suites = [facts for facts in suites if facts.data.content in stored]
    names = [facts.name for facts in suites if _takes(model, facts)]
    tricked = role != "anchor" and (model.runs_here or _was_tricked(registry, release))
    return Baseline(version=release.version, weights=release.weights, role=role, suites=names, tricked=tricked), model


def _was_tricked(registry: Registry, release: Released) -> bool:
    """An endpoint that was imported with no tricks may be gone, or be another model by now."""
    return any(facts.tricked for facts in registry.evidence_index(release.decision).suites)


def _takes(model: Model, facts: SuiteFacts) -> bool:
    return model.modalities is None or set(facts.modalities) & set(MEDIA_KINDS) <= model.modalities
