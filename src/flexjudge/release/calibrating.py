"""Give a judge a confidence, an error rate or a fallback. Each makes a version, which is gated like any other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.calibration import (
    ThresholdReport,
    calibrate,
    find_hand_over,
    labelled_sample,
    unlabelled_sample,
)
from flexjudge.evaluation.exam import exam_of, refuse_overlap
from flexjudge.evaluation.suites import Suite
from flexjudge.judge.resuming import resuming
from flexjudge.models.backend import Model
from flexjudge.params import references
from flexjudge.params.calibration import CalibrationParams
from flexjudge.params.judge import Cascade, Fallback, JudgeSettings
from flexjudge.params.load import load_around_a_judge
from flexjudge.params.profile import EvaluateParams, ModelParams
from flexjudge.params.sources import Source
from flexjudge.registry.chain import now
from flexjudge.registry.models import fallback_model, restated
from flexjudge.registry.versions import Registry
from flexjudge.release.disputes import refuse_disputes_as_suites
from flexjudge.release.importing import import_judge, training_of
from flexjudge.release.lineup import refuse_fallbacks_training
from flexjudge.release.opening import load_judge, params_for, resolve
from flexjudge.release.recording import Registration
from flexjudge.store.workspace import Workspace

_Step = Callable[[Model, EvaluateParams], tuple[Model, ThresholdReport]]
"""Measures a judge, and gives it with what follows from that."""


@dataclass(frozen=True)
class NamedJudge:
    """As a command names it."""

    name: str
    revision: str | None
    profile: str | None
    overrides: Sequence[str]


def calibrate_judge(
    workspace: Workspace, named: NamedJudge, asked: CalibrationParams, dry_run: bool
) -> tuple[ThresholdReport, Registration | None]:
    suite = labelled_sample(workspace, asked)
    return _made(workspace, named, suite, lambda model, how: calibrated(workspace, model, suite, asked, how), dry_run)


def cascade_judge(
    workspace: Workspace, named: NamedJudge, second: NamedJudge, source: Source, max_loss: float, dry_run: bool
) -> tuple[ThresholdReport, Registration | None]:
    pool, large = unlabelled_sample(workspace, source), _large_judge(workspace, second)
    fallback = None if dry_run else fallback_of(large)

    def step(model: Model, how: EvaluateParams) -> tuple[Model, ThresholdReport]:
        assert model.settings
        if model.settings.calibration:
            progress.note(f"The calibration of {named.name} is left out. To abstain as well, calibrate the cascade.")
        if fallback:
            return cascaded(workspace, model, fallback, pool, source, max_loss, how)
        assert large.settings
        guided = restated(workspace, large, large.settings.with_rubric(model.settings.prompt.rubric))
        return model, _hand_over(workspace, model, guided, pool, max_loss, how)

    return _made(workspace, named, pool, step, dry_run)


def calibrated(
    workspace: Workspace, model: Model, suite: Suite, asked: CalibrationParams, how: EvaluateParams
) -> tuple[Model, ThresholdReport]:
    assert model.settings
    if cascade := model.settings.cascade:
        refuse_fallbacks_training(workspace, cascade.fallback, [suite])
    with resuming(workspace, model, model.settings, how.batch_size, [suite.facts], how.resume) as judge:
        calibration, finding = calibrate(judge, suite, asked)
        judge.unload()
    return restated(workspace, model, model.settings.model_copy(update={"calibration": calibration})), finding


def cascaded(
    workspace: Workspace,
    model: Model,
    fallback: Fallback,
    pool: Suite,
    source: Source,
    max_loss: float,
    how: EvaluateParams,
) -> tuple[Model, ThresholdReport]:
    assert model.settings
    fallback = fallback.behind(model.settings)
    refuse_fallbacks_training(workspace, fallback, [pool])
    if fallback.checkpoint and model.runs_here and "vllm" in (fallback.judge.engine, model.settings.judge.engine):
        raise InputError(
            f"vLLM claims all of a GPU, so {fallback.name} cannot be loaded beside the judge. "
            "Serve it by itself, and name its URL as the fallback."
        )
    finding = _hand_over(workspace, model, fallback_model(workspace, fallback), pool, max_loss, how)
    assert finding.threshold
    cascade = Cascade(
        threshold=finding.threshold,
        fallback=fallback,
        fallback_tokens=finding.fallback_tokens,
        max_loss=max_loss,
        pool=source,
        content=pool.facts.data.content,
        items=finding.items,
        kept=finding.kept,
    )
    return restated(workspace, model, model.settings.plain.model_copy(update={"cascade": cascade})), finding


def fallback_of(large: Model) -> Fallback:
    """What a version must store to find this judge again."""
    assert large.settings
    if large.settings.cascade:
        theirs = large.settings.cascade.fallback.name
        raise InputError(f"{large.name} is a cascade itself. Name a single judge, such as its fallback {theirs}.")
    shared = {"name": large.name, "prompt": large.settings.prompt, "judge": large.settings.judge}
    match large.reference:
        case references.Endpoint(url):
            return Fallback(**shared, url=url, revision=large.revision or f"named {now():%Y-%m-%d %H:%M:%S} UTC")
        case references.RegisteredVersion():
            return Fallback(**shared, checkpoint=large.weights, modalities=sorted(large.modalities or ()))
        case _:
            raise InputError(
                f"A fallback is a version or an endpoint's URL. Run `flexjudge import {large.name}` first."
            )


def _large_judge(workspace: Workspace, named: NamedJudge) -> Model:
    """The overrides are meant for the other judge, where this one has settings of its own."""
    registry = load_around_a_judge(named.profile, named.overrides).registry
    model = resolve(workspace, ModelParams.named(named.name, named.revision), registry)
    if model.settings:
        return model
    return restated(workspace, model, params_for(model, named.name, named.profile, named.overrides).settings)


def _hand_over(
    workspace: Workspace, model: Model, large: Model, pool: Suite, max_loss: float, how: EvaluateParams
) -> ThresholdReport:
    assert model.settings and large.settings
    alone, work = restated(workspace, model, model.settings.plain), (how.batch_size, [pool.facts], how.resume)
    with (
        resuming(workspace, alone, model.settings, *work) as judge,
        resuming(workspace, large, large.settings, *work) as fallback,
    ):
        return find_hand_over(judge, fallback, pool, max_loss)


def _made(
    workspace: Workspace, named: NamedJudge, suite: Suite, step: _Step, dry_run: bool
) -> tuple[ThresholdReport, Registration | None]:
    findings = []

    def refined(model: Model, registry: Registry, training: Path | None, how: EvaluateParams) -> JudgeSettings:
        if training:
            refuse_overlap(exam_of([suite]), training, named.name)
        refuse_disputes_as_suites(registry, [suite])
        model, finding = step(model, how)
        findings.append(finding)
        assert model.settings
        return model.settings

    if not dry_run:
        made = import_judge(workspace, named.name, named.revision, named.profile, named.overrides, refined)
        return findings[0], made
    model, params = load_judge(workspace, named.name, named.profile, named.overrides, named.revision)
    registry = Registry(workspace, params.registry.name)
    model = restated(workspace, model, params.settings.with_rules_of(model.settings))
    refined(model, registry, training_of(registry, model), params.evaluate)
    return findings[0], None
