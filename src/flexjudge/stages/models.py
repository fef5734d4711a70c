"""Resolve any name of a model, registry versions included."""

from dataclasses import replace

from flexjudge.judge.backends import Model
from flexjudge.judge.models import find_model, in_process, is_registered, model_folder
from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
from flexjudge.params.profile import ModelParams, Params
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.lineage import ModelOrigin
from flexjudge.records.releases import Released
from flexjudge.registry.versions import Registry


def resolve(model: ModelParams, params: Params) -> Model:
    if not is_registered(model.model):
        return find_model(model.model, model.revision)
    registry = Registry(params.registry.name)
    return registered(registry, registry.find(model.model).released)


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


def base_model(params: Params) -> Model:
    """Always a hub model or a folder. Probes are held against it, so a tuned base would hide what it had lost."""
    model_folder(params.student.model, params.student.revision, weights=False)
    return replace(find_model(params.student.model, params.student.revision), name="base")


def origin_of(name: str, model: Model) -> ModelOrigin:
    return ModelOrigin(name=name, revision=model.revision, weights=model.weights)
