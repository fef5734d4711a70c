"""Import a judge that was made elsewhere: measure it, gate it and register it, so that the next must beat it."""

import tempfile
from dataclasses import replace
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.evaluation.exam import exam_of, refuse_overlap, trained_on
from flexjudge.evaluation.suites import load_suites
from flexjudge.models.backend import Model
from flexjudge.models.finding import find_model, local_model, model_folder
from flexjudge.params import references
from flexjudge.params.load import load_policy
from flexjudge.params.profile import ModelParams, Params
from flexjudge.params.stages import EvaluateStage
from flexjudge.records.files import write_rows
from flexjudge.records.lineage import FINGERPRINTS_FILE, LINEAGE_FILE, Lineage, ModelOrigin
from flexjudge.records.releases import HOSTED_FILE, Hosted
from flexjudge.registry.chain import now
from flexjudge.registry.registration import check_reachable
from flexjudge.registry.versions import Registry
from flexjudge.release.lineup import examine
from flexjudge.release.recording import Registration, record_judge
from flexjudge.store.bundles import MANIFEST_FILE, Manifest
from flexjudge.store.workspace import Workspace
from flexjudge.training.export import copy_model, seal


def import_judge(workspace: Workspace, name: str, revision: str | None, params: Params) -> Registration:
    """The version is the model with the prompt and judge settings in `params`."""
    registry, stage = Registry(workspace, params.registry.name), EvaluateStage.of(params)
    check_reachable(registry)
    policy, suites = load_policy(params.gate.policy), load_suites(workspace, params.evaluate)
    with tempfile.TemporaryDirectory(dir=workspace.home) as scratch:
        checkpoint, training, evidence = (Path(scratch, part) for part in ("checkpoint", "training", "evidence"))
        candidate = _packed(workspace, name, revision, params, checkpoint)
        _note_what_it_was_trained_on(registry, checkpoint, training)
        refuse_overlap(exam_of(suites), training, name)
        examine(workspace, candidate, suites, evidence, stage, policy)
        lineage = Lineage(
            params=params.model_dump(mode="json", include={*EvaluateStage.model_fields, "prompt", "judge"}),
            imported=ModelOrigin(name=name, revision=candidate.revision, weights=candidate.weights),
            kfp_run=None,
            environment=workspace.environment(),
        )
        lineage.save(training / LINEAGE_FILE)
        return record_judge(registry, checkpoint, training, evidence)


def _note_what_it_was_trained_on(registry: Registry, checkpoint: Path, training: Path) -> None:
    """That is known where it has the tensors of one of our own versions, under other settings."""

    def tensors(manifest: Manifest) -> set[str]:
        return {digest for name, digest in manifest.files.items() if name.endswith(".safetensors")}

    if not (imported := tensors(Manifest.load(checkpoint / MANIFEST_FILE))):
        return
    for version in registry.versions():
        if not version.freed and tensors(registry.checkpoint(version).manifest()) == imported:
            write_rows(training / FINGERPRINTS_FILE, trained_on(registry.training(version).folder()))
            return


def _packed(workspace: Workspace, name: str, revision: str | None, params: Params, checkpoint: Path) -> Model:
    """Seal the model with its settings, so that its digest changes with either."""
    checkpoint.mkdir()
    named = ModelParams.named(name, revision)
    match named.reference:
        case references.Endpoint(url):
            # Nothing tells one day's model from another's, so with no revision given each import is a new version.
            revision = revision or f"imported {now():%Y-%m-%d %H:%M:%S} UTC"
            model = find_model(workspace, named.model_copy(update={"revision": revision}))
            Hosted(url=url, revision=model.revision).save(checkpoint / HOSTED_FILE)
            weights = seal(checkpoint, params.settings, is_judge=False)
            return replace(model, weights=weights, settings=params.settings)
        case references.Folder() | references.Hub():
            source, commit = model_folder(named)
            copy_model(source, params.judge.media, checkpoint)
            seal(checkpoint, params.settings)
            return replace(local_model(checkpoint), revision=commit)
        case _:
            raise InputError(f"{name} cannot be imported. Name a model's folder, a hub id or an endpoint's URL.")
