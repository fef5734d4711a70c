"""A version, or a base, as a model that can be asked."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from flexjudge.errors import RefusedError
from flexjudge.models.backend import Model
from flexjudge.models.finding import find_model, in_process, local_model, model_folder
from flexjudge.params.judge import Fallback, JudgeSettings
from flexjudge.params.profile import ModelParams
from flexjudge.params.references import RegisteredVersion
from flexjudge.records.lineage import ModelOrigin
from flexjudge.records.releases import HOSTED_FILE, Hosted, Released, Version
from flexjudge.registry.versions import Registry, require_weights
from flexjudge.store.bundles import Bundle
from flexjudge.store.tensors import tensors_of
from flexjudge.store.workspace import Workspace


def candidate_of(registry: Registry, version: Version) -> Model:
    require_weights(version)
    return registered(registry, version.released)


def registered(registry: Registry, version: Released) -> Model:
    """Its weights are fetched and verified only if it has to be run."""
    name, settings, checkpoint = f"v{version.version}", registry.settings(version), registry.checkpoint(version)
    if hosted := registry.hosted(version):
        model = find_model(registry.workspace, ModelParams.named(hosted.url, hosted.revision))
    else:
        evidence = registry.evidence_index(version.decision)
        model = Model(
            name=name,
            open=in_process(checkpoint.folder),
            modalities=frozenset(evidence.modalities or evidence.base_modalities),
            reference=RegisteredVersion(name),
            tensors=cache(partial(_tensors, registry, version)),
        )
    model = replace(model, name=name, weights=version.weights, settings=settings, files=checkpoint.manifest().files)
    return with_fallback(registry.workspace, model)


def restated(workspace: Workspace, model: Model, settings: JudgeSettings) -> Model:
    """The same tensors under other settings, with the digest that they would then have."""
    return with_fallback(workspace, replace(model, settings=settings, weights=model.weights_under(settings)))


def with_fallback(workspace: Workspace, model: Model) -> Model:
    cascade = model.settings.cascade if model.settings else None
    return replace(model, fallback=fallback_model(workspace, cascade.fallback) if cascade else None)


def fallback_model(workspace: Workspace, fallback: Fallback) -> Model:
    """It has the digest that it has as a version, so the replies that it gave as one are used again."""
    if fallback.url:
        hosted = Hosted(url=fallback.url, revision=fallback.revision)
        model = find_model(workspace, ModelParams.named(hosted.url, hosted.revision))
        model = replace(model, files={HOSTED_FILE: hashlib.sha256(hosted.encode()).hexdigest()})
    else:
        assert fallback.checkpoint
        checkpoint = Bundle(workspace, "checkpoints", fallback.checkpoint)
        files, modalities = checkpoint.manifest().files, frozenset(fallback.modalities)
        model = Model(fallback.name, in_process(checkpoint.folder), modalities=modalities, files=files)
    return restated(workspace, replace(model, name=f"the fallback {fallback.name}"), fallback.settings)


def verify_checkpoints(registry: Registry, version: Version | Released) -> None:
    """Its own, and that of any fallback with weights."""
    registry.checkpoint(version).verify()
    if weights := registry.settings(version).fallback_checkpoint:
        Bundle(registry.workspace, "checkpoints", weights).verify()


def _tensors(registry: Registry, version: Released) -> str:
    """The ledger lacks them for a version of an older format, and a damaged ledger must not stop the champion."""
    with suppress(RefusedError, KeyError):
        if known := registry.ledger().versions[version.version].tensors:
            return known
    return tensors_of(registry.checkpoint(version))


def base_model(student: ModelParams) -> Model:
    """Always a hub model or a folder. Probes are held against it, so a tuned base would hide what it had lost."""
    return replace(local_model(*model_folder(student)), name="base")


def origin_of(name: str, model: Model) -> ModelOrigin:
    return ModelOrigin(name=name, revision=model.revision, weights=model.weights)
