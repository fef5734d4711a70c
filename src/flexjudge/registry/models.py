"""A version, or a base, as a model that can be asked."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from flexjudge.errors import RefusedError
from flexjudge.models.backend import Model
from flexjudge.models.finding import find_model, in_process, local_model, model_folder
from flexjudge.params.profile import ModelParams
from flexjudge.records.lineage import ModelOrigin
from flexjudge.records.releases import Released, Version
from flexjudge.registry.versions import Registry, require_weights
from flexjudge.store.tensors import tensors_of


def candidate_of(registry: Registry, version: Version) -> Model:
    require_weights(version)
    return registered(registry, version.released)


def registered(registry: Registry, version: Released) -> Model:
    """Its weights are fetched and verified only if it has to be run."""
    name, settings = f"v{version.version}", registry.settings(version)
    if hosted := registry.hosted(version):
        return replace(
            find_model(registry.workspace, ModelParams.named(hosted.url, hosted.revision)),
            name=name,
            weights=version.weights,
            settings=settings,
        )
    evidence = registry.evidence_index(version.decision)
    return Model(
        name=name,
        open=in_process(registry.checkpoint(version).folder),
        weights=version.weights,
        modalities=frozenset(evidence.modalities or evidence.base_modalities),
        settings=settings,
        tensors=cache(partial(_tensors, registry, version)),
    )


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
