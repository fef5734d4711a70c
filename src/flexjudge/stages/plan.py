"""Before a run: check its input, pin what it names, and work out what each stage depends on."""

import os
from pathlib import Path
from typing import Any

import flexjudge
from flexjudge.errors import InputError
from flexjudge.evaluation.suites import load_suites
from flexjudge.judge.media import decode
from flexjudge.judge.models import has_files, is_registered, modalities_of, model_folder
from flexjudge.params.load import load_policy
from flexjudge.params.profile import STAGE_SECTIONS, ModelParams, Params
from flexjudge.records.base import digest_of
from flexjudge.records.items import MEDIA_KINDS, Item
from flexjudge.registry.registration import check_reachable
from flexjudge.registry.versions import Registry
from flexjudge.stages.models import resolve
from flexjudge.store.bundles import manifest_of, sealed_digest
from flexjudge.synthetic.sources import describe, load_items


def plan(params: Params) -> dict[str, dict[str, Any]]:
    """Each stage's settings with the digests of its inputs. KFP's cache sees these, and not what a path holds."""
    policy = load_policy(params.gate.policy)
    prompts = describe("prompts", params.distill.prompts, load_items(params.distill.prompts, Item))
    suites = load_suites(params.evaluate)
    for media in {media for suite in suites for item in suite.items for media in item.all_media()}:
        decode(media, params.judge.media)
    if unknown := policy.suites.keys() - {suite.facts.name for suite in suites}:
        raise InputError(f"The policy {params.gate.policy} names the suite {min(unknown)}, which evaluate lacks.")
    folder, commit = model_folder(params.student.model, params.student.revision, weights=False)
    for suite in suites:
        if lacking := set(MEDIA_KINDS) & set(suite.facts.modalities) - modalities_of(folder):
            raise InputError(f"{suite.facts.name} has {min(lacking)}, which {params.student.model} does not take.")
    if os.environ.get("MLFLOW_TRACKING_URI") or os.environ.get("FLEXJUDGE_STORE"):
        registry = Registry(params.registry.name)
        check_reachable(registry)
        registry.log()
    teacher, teacher_digest = _pinned_teacher(params)
    pinned = params.model_copy(
        update={"teacher": teacher, "student": params.student.model_copy(update={"revision": commit})}
    )
    package = Path(flexjudge.__file__).parent
    code = manifest_of({path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}).digest
    base = commit or sealed_digest(folder)
    inputs = {"distill": [prompts, teacher_digest], "curate": base, "train": base}
    stages = {
        stage: {"params": pinned.sections(stage), "inputs": digest_of([code, inputs.get(stage)])}
        for stage in STAGE_SECTIONS
    }
    stages["evaluate"]["policy"] = policy.model_dump(mode="json")
    return stages


def _pinned_teacher(params: Params) -> tuple[ModelParams, str | None]:
    teacher = params.teacher
    if has_files(teacher.model):
        folder, commit = model_folder(teacher.model, teacher.revision, weights=False)
        return teacher.model_copy(update={"revision": commit}), commit or sealed_digest(folder)
    model = resolve(teacher, params)
    pinned = teacher.model_copy(update={"model": model.name}) if is_registered(teacher.model) else teacher
    return pinned, model.weights or model.revision
