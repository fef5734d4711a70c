"""Before a run: check its input, pin what it names, and work out what each stage depends on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from flexjudge.errors import InputError
from flexjudge.evaluation.size import require_decidable
from flexjudge.evaluation.suites import load_suites
from flexjudge.models.finding import modalities_of, model_folder
from flexjudge.params import references
from flexjudge.params.load import load_policy
from flexjudge.params.policy import Policy
from flexjudge.params.profile import ModelParams, Params, PreferenceParams, RegistryParams
from flexjudge.params.sources import Source
from flexjudge.params.stages import (
    CurateStage,
    DistillStage,
    EvaluateStage,
    PreferenceStage,
    ReleaseStage,
    Stage,
    TrainStage,
)
from flexjudge.pipeline.code import code_digest
from flexjudge.records.base import digest_of
from flexjudge.records.evidence import SuiteFacts
from flexjudge.records.items import MEDIA_KINDS, Question
from flexjudge.records.lineage import DataSet
from flexjudge.records.plans import Plan
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow.mirror import check_reachable
from flexjudge.release.opening import resolve
from flexjudge.release.prospects import require_prospects
from flexjudge.release.recalibrating import require_samples
from flexjudge.sources.load import benchmark_of, describe, local_path, open_source, resolve_revision
from flexjudge.stages.distill import prompt_kind
from flexjudge.stages.preflight import check_run, check_training
from flexjudge.store.bundles import sealed_digest
from flexjudge.store.workspace import Workspace

M = TypeVar("M", bound=ModelParams)
S = TypeVar("S", bound=Source)

_MODULES: dict[type[Stage], tuple[str, ...]] = {
    DistillStage: ("flexjudge.stages.distill",),
    CurateStage: ("flexjudge.stages.curate",),
    TrainStage: ("flexjudge.stages.train", "flexjudge.pipeline.checkpoints"),
    EvaluateStage: ("flexjudge.stages.evaluate",),
    PreferenceStage: ("flexjudge.stages.preferences", "flexjudge.pipeline.checkpoints"),
    ReleaseStage: (),
}
"""Where the work of each plan's cached tasks starts. Registering and promoting are never cached."""


@dataclass(frozen=True)
class Plans:
    """One for each stage of a retraining. The gate needs none, since the evidence holds its policy."""

    distill: Plan
    curate: Plan
    train: Plan
    evaluate: Plan
    register: Plan


@dataclass(frozen=True)
class Planner:
    workspace: Workspace
    versioned: bool = False
    """Whether the workspace's files come from DVC when the tasks run. Their hashes then stand for their content."""

    def retrain(self, params: Params, policy: Policy | None = None, promote: bool = False) -> Plans:
        policy = policy or load_policy(params.gate.policy)
        if unknown := policy.suites.keys() - params.evaluate.sources.keys():
            raise InputError(f"The policy {params.gate.policy} names the suite {min(unknown)}, which evaluate lacks.")
        self._require_trainable_pictures(params)
        params = self._with_pinned_sources(params)
        prompts = self._described_prompts(DistillStage.of(params))
        suites = self._checked_suites(params, policy, promote)
        student, base = self._pinned(params.student, params.registry)
        teacher, teachers_content = self._pinned(params.teacher, params.registry)
        params = params.model_copy(update={"student": student, "teacher": teacher})
        # Curation reads the base's tokenizer and the suites. So does a distillation that looks ahead to it.
        curation = [base, suites]
        distill = DistillStage.of(params)
        foreseen = curation if distill.quota else suites if distill.screen else None
        return Plans(
            distill=stage_plan(distill, [prompts, teachers_content, foreseen]),
            curate=stage_plan(CurateStage.of(params), curation),
            train=stage_plan(TrainStage.of(params), base),
            evaluate=stage_plan(EvaluateStage.of(params), curation, policy),
            register=stage_plan(ReleaseStage.of(params)),
        )

    def preferences(self, params: Params) -> Plan:
        if not (wanted := params.preferences):
            raise InputError("The profile has no `preferences` section, which names the policy and its prompts.")
        if not isinstance(wanted.judge.reference, references.RegisteredVersion):
            raise InputError("preferences.judge must be a version or @champion, so that the lineage can name it.")
        if not isinstance((wanted.base or wanted.policy).reference, references.Folder | references.Hub):
            raise InputError("A served policy can be sampled but not tuned. Name its weights in preferences.base.")
        prompts = self._pinned_source(wanted.prompts)
        pinned: dict[str, object] = {"prompts": prompts}
        contents: list[object] = [self._described(prompts, Question)]
        for role in ("policy", "base", "judge"):
            if model := getattr(wanted, role):
                pinned[role], content = self._pinned(model, params.registry)
                contents.append(content)
        stage = PreferenceStage(preferences=wanted.model_copy(update=pinned), registry=params.registry)
        return stage_plan(stage, contents)

    def _require_trainable_pictures(self, params: Params) -> None:
        """Training would find this out only after the teacher's work."""
        if not params.curate.printed_rows:
            return
        if params.train.zero == 3 and not params.curate.images:
            raise InputError(
                "curate.printed_rows mixes rows with and without images, which ZeRO-3 cannot train. Set train.zero=2."
            )
        if not self.versioned and "image" not in modalities_of(model_folder(params.student, weights=False)[0]):
            raise InputError(f"curate.printed_rows adds rows with images, which {params.student.model} does not take.")

    def _with_pinned_sources(self, params: Params) -> Params:
        suites = {name: self._pinned_source(source) for name, source in params.evaluate.suites.items()}
        probes = {name: self._pinned_source(source) for name, source in params.evaluate.probes.items()}
        pools = {name: self._pinned_source(source) for name, source in params.evaluate.pools.items()}
        evaluate = params.evaluate.model_copy(update={"suites": suites, "probes": probes, "pools": pools})
        distill = params.distill.model_copy(update={"prompts": self._pinned_source(params.distill.prompts)})
        return params.model_copy(update={"evaluate": evaluate, "distill": distill})

    def _pinned_source(self, source: S) -> S:
        """A public data set from the hub is pinned to its commit."""
        benchmark = benchmark_of(source)
        if benchmark is None or source.folder:
            return source
        return source.model_copy(update={"revision": resolve_revision(benchmark, source.revision)})

    def _described(self, source: Source, kind: type[Question]) -> DataSet | None:
        return None if self.versioned else describe("prompts", open_source(self.workspace, source, kind))

    def _described_prompts(self, stage: DistillStage) -> DataSet | None:
        return None if self.versioned else self._described(stage.distill.prompts, prompt_kind(stage))

    def _checked_suites(self, params: Params, policy: Policy, promote: bool) -> list[SuiteFacts]:
        if self.versioned:
            return []
        suites = load_suites(self.workspace, params.evaluate)
        base_folder, _ = model_folder(params.student, weights=False)
        for suite in suites:
            if lacking := set(MEDIA_KINDS) & set(suite.facts.modalities) - modalities_of(base_folder):
                raise InputError(f"{suite.facts.name} has {min(lacking)}, which {params.student.model} does not take.")
        require_decidable(suites, policy)
        require_samples(Registry(self.workspace, params.registry.name), params.evaluate)
        # A dry run lists the obstacles itself.
        if not self.workspace.read_only:
            require_prospects(Registry(self.workspace, params.registry.name), suites, policy, promote)
        return [suite.facts for suite in suites]

    def _pinned(self, model: M, registry: RegistryParams) -> tuple[M, str | None]:
        """The model with its name or revision pinned, and what identifies its content."""
        if self.versioned and _is_workspace_path(model):
            return model, None
        match model.reference:
            case references.Folder() | references.Hub():
                folder, commit = model_folder(model, weights=False)
                return model.model_copy(update={"revision": commit}), commit or sealed_digest(folder)
            case references.RegisteredVersion():
                version = resolve(self.workspace, model, registry)
                return model.as_version(version.name), version.weights
            case _:
                return model, resolve(self.workspace, model, registry).revision


def stage_plan(params: Stage, inputs: object = None, policy: Policy | None = None) -> Plan:
    return Plan(
        params=params.model_dump(mode="json"),
        inputs=digest_of([code_digest(*_MODULES[type(params)]), inputs]),
        policy=policy.model_dump(mode="json") if policy else {},
    )


def can_change_unseen(model: ModelParams) -> bool:
    """Nothing tells when the model behind an endpoint is replaced, unless the user keeps a revision for it."""
    return isinstance(model.reference, references.Endpoint) and model.revision is None


def check_this_machine(workspace: Workspace, params: Params) -> None:
    """What would otherwise fail only after hours of a local run."""
    check_run(workspace, params)
    _check_services(workspace, params.registry.name)


def check_this_machine_for_dpo(workspace: Workspace, wanted: PreferenceParams) -> None:
    """Tuning starts only once every answer has been sampled and judged."""
    check_training(workspace, wanted.base or wanted.policy, wanted.train, workspace.path)
    _check_services(workspace, wanted.name)


def _check_services(workspace: Workspace, registry_name: str) -> None:
    if workspace.mlflow_uri or workspace.store_location:
        check_reachable(workspace, registry_name)


def workspace_paths(sources: Iterable[Source] = (), models: Iterable[ModelParams] = ()) -> list[str]:
    """The relative paths among these, which a pod has only if it fetches them."""
    paths = [str(path) for source in sources if (path := local_path(source)) and not path.is_absolute()]
    return paths + [model.model for model in models if _is_workspace_path(model)]


def all_workspace_paths(params: Params) -> list[str]:
    """Those that a retraining reads."""
    return workspace_paths([params.distill.prompts, *params.evaluate.all_items], [params.student, params.teacher])


def _is_workspace_path(model: ModelParams) -> bool:
    reference = model.reference
    return isinstance(reference, references.Folder | references.Recording) and not reference.path.is_absolute()
