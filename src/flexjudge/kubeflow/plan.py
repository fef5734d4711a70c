"""Before a run: check its input, pin what it names, and work out what each stage depends on."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from flexjudge.errors import InputError
from flexjudge.evaluation.suites import load_suites
from flexjudge.judge import names
from flexjudge.judge.hardware import require_gpu
from flexjudge.judge.models import modalities_of, model_folder
from flexjudge.params.load import load_policy
from flexjudge.params.profile import STAGE_SECTIONS, ModelParams, Params
from flexjudge.params.sources import Source
from flexjudge.records.base import digest_of
from flexjudge.records.items import MEDIA_KINDS, Item
from flexjudge.records.plans import Plan
from flexjudge.registry.models import resolve
from flexjudge.registry.registration import check_reachable
from flexjudge.registry.versions import Registry
from flexjudge.sources.load import benchmark_of, describe, local_path, open_source, resolve_revision
from flexjudge.store.bundles import manifest_of, sealed_digest

M = TypeVar("M", bound=ModelParams)
S = TypeVar("S", bound=Source)


@dataclass(frozen=True)
class Planner:
    versioned: bool = False
    """Whether the workspace's files come from DVC when the tasks run. Their hashes then stand for their content."""

    def retrain(self, params: Params) -> dict[str, Plan]:
        policy = load_policy(params.gate.policy)
        if unknown := policy.suites.keys() - params.evaluate.sources.keys():
            raise InputError(f"The policy {params.gate.policy} names the suite {min(unknown)}, which evaluate lacks.")
        evaluate = params.evaluate.model_copy(
            update={
                kind: {name: self.source(s) for name, s in getattr(params.evaluate, kind).items()}
                for kind in ("suites", "probes")
            }
        )
        distill = params.distill.model_copy(update={"prompts": self.source(params.distill.prompts)})
        prompts = None if self.versioned else describe("prompts", open_source(distill.prompts, Item))
        suites = [] if self.versioned else [suite.facts for suite in load_suites(evaluate)]
        (student, base), (teacher, teacher_digest) = (
            self.model(params.student, params),
            self.model(params.teacher, params),
        )
        if suites:
            takes = modalities_of(model_folder(student.model, student.revision, weights=False)[0])
            for facts in suites:
                if lacking := set(MEDIA_KINDS) & set(facts.modalities) - takes:
                    raise InputError(f"{facts.name} has {min(lacking)}, which {student.model} does not take.")
        pinned = params.model_copy(
            update={"student": student, "teacher": teacher, "distill": distill, "evaluate": evaluate}
        )
        curation = [base, suites]
        inputs = {
            "distill": [prompts, teacher_digest, distill.stop_early and curation],
            "curate": curation,
            "train": base,
            "evaluate": curation,
        }
        plans = {
            stage: stage_plan(pinned, stage, inputs.get(stage))
            for stage in STAGE_SECTIONS
            if stage in (*inputs, "register")
        }
        return plans | {"evaluate": plans["evaluate"].model_copy(update={"policy": policy.model_dump(mode="json")})}

    def source(self, source: S) -> S:
        """A public data set from the hub is pinned to its commit."""
        benchmark = benchmark_of(source)
        if benchmark is None or source.folder:
            return source
        return source.model_copy(update={"revision": resolve_revision(benchmark, source.revision)})

    def model(self, model: M, params: Params) -> tuple[M, str | None]:
        """The model with its name or revision pinned, and what identifies its content."""
        if self.versioned and is_workspace_path(model.model):
            return model, None
        if isinstance(names.parse(model.model), names.Folder | names.Hub):
            folder, commit = model_folder(model.model, model.revision, weights=False)
            return model.model_copy(update={"revision": commit}), commit or sealed_digest(folder)
        found = resolve(model, params)
        return model.model_copy(
            update={"model": found.name} if isinstance(names.parse(model.model), names.Registered) else {}
        ), found.weights or found.revision


def stage_plan(params: Params, stage: str, inputs: Any = None) -> Plan:
    return Plan(params=params.sections(stage), inputs=digest_of([_code(), inputs]))


def check_this_machine(params: Params) -> None:
    """What would otherwise fail only after hours of a local run."""
    needs = {"train.gpu": params.train.gpu, "engine: vllm": "vllm" in (params.teacher.engine, params.judge.engine)}
    for setting in (setting for setting, needed in needs.items() if needed):
        require_gpu(setting)
    if os.environ.get("MLFLOW_TRACKING_URI") or os.environ.get("FLEXJUDGE_STORE"):
        registry = Registry(params.registry.name)
        check_reachable(registry)
        registry.log()


def is_workspace_path(model: str) -> bool:
    reference = names.parse(model)
    return isinstance(reference, names.Folder | names.Recording) and not reference.path.is_absolute()


def workspace_paths(sources: Iterable[Source] = (), models: Iterable[ModelParams] = ()) -> list[str]:
    """The relative paths among these, which a pod has only if it fetches them."""
    paths = [str(path) for source in sources if (path := local_path(source)) and not path.is_absolute()]
    return paths + [model.model for model in models if is_workspace_path(model.model)]


@cache
def _code() -> str:
    package = Path(__file__).parents[1]
    return manifest_of({path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}).digest
