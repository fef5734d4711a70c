"""Fill in a pipeline's parameters, for this machine or for a cluster."""

from dataclasses import dataclass, replace
from typing import Literal

from flexjudge.errors import InputError
from flexjudge.params import references
from flexjudge.params.load import load_policy
from flexjudge.params.profile import Params
from flexjudge.params.stages import DistillStage, ReleaseStage
from flexjudge.pipeline.lookup import Lookup, Needs
from flexjudge.pipeline.parameters import (
    CheckParameters,
    PodParameters,
    PreferenceParameters,
    PromoteParameters,
    RetrainParameters,
    StagePlans,
    SweepParameters,
    TrialParameters,
)
from flexjudge.pipeline.plan import Planner, Plans, can_change_unseen, stage_plan, workspace_paths
from flexjudge.records.base import digest_of
from flexjudge.records.plans import Plan, as_argument
from flexjudge.registry.versions import Registry
from flexjudge.release.promotion import Promotion
from flexjudge.release.prospects import require_keys
from flexjudge.release.recalibrating import with_champions_samples
from flexjudge.stages.preflight import MachineStage
from flexjudge.store.dvc import read_pins
from flexjudge.store.workspace import Workspace

ImageRole = Literal["ops", "train", "infer"]


@dataclass(frozen=True)
class Launch:
    workspace: Workspace
    on_cluster: bool = False
    data_rev: str | None = None
    recurring: bool = False

    @property
    def revision(self) -> str | None:
        """Where the data comes from DVC, and not from the workspace as it is."""
        return self.data_rev or ("HEAD" if self.on_cluster else None)

    def retrain(self, params: Params, promote: bool) -> RetrainParameters:
        if promote and not self.on_cluster:
            require_keys(Registry(self.workspace, params.registry.name), load_policy(params.gate.policy))
        if not self.on_cluster:
            evaluate = with_champions_samples(Registry(self.workspace, params.registry.name), params.evaluate)
            params = params.model_copy(update={"evaluate": evaluate})
        plans = self._planner.retrain(params, promote=promote)
        lookup = self._lookup([params], plans.evaluate).model_copy(update={"promotes": promote})
        # Fanning out pays only where pods run side by side, and only for a teacher whose replies are cached.
        shards = range(params.distill.shards) if self.on_cluster and params.teacher.is_a_model else ()
        stage_plans = self._stage_plans(plans, params, lookup)
        return RetrainParameters(
            **dict(stage_plans),
            lookup_plan=_lookup_argument(lookup, [stage_plans.train_plan]),
            shards=[str(shard) for shard in shards],
            suites=list(params.evaluate.sources) if self.on_cluster else [],
            promote=promote,
            pods=self._pods(params),
        )

    def sweep(self, key: str, settings: dict[str, Params]) -> SweepParameters:
        """Each trial is measured on one half of the suites, and the winner is gated on the other."""
        first = next(iter(settings.values()))
        if any((params.evaluate, params.registry) != (first.evaluate, first.registry) for params in settings.values()):
            raise InputError(f"Trials must share their suites and registry to be compared, so {key} cannot be swept.")
        planned = {value: self._trial_plans(params) for value, params in settings.items()}
        lookup = self._lookup(list(settings.values()), next(iter(planned.values())).evaluate)
        trials = [
            TrialParameters(setting=value, **dict(self._stage_plans(plans, settings[value], lookup)))
            for value, plans in planned.items()
        ]
        lookup_plan = _lookup_argument(lookup, [trial.train_plan for trial in trials])
        return SweepParameters(key=key, trials=trials, lookup_plan=lookup_plan, pods=self._pods(first))

    def preferences(self, params: Params) -> PreferenceParameters:
        plan, wanted = self._planner.preferences(params), params.preferences
        assert wanted
        paths = workspace_paths([wanted.prompts], [wanted.policy, wanted.base or wanted.policy])
        lookup = self._lookup_of(params, Needs(distill=paths, train=paths), can_change_unseen(wanted.policy))
        argument = _keyed("policy", self._placed(plan, params, "train")).argument()
        lookup_plan = _lookup_argument(lookup, [argument])
        return PreferenceParameters(plan=argument, lookup_plan=lookup_plan, pods=self._pods(params))

    def promote(self, params: Params, asked: Promotion) -> PromoteParameters:
        plan = self._signed(self._placed(stage_plan(ReleaseStage.of(params)), params, "ops"))
        return PromoteParameters(plan=plan.argument(), request=as_argument(asked.model_dump()), pods=self._pods(params))

    def check(self, params: Params) -> CheckParameters:
        lookup = self._lookup_of(params, Needs(train=workspace_paths(models=[params.student, params.teacher])), False)
        plan = Plan(params=MachineStage.of(params).model_dump(mode="json")).argument()
        return CheckParameters(plan=plan, data=lookup.data(lookup.pins).train, pods=self._pods(params))

    @property
    def _planner(self) -> Planner:
        return Planner(self.workspace, versioned=self.revision is not None)

    def _trial_plans(self, params: Params) -> Plans:
        holdout = params.model_copy(update={"evaluate": params.evaluate.model_copy(update={"half": "holdout"})})
        return replace(self._planner.retrain(params), evaluate=self._planner.retrain(holdout).evaluate)

    def _stage_plans(self, plans: Plans, params: Params, lookup: Lookup) -> StagePlans:
        data = lookup.data(lookup.pins)
        distill = _keyed("distill", self._placed(plans.distill, params, "infer"), data.distill)
        curate = _keyed("curate", self._placed(plans.curate, params, "ops"), data.curate, distill.key)
        train = _keyed("train", self._placed(plans.train, params, "train"), data.train, curate.key)
        return StagePlans(
            distill_plan=distill.argument(),
            curate_plan=curate.argument(),
            train_plan=train.argument(),
            evaluate_plan=self._placed(plans.evaluate, params, "infer").argument(),
            register_plan=self._signed(self._placed(plans.register, params, "ops")).argument(),
        )

    def _placed(self, plan: Plan, params: Params, image: ImageRole) -> Plan:
        """A pod cannot tell which image it runs in."""
        if not (self.on_cluster and params.cluster.images):
            return plan
        return plan.with_environment({"FLEXJUDGE_IMAGE": getattr(params.cluster.images, image)})

    def _signed(self, plan: Plan) -> Plan:
        """Who submitted, and from which commit. That goes only to tasks that are never cached."""
        if not self.on_cluster:
            return plan
        known, where = {"FLEXJUDGE_ACTOR": f"{self.workspace.actor}, through a pipeline"}, self.workspace.environment()
        if where.git_commit:
            known["FLEXJUDGE_COMMIT"] = f"{where.git_commit}-dirty" if where.git_dirty else where.git_commit
        return plan.with_environment(known)

    def _lookup(self, trials: list[Params], evaluation: Plan) -> Lookup:
        distill, train, evaluate = [], [], []
        for params in trials:
            suites = workspace_paths(params.evaluate.all_items, [params.student])
            distill += workspace_paths([params.distill.prompts], [params.teacher])
            stage = DistillStage.of(params)
            distill += suites if stage.quota else []
            distill += workspace_paths(params.evaluate.sources.values()) if stage.screen else []
            distill += workspace_paths(models=[params.student]) if stage.goal else []
            train += workspace_paths(models=[params.student])
            evaluate += suites
        ask_anew = any(can_change_unseen(params.teacher) for params in trials)
        labels = [pool.labels for pool in trials[0].evaluate.pools.values()]
        needs = Needs(distill=distill, train=train, evaluate=evaluate, labels=labels)
        lookup = self._lookup_of(trials[0], needs, ask_anew)
        return lookup.model_copy(update={"evaluation": evaluation}) if self.revision else lookup

    def _lookup_of(self, params: Params, needs: Needs, ask_anew: bool) -> Lookup:
        lookup = Lookup(name=params.registry.name if self.on_cluster else None, needs=needs, ask_anew=ask_anew)
        if not (self.revision and (needs.paths or needs.labels)):
            return lookup
        repository = params.cluster.repository if self.recurring else None
        pins, commit = read_pins(self.revision, repository)
        revision = self.revision if repository else commit
        needed = pins.covering(needs.paths + pins.tracked(needs.labels))
        return lookup.model_copy(update={"repository": repository, "revision": revision, "pins": needed})

    def _pods(self, params: Params) -> PodParameters | None:
        cluster = params.cluster
        if not self.on_cluster:
            return None
        if cluster.images is None:
            raise InputError("Name the images by digest: `--images images.json` from `make images`, or cluster.images.")
        if params.train.gpu and not cluster.gpus.train:
            raise InputError("The profile sets train.gpu, but cluster.gpus.train is 0.")
        served = isinstance(params.teacher.reference, references.Endpoint)
        return PodParameters(
            ops_image=cluster.images.ops,
            train_image=cluster.images.train,
            infer_image=cluster.images.infer,
            teacher_gpus="0" if served else str(cluster.gpus.teacher),
            train_gpus=str(cluster.gpus.train),
            judge_gpus=str(cluster.gpus.judge),
            accelerator=cluster.accelerator,
            teacher_cpu=cluster.cpu.teacher,
            train_cpu=cluster.cpu.train,
            judge_cpu=cluster.cpu.judge,
            teacher_memory=cluster.memory.teacher,
            train_memory=cluster.memory.train,
            judge_memory=cluster.memory.judge,
            node_selector=cluster.node_selector,
            tolerations=cluster.tolerations,
            cache_volume=cluster.cache_volume,
            secret=cluster.secret,
        )


def _lookup_argument(lookup: Lookup, training_plans: list[str]) -> str:
    keys = [Plan.model_validate_json(plan).key for plan in training_plans]
    return as_argument(lookup.model_copy(update={"training_keys": keys}).model_dump())


def _keyed(stage: str, plan: Plan, *upstream: str) -> Plan:
    return plan.model_copy(update={"key": f"{stage}-{digest_of([plan, upstream])}"})
