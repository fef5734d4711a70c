"""Resolve any name of a model, registry versions included."""

import os
from collections.abc import Sequence
from dataclasses import replace

from flexjudge.judge import names
from flexjudge.judge.backends import Model
from flexjudge.judge.models import find_model, in_process, model_folder
from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
from flexjudge.params.load import load_params, overridden
from flexjudge.params.profile import ModelParams, Params
from flexjudge.records.base import validated
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.lineage import ModelOrigin
from flexjudge.records.releases import Released
from flexjudge.registry.versions import Registry


def resolve(model: ModelParams, params: Params) -> Model:
    if not isinstance(names.parse(model.model), names.Registered):
        return find_model(model.model, model.revision)
    registry = Registry(params.registry.name)
    return registered(registry, registry.find(model.model).released)


def load_judge(name: str, profile: str | None, overrides: Sequence[str]) -> tuple[Model, Params]:
    """A checkpoint's own prompt and judge settings replace the profile's, and the overrides apply on top of them."""
    params = load_params(profile, overrides)
    model = resolve(validated(ModelParams, {"model": name}, "The model"), params)
    if model.settings:
        stored = model.settings.model_dump(include={"prompt", "judge"})
        params = overridden(params.model_dump() | stored, overrides, f"the settings of {name}")
    elif names.parse(name) != names.Rules() and not (profile or os.environ.get("FLEXJUDGE_PROFILE")):
        # The default profile's few words and few tokens suit only the model that it trains.
        params = overridden(params.model_dump(exclude={"prompt", "judge"}), overrides, f"the settings of {name}")
    return model, params


def registered(registry: Registry, version: Released) -> Model:
    """Its weights are fetched and verified only if it has to be run."""
    checkpoint, evidence = registry.checkpoint(version), registry.evidence(version)
    return Model(
        name=f"v{version.version}",
        open=in_process(checkpoint.folder),
        weights=version.weights,
        modalities=frozenset(Evidence.decode(evidence.read(EVIDENCE_FILE), evidence.uri()).base_modalities),
        settings=JudgeSettings.decode(checkpoint.read(JUDGE_FILE), checkpoint.uri(JUDGE_FILE)),
    )


def base_model(student: ModelParams) -> Model:
    """Always a hub model or a folder. Probes are held against it, so a tuned base would hide what it had lost."""
    model_folder(student.model, student.revision, weights=False)
    return replace(find_model(student.model, student.revision), name="base")


def origin_of(name: str, model: Model) -> ModelOrigin:
    return ModelOrigin(name=name, revision=model.revision, weights=model.weights)
