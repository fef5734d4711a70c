"""The DPO pipeline's stages: sample and judge preferences, tune the policy on them, and register it."""

import shutil
import tempfile
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError
from flexjudge.judge.asking import cached_session
from flexjudge.judge.resuming import lasting_identity
from flexjudge.models.needs import check_before_download
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.params.stages import PreferenceStage
from flexjudge.records.base import Stored
from flexjudge.records.environment import data_file
from flexjudge.records.files import file_digest, write_rows
from flexjudge.records.items import Question
from flexjudge.records.layout import summary_of
from flexjudge.records.lineage import LINEAGE_FILE, ROWS_FILE, Lineage, PreferenceSummary, TrainSummary
from flexjudge.registry import registration
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.models import origin_of
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow.mirror import following, require_shared_store
from flexjudge.release.opening import resolve
from flexjudge.release.recording import refuse_erased_rows
from flexjudge.sources.load import describe
from flexjudge.stages.curate import with_images
from flexjudge.stages.distill import open_prompts
from flexjudge.stages.train import tune
from flexjudge.store.bundles import files_in
from flexjudge.store.workspace import Workspace
from flexjudge.uses.preferences import preferred
from flexjudge.uses.sampling import answers


class PolicyVersion(Stored):
    name: str
    version: int
    preferences: PreferenceSummary


def prefer(workspace: Workspace, out: Path, params: PreferenceStage) -> PreferenceSummary:
    wanted = params.preferences
    source = open_prompts(workspace, wanted.prompts, Question)
    items, judge = list(source), resolve(workspace, wanted.judge, params.registry)
    if len({len(item.image) > 0 for item in items}) > 1 or any(item.video or item.audio for item in items):
        raise InputError(
            f"DPO takes prompts that are all text, or all about images. {wanted.prompts.source} has others."
        )
    if not judge.settings:
        raise InputError("preferences.judge must be a version or @champion.")
    check_before_download(wanted.policy, judge.settings.judge.engine)
    policy = resolve(workspace, wanted.policy, params.registry)
    sampled = []
    for sample, temperature in enumerate(wanted.temperatures):
        settings = _policy_settings(judge.settings).changed(
            temperature=temperature, max_new_tokens=wanted.max_new_tokens
        )
        session = cached_session(workspace, policy, settings, lasting_identity(policy))
        sampled.append([replies[0] for replies in answers(session, items, range(sample, sample + 1))])
        session.unload()
    rows, dropped = preferred(
        cached_session(workspace, judge, judge.settings, judge.weights), items, list(zip(*sampled, strict=True))
    )
    if not rows:
        raise InputError(
            f"None of the {len(items):,} prompts gave a preference: "
            + "; ".join(f"{n:,} {why}" for why, n in dropped.items())
        )
    summary = PreferenceSummary(
        registry=params.registry.name,
        judge=origin_of(judge.name, judge),
        policy=origin_of(policy.name, policy),
        prompts=describe("prompts", source),
        rows=data_file("preferences", out, write_rows(out, (with_images(row, out) for row in rows))),
        dropped=dropped,
        environment=workspace.environment(),
    )
    summary.save(summary_of(out))
    progress.note(f"{len(rows):,} preferences from {len(items):,} prompts, by {params.registry.name} {judge.name}")
    return summary


def tune_policy(workspace: Workspace, rows: Path, out: Path, params: PreferenceStage) -> TrainSummary:
    wanted, made = params.preferences, PreferenceSummary.load(summary_of(rows))
    settings = resolve(workspace, wanted.judge, params.registry).settings
    assert settings
    summary = tune(
        workspace,
        rows,
        made.rows,
        out,
        params,
        wanted.base or wanted.policy,
        wanted.train,
        _policy_settings(settings),
        wanted.beta,
    )
    progress.note(f"{len(summary.losses)} steps of DPO, loss {summary.losses[0]:.3f} to {summary.losses[-1]:.3f}")
    return summary


def register_policy(workspace: Workspace, rows: Path, checkpoint: Path, params: PreferenceStage) -> PolicyVersion:
    """A policy is no judge, so it has a registered model of its own, no decision, and no way to be promoted."""
    wanted, made = params.preferences, PreferenceSummary.load(summary_of(rows))
    trained = TrainSummary.load(summary_of(checkpoint))
    if not file_digest(rows) == made.rows.sha256 == trained.rows.sha256:
        raise RefusedError(f"{checkpoint} was not tuned on the preferences in {rows}.")
    lineage = Lineage(
        params=trained.params,
        preferences=made,
        train=trained,
        kfp_run=workspace.kfp_run,
        environment=workspace.environment(),
    )
    with tempfile.TemporaryDirectory() as scratch:
        lineage.save(Path(scratch, LINEAGE_FILE))
        shutil.copyfile(rows, Path(scratch, ROWS_FILE))
        require_shared_store(workspace)
        refuse_erased_rows(ErasureLog.read(workspace), Path(scratch))
        with following(registry := Registry(workspace, wanted.name)) as highest:
            version, _ = registration.register(registry, checkpoint, files_in(Path(scratch)), None, after=highest)
    progress.note(f"{wanted.name} v{version.number}")
    return PolicyVersion(name=wanted.name, version=version.number, preferences=made)


def _policy_settings(judge: JudgeSettings) -> JudgeSettings:
    """The policy sees the media as the judge does."""
    return JudgeSettings(prompt=PromptParams(), judge=JudgeParams(engine=judge.judge.engine, media=judge.judge.media))
