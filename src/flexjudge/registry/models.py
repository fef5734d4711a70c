"""Resolve any name of a model, registry versions included."""

import os
from collections.abc import Sequence
from dataclasses import replace

from flexjudge.errors import RefusedError
from flexjudge.judge.rules import RulesBackend
from flexjudge.models.backend import Model
from flexjudge.models.finding import find_model, in_process, local_model, model_folder
from flexjudge.params import references
from flexjudge.params.load import load_params, overridden
from flexjudge.params.profile import ModelParams, Params, RegistryParams
from flexjudge.records.lineage import ModelOrigin
from flexjudge.records.releases import Released, Version
from flexjudge.registry.versions import Registry
from flexjudge.store.workspace import Workspace


def resolve(workspace: Workspace, model: ModelParams, registry_params: RegistryParams) -> Model:
    match model.reference:
        case references.Rules():
            return Model(model.model, RulesBackend, reference=model.reference)
        case references.RegisteredVersion(name):
            registry = Registry(workspace, registry_params.name)
            return candidate_of(registry, registry.find(name))
        case _:
            return find_model(workspace, model)


def load_judge(
    workspace: Workspace, name: str, profile: str | None, overrides: Sequence[str], revision: str | None = None
) -> tuple[Model, Params]:
    """A checkpoint's own prompt and judge settings replace the profile's, and the overrides apply on top of them."""
    params = load_params(profile, overrides)
    model = resolve(workspace, ModelParams.named(name, revision), params.registry)
    if model.settings:
        stored = model.settings.model_dump(include={"prompt", "judge"})
        params = overridden(params.model_dump() | stored, overrides, f"the settings of {name}")
    elif model.reference != references.Rules() and not (profile or os.environ.get("FLEXJUDGE_PROFILE")):
        # The default profile's few words and few tokens suit only the model that it trains.
        params = overridden(params.model_dump(exclude={"prompt", "judge"}), overrides, f"the settings of {name}")
    return model, params


def candidate_of(registry: Registry, version: Version) -> Model:
    require_weights(version)
    return registered(registry, version.released)


def require_weights(version: Version) -> None:
    if version.freed:
        raise RefusedError(f"The checkpoint of v{version.number} was freed. Train it again to use it.")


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
    )


def base_model(student: ModelParams) -> Model:
    """Always a hub model or a folder. Probes are held against it, so a tuned base would hide what it had lost."""
    return replace(local_model(*model_folder(student)), name="base")


def origin_of(name: str, model: Model) -> ModelOrigin:
    return ModelOrigin(name=name, revision=model.revision, weights=model.weights)
