"""Work out from the registry whom a candidate is compared with, and have them all measured."""

from collections.abc import Set
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.evaluation.agenda import Exam, Lineup
from flexjudge.evaluation.exam import exam_of, overlapping, refuse_overlap
from flexjudge.evaluation.gathering import gather
from flexjudge.evaluation.suites import Suite
from flexjudge.gate.reading import policy_of
from flexjudge.judge.prompts import shared_rubric
from flexjudge.models.backend import Model
from flexjudge.models.needs import check_before_download
from flexjudge.params.judge import Fallback, JudgeSettings
from flexjudge.params.policy import Policy
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.evidence import UNDER_TRICKS, Anchor, Baseline, Evidence, SuiteFacts
from flexjudge.records.items import MEDIA_KINDS
from flexjudge.records.releases import Released
from flexjudge.registry.models import base_model, registered
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry, registry_names
from flexjudge.release.disputes import refuse_disputes_as_suites
from flexjudge.release.followers.mlflow.mirror import following
from flexjudge.release.standard import attempt_of, champion_of, fix_attempt, standard_for
from flexjudge.store.workspace import Workspace


def examine(
    workspace: Workspace,
    candidate: Model,
    suites: list[Suite],
    out: Path,
    params: EvaluateStage,
    policy: Policy,
    only: str | None = None,
) -> Evidence:
    """For a pipeline, for gating again and for an import. The attempt goes on record before any result is seen."""
    if not (candidate.settings and candidate.weights):
        raise InputError(f"{candidate.name} was not trained by flexjudge. Gate it with `flexjudge import`.")
    if not candidate.runs_here:
        suites = [suite for suite in suites if not suite.facts.probe]
    registry, exam = Registry(workspace, params.registry.name), Exam.of(workspace, suites, candidate.settings, policy)
    if only:
        exam = exam.only(only)
    else:
        refuse_disputes_as_suites(registry, suites)
        if cascade := candidate.settings.cascade:
            refuse_fallbacks_training(workspace, cascade.fallback, suites)
    log = registry.log()
    base = None
    if candidate.runs_here:
        check_before_download(params.student, candidate.settings.judge.engine)
        base = base_model(params.student)
    items = {suite.facts.name: {item.id for item in suite} for suite in suites}
    with following(registry):
        tensors = _tensors(registry, candidate)
        # Tasks that run side by side may each find another threshold, and only the last word is an attempt.
        is_provisional = only and candidate.settings != candidate.settings.plain
        attempt = (attempt_of if is_provisional else fix_attempt)(registry, log, candidate.weights, tensors)
    standard = standard_for(registry, log, candidate.weights, tensors, attempt, items)
    baselines = baselines_of(registry, log, candidate.weights, standard.anchors, exam)
    lineup = Lineup(base, champion_of(log.champion) if log.champion else None, baselines, standard)
    return gather(workspace, candidate, exam, lineup, out, params)


def refuse_fallbacks_training(workspace: Workspace, fallback: Fallback, suites: list[Suite]) -> None:
    """A cascade answers with its fallback's weights too. Those may be a version of another registered model."""
    if not fallback.checkpoint:
        return
    for registry in (Registry(workspace, name) for name in registry_names(workspace)):
        if number := registry.ledger().number_of(fallback.checkpoint):
            training = registry.training(registry.find(f"v{number}")).folder()
            refuse_overlap(exam_of(suites), training, f"The fallback {fallback.name}")


def with_their_rubric(settings: JudgeSettings, suites: list[Suite]) -> JudgeSettings:
    return settings.with_rubric(shared_rubric(suite for suite in suites if suite.is_labelled_for_judging))


def lacks_the_rubric(candidate: Model, suites: list[Suite]) -> bool:
    """Whether it would be gated under one rubric throughout, and then be called without it."""
    return candidate.settings is not None and with_their_rubric(candidate.settings, suites) != candidate.settings


def _tensors(registry: Registry, candidate: Model) -> str | None:
    ledger = registry.identified()
    number = ledger.number_of(candidate.weights or "")
    return (ledger.versions[number].tensors if number else None) or (candidate.tensors() if candidate.tensors else None)


def baselines_of(
    registry: Registry, log: ReleaseLog, weights: str, anchors: list[Anchor], exam: Exam
) -> list[tuple[Baseline, Model]]:
    """The champion on every suite, and each anchor on its own. No other release is ever loaded."""
    others = [release for release in log.standing if release.weights != weights]
    if not others:
        return []
    latest = others[-1]
    role = "champion" if latest == log.champion else "earlier"
    versions = {anchor.version for anchor in anchors} - {latest.version}
    anchored = {release.version: release for release in others if release.version in versions}.values()
    return [
        _baseline(registry, log, latest, role, anchors, exam),
        *(_baseline(registry, log, release, "anchor", anchors, exam) for release in anchored),
    ]


def _baseline(
    registry: Registry, log: ReleaseLog, release: Released, role: str, anchors: list[Anchor], exam: Exam
) -> tuple[Baseline, Model]:
    model, is_anchor = registered(registry, release), role == "anchor"
    own = [anchor for anchor in anchors if anchor.version == release.version]
    anchored = {anchor.suite for anchor in own}
    parts = [suite.facts for suite in exam.parts if _takes(model, suite.facts)]
    parts = [facts for facts in parts if facts.name in anchored or not (is_anchor or facts.probe)]
    if role == "champion":
        _require_pools_within_reach(model, release, exam)
    else:
        parts = [facts for facts in parts if not facts.pool]
    tricked = not is_anchor or any(anchor.slice == UNDER_TRICKS for anchor in own)
    if not model.runs_here:
        released_on = registry.evidence_index(release.decision)
        is_replaced = role != "champion"
        answered = {then.data.content for then in (*released_on.suites, *released_on.samples)}
        # Its replies hold whatever the labels, but a trick goes on the worse response.
        known = log.amended(answered) if is_replaced else None
        parts = [facts for facts in parts if _may_be_asked(facts, released_on, known)]
        is_amended = is_replaced and any(facts.data.content not in answered for facts in parts)
        tricked = tricked and not is_amended and _may_be_tricked(exam.policy, released_on, is_replaced)
    baseline = Baseline(
        version=release.version,
        weights=release.weights,
        role=role,
        hosted=not model.runs_here,
        suites=[facts.name for facts in parts],
        tricked=tricked,
        trained_on=_trained_on(registry, release, [suite for suite in exam.suites if suite.facts in parts]),
    )
    return baseline, model


def _require_pools_within_reach(champion: Model, release: Released, exam: Exam) -> None:
    for facts in (suite.facts for suite in exam.suites):
        if facts.pool and not _takes(champion, facts):
            raise InputError(
                f"The champion v{release.version} does not take the media of the pool {facts.name}, so it cannot be "
                "compared there. Take those items out of the pool."
            )


def _may_be_asked(facts: SuiteFacts, released_on: Evidence, known: Set[str | None] | None) -> bool:
    """An endpoint may be gone, or be another model by now. One that was replaced holds only what it has answered."""
    if known is not None:
        return facts.data.content in known
    return not facts.sample_of or bool(released_on.samples)


def _may_be_tricked(policy: Policy, released_on: Evidence, is_replaced: bool) -> bool:
    if not any(facts.tricked for facts in released_on.suites):
        return False
    now, then = policy.tricks, policy_of(released_on).tricks
    return not is_replaced or (now.share, now.wordings) == (then.share, then.wordings)


def _trained_on(registry: Registry, release: Released, suites: list[Suite]) -> dict[str, list[str]]:
    """Its own exam was checked when it was gated, so only a suite that has changed can hold its training rows."""
    released_on = registry.evidence_index(release.decision)
    checked = {facts.data.content for facts in (*released_on.suites, *released_on.pools)}
    changed = [suite for suite in suites if suite.facts.data.content not in checked]
    return overlapping(exam_of(changed), registry.training(release).folder()) if changed else {}


def _takes(model: Model, facts: SuiteFacts) -> bool:
    return model.modalities is None or set(facts.modalities) & set(MEDIA_KINDS) <= model.modalities
