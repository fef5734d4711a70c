"""Import a judge, or new settings for a stored one: measure, gate and register it, so that the next must beat it."""

import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.exam import exam_of, refuse_overlap
from flexjudge.evaluation.suites import load_suites
from flexjudge.models.backend import Model
from flexjudge.models.finding import find_model, local_model, model_folder
from flexjudge.params import references
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.load import load_around_a_judge, load_policy
from flexjudge.params.profile import EvaluateParams, ModelParams, Params
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.lineage import LINEAGE_FILE, Lineage, ModelOrigin
from flexjudge.records.releases import HOSTED_FILE, Hosted, Released
from flexjudge.registry.chain import now
from flexjudge.registry.models import registered, restated, with_fallback
from flexjudge.registry.versions import Registry, registry_names
from flexjudge.release.followers.mlflow.mirror import require_shared_store
from flexjudge.release.lineup import examine, with_their_rubric
from flexjudge.release.opening import all_registries, find_released, load_judge, open_registry, params_for
from flexjudge.release.recording import Registration, record_judge
from flexjudge.release.regate import regating_params
from flexjudge.store.bundles import MANIFEST_FILE, Manifest, files_in
from flexjudge.store.sharing import whole_checkpoint
from flexjudge.store.tensors import tensors_in
from flexjudge.store.workspace import Workspace
from flexjudge.training.export import copy_model, resealed, seal

Refine = Callable[[Model, Registry, Path | None, EvaluateParams], JudgeSettings]
"""Gives a judge its thresholds. The path is the folder of what it was trained on, where that is known."""


@dataclass(frozen=True)
class _Stored:
    """A version in this store, under any registered model."""

    registry: Registry
    version: Released

    @property
    def name(self) -> str:
        return f"{self.registry.name}/v{self.version.version}"

    @property
    def training(self) -> Path:
        return self.registry.training(self.version).folder()


def import_judge(
    workspace: Workspace,
    name: str,
    revision: str | None,
    profile: str | None,
    overrides: Sequence[str],
    refine: Refine | None = None,
) -> Registration:
    """The version is the model with its own settings, or else the profile's, and the overrides on top."""
    require_shared_store(workspace)
    stored = _stored(workspace, name, load_around_a_judge(profile, overrides).registry.name)
    if stored:
        model = registered(stored.registry, stored.version)
        params = params_for(model, name, profile, overrides)
    else:
        model, params = load_judge(workspace, name, profile, overrides, revision)
    registry = open_registry(workspace, params.registry.name)
    if refine and stored and stored.registry.name == registry.name and not profile:
        # As when it is gated again: the default profile's exam may be far laxer than its own.
        own = regating_params(registry, registry.version_of(stored.version), params, overrides, named_profile=False)
        params = params.model_copy(update=dict(own))
    policy, suites = load_policy(params.gate.policy), load_suites(workspace, params.evaluate)
    settings = with_their_rubric(params.settings, suites).with_rules_of(model.settings)
    if params.prompt.rubric not in (None, settings.prompt.rubric):
        progress.note("Every suite has one rubric, so that takes the place of prompt.rubric.")
    params = params.model_copy(update={"prompt": settings.prompt})
    with tempfile.TemporaryDirectory(dir=workspace.home) as scratch:
        checkpoint, training, evidence = (Path(scratch, part) for part in ("checkpoint", "training", "evidence"))
        checkpoint.mkdir()
        if stored:
            candidate = _packed_again(stored, revision, settings, checkpoint)
        else:
            candidate = _packed(workspace, name, revision, settings, checkpoint)
        candidate = with_fallback(workspace, replace(candidate, files=Manifest.load(checkpoint / MANIFEST_FILE).files))
        origin = _origin(registry, candidate, stored)
        if refine:
            trained_on = origin.training if origin else None
            settings = refine(replace(candidate, name=name), registry, trained_on, params.evaluate)
            candidate, checkpoint = restated(workspace, candidate, settings), resealed(checkpoint, settings)
        imported = ModelOrigin(
            name=stored.name if stored else name, revision=candidate.revision, weights=candidate.weights
        )
        _write_lineage(registry, imported, origin, params, training)
        refuse_overlap(exam_of(suites), training, name)
        examine(workspace, candidate, suites, evidence, EvaluateStage.of(params), policy)
        return record_judge(registry, checkpoint, training, evidence)


def training_of(registry: Registry, model: Model) -> Path | None:
    """The folder of what a model was trained on, where the store has its tensors."""
    origin = _origin(registry, model, None) if model.tensors and registry_names(registry.workspace) else None
    return origin.training if origin else None


def _stored(workspace: Workspace, name: str, own_registry: str) -> _Stored | None:
    """`v3`, `@champion`, or either after a registered model's name and a slash. That could also be a hub id."""
    if isinstance(ModelParams.named(name).reference, references.RegisteredVersion):
        return _Stored(*find_released(workspace, own_registry, name))
    other, _, version = name.partition("/")
    if not re.fullmatch("v[0-9]+|@champion", version, re.IGNORECASE) or Path(name).is_dir():
        return None
    is_ours = other in registry_names(workspace) or any(found.name == other for found in all_registries(workspace))
    return _Stored(*find_released(workspace, other, version)) if is_ours else None


def _packed(workspace: Workspace, name: str, revision: str | None, settings: JudgeSettings, checkpoint: Path) -> Model:
    """Seal the model with its settings, so that its digest changes with either."""
    named = ModelParams.named(name, revision)
    match named.reference:
        case references.Endpoint(url):
            # Nothing tells one day's model from another's, so with no revision given each import is a new version.
            revision = revision or f"imported {now():%Y-%m-%d %H:%M:%S} UTC"
            model = find_model(workspace, named.model_copy(update={"revision": revision}))
            Hosted(url=url, revision=model.revision).save(checkpoint / HOSTED_FILE)
            weights = seal(checkpoint, settings, is_judge=False)
            return replace(model, weights=weights, settings=settings, tensors=partial(tensors_in, checkpoint))
        case references.Folder(path) if (whole := whole_checkpoint(workspace, path)) != path:
            return _sealed_copy(whole, settings, checkpoint)
        case references.Folder() | references.Hub():
            source, commit = model_folder(named)
            return replace(_sealed_copy(source, settings, checkpoint), revision=commit)
        case _:
            raise InputError(
                f"{name} cannot be imported. Name a version, a model's folder, a hub id or an endpoint's URL."
            )


def _packed_again(stored: _Stored, revision: str | None, settings: JudgeSettings, checkpoint: Path) -> Model:
    registry, version = stored.registry, stored.version
    if hosted := registry.hosted(version):
        return _packed(registry.workspace, hosted.url, revision or hosted.revision, settings, checkpoint)
    if revision:
        raise InputError(f"{stored.name} is stored weights, which have no other revision. Leave --revision out.")
    return _sealed_copy(registry.checkpoint(version).folder(), settings, checkpoint)


def _sealed_copy(source: Path, settings: JudgeSettings, checkpoint: Path) -> Model:
    copy_model(source, settings.judge.media, checkpoint)
    seal(checkpoint, settings)
    return local_model(checkpoint)


def _origin(registry: Registry, candidate: Model, named: _Stored | None) -> _Stored | None:
    """The first version in the store that has these tensors, however they were named. It knows most about them."""
    assert candidate.tensors
    tensors = candidate.tensors()
    firsts = [
        (same[0].created, _Stored(other, other.find(f"v{same[0].version}").released))
        for other in (open_registry(registry.workspace, name) for name in registry_names(registry.workspace))
        if (same := other.identified().same_tensors(tensors))
    ]
    found = [stored for _, stored in sorted(firsts, key=lambda first: first[0])] + ([named] if named else [])
    trained = (stored for stored in found if stored.registry.lineage(stored.version).train)
    return next(trained, found[0] if found else None)


def _write_lineage(
    registry: Registry, imported: ModelOrigin, origin: _Stored | None, params: Params, training: Path
) -> None:
    """The origin's data, licences and rows come along, so that the new version's lineage stands alone."""
    sections = params.model_dump(mode="json", include={*EvaluateStage.model_fields, "prompt", "judge"})
    lineage = Lineage(params=sections, imported=imported, kfp_run=None, environment=registry.workspace.environment())
    if origin:
        earlier, folder = origin.registry.lineage(origin.version), origin.training
        if earlier.preferences:
            raise InputError(f"{origin.name} has these weights, and is a tuned policy. Only a judge can be imported.")
        for name, path in files_in(folder).items():
            training.mkdir(exist_ok=True)
            shutil.copyfile(path, training / name)
        made = {part: getattr(earlier, part) for part in ("distill", "curate", "train", "kfp_run", "data_commit")}
        lineage = lineage.model_copy(
            update={**made, "params": earlier.params | sections, "origin": earlier.origin or origin.name}
        )
    lineage.save(training / LINEAGE_FILE)
