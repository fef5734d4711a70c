"""From names to registries and models. Only state of format 1, which has its numbers in MLflow, makes this ask it."""

import os
from collections.abc import Sequence
from contextlib import suppress

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError
from flexjudge.judge.rules import RulesBackend
from flexjudge.models.backend import Model
from flexjudge.models.finding import find_model
from flexjudge.models.needs import check_before_download
from flexjudge.params import references
from flexjudge.params.load import load_around_a_judge, load_params, overridden
from flexjudge.params.profile import ModelParams, Params, RegistryParams
from flexjudge.records.base import quoted
from flexjudge.records.releases import CHAMPION, Released
from flexjudge.registry.format_1 import is_of_format_1
from flexjudge.registry.models import registered, with_fallback
from flexjudge.registry.versions import Registry, is_registry_name, registry_names
from flexjudge.release.followers.mlflow.listing import listed_names
from flexjudge.release.followers.mlflow.mirror import Mirror, unless_down
from flexjudge.release.followers.mlflow.tracking import Tracking
from flexjudge.store.workspace import Workspace


def open_registry(workspace: Workspace, name: str) -> Registry:
    registry = Registry(workspace, name)
    if not registry.ledger().chain.entries and workspace.store.names("lineage"):
        with unless_down("Any version from 0.1.0 that was never released is left out."):
            Mirror(registry).carry_over()
    return registry


def all_registries(workspace: Workspace) -> list[Registry]:
    """Every registered model that has versions in the store."""
    found = {name: Registry(workspace, name) for name in registry_names(workspace)}
    known = {version.lineage for registry in found.values() for version in registry.ledger().versions.values()}
    if any(is_of_format_1(workspace, lineage) for lineage in workspace.store.names("lineage") if lineage not in known):
        with unless_down("Any version from 0.1.0 that was never released is left out."):
            for name in filter(is_registry_name, listed_names(Tracking(workspace))):
                # MLflow may know another store's model of this name.
                with suppress(RefusedError):
                    Mirror(found.setdefault(name, Registry(workspace, name))).carry_over()
    return [found[name] for name in sorted(found) if found[name].ledger().versions]


def find_released(workspace: Workspace, registry_name: str, model: str) -> tuple[Registry, Released]:
    """`v3` or `@champion`, to be run."""
    registry = Registry(workspace, registry_name)
    if model.lower() == f"@{CHAMPION}":
        return registry, registry.champion()
    with suppress(InputError):
        return registry, registry.released(model)
    registry = open_registry(workspace, registry_name)
    return registry, registry.released(model)


def resolve(workspace: Workspace, model: ModelParams, registry_params: RegistryParams) -> Model:
    match model.reference:
        case references.Rules():
            return Model(model.model, RulesBackend, reference=model.reference)
        case references.RegisteredVersion(name):
            return registered(*find_released(workspace, registry_params.name, name))
        case _:
            found = find_model(workspace, model)
            _refuse_a_strangers_fallback(found)
            return with_fallback(workspace, found)


def _refuse_a_strangers_fallback(model: Model) -> None:
    """Its author would choose where the user's items go, and the user's key with them."""
    cascade = model.settings.cascade if model.settings else None
    if cascade and cascade.fallback.url and isinstance(model.reference, references.Hub):
        raise RefusedError(
            f"{model.name} is a cascade, and would send your items to {quoted(cascade.fallback.url)}. "
            "To allow that, download it and name its folder."
        )


def load_judge(
    workspace: Workspace, name: str, profile: str | None, overrides: Sequence[str], revision: str | None = None
) -> tuple[Model, Params]:
    params, named = load_around_a_judge(profile, overrides), ModelParams.named(name, revision)
    check_before_download(named, params.judge.engine)
    model = resolve(workspace, named, params.registry)
    return model, params_for(model, name, profile, overrides)


def params_for(model: Model, name: str, profile: str | None, overrides: Sequence[str]) -> Params:
    """A checkpoint's own prompt and judge settings replace the profile's, and the overrides apply on top of them."""
    params = load_around_a_judge(profile, overrides)
    if model.settings:
        stored = model.settings.model_dump(include={"prompt", "judge"})
        params = overridden(params.model_dump() | stored, overrides, f"the settings of {name}")
        if model.settings != model.settings.plain and params.settings.with_rules_of(model.settings) == params.settings:
            progress.note(f"Under other settings than its own, {name} has no confidence, threshold or fallback.")
        return params
    if not (profile or os.environ.get("FLEXJUDGE_PROFILE")):
        # The default profile's few words and few tokens suit only the model that it trains.
        return overridden(params.model_dump(exclude={"prompt", "judge"}), overrides, f"the settings of {name}")
    return load_params(profile, overrides)
