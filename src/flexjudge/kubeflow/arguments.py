"""The arguments of each compiled pipeline, for this machine or for a cluster."""

from dataclasses import dataclass
from typing import Any

from flexjudge.errors import InputError
from flexjudge.judge import names
from flexjudge.kubeflow.lookup import Lookup
from flexjudge.kubeflow.plan import Planner, stage_plan, workspace_paths
from flexjudge.params.profile import Params
from flexjudge.records.environment import actor, environment
from flexjudge.records.items import Question
from flexjudge.records.plans import Plan, as_argument
from flexjudge.sources.load import describe, open_source
from flexjudge.store.dvc import read_pins

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Launch:
    on_cluster: bool = False
    data_rev: str | None = None
    recurring: bool = False

    def retrain(self, params: Params, promote: bool) -> Arguments:
        plans = self._plans(params)
        # Fanning out pays only where pods run side by side, and only for a teacher whose replies are cached.
        is_model = not isinstance(names.parse(params.teacher.model), names.Rules | names.Recording)
        shards = range(params.distill.shards) if self.on_cluster and is_model else ()
        parts = {
            "shards": [str(shard) for shard in shards],
            "suites": list(params.evaluate.sources) if self.on_cluster else [],
        }
        return plans | parts | {"promote": promote, "lookup_plan": self._lookup([params])} | self._pods(params)

    def sweep(self, key: str, trials: dict[str, Params]) -> Arguments:
        """Each trial is measured on one half of the suites, and the winner is gated on the other."""
        plans = []
        for value, params in trials.items():
            if params.evaluate != (first := next(iter(trials.values()))).evaluate or params.registry != first.registry:
                raise InputError(
                    f"Trials must share their suites and registry to be compared, so {key} cannot be swept."
                )
            found = self._plans(params)
            gated = {
                name: _with_section(found[name], "evaluate", {"half": "holdout"})
                for name in ("evaluate_plan", "register_plan")
            }
            plans.append(found | gated | {"setting": value})
        return {"key": key, "trials": plans, "lookup_plan": self._lookup(list(trials.values()))} | self._pods(first)

    def preferences(self, params: Params) -> Arguments:
        if not (wanted := params.preferences):
            raise InputError("The profile has no `preferences` section, which names the policy and its prompts.")
        if not isinstance(names.parse(wanted.judge.model), names.Registered):
            raise InputError(
                "preferences.judge must be a version or @champion, so that the policy's lineage can name it."
            )
        planner = Planner(versioned=self._revision() is not None)
        (policy, base), (judge, weights) = planner.model(wanted.policy, params), planner.model(wanted.judge, params)
        if not isinstance(names.parse((wanted.base or policy).model), names.Folder | names.Hub):
            raise InputError("A served policy can be sampled but not tuned. Name its weights in preferences.base.")
        prompts = planner.source(wanted.prompts)
        pinned = params.model_copy(
            update={"preferences": wanted.model_copy(update={"policy": policy, "judge": judge, "prompts": prompts})}
        )
        inputs = [base, weights, None if planner.versioned else describe("prompts", open_source(prompts, Question))]
        needs = workspace_paths([prompts], [policy, wanted.base or policy])
        lookup = self._lookup_of(params, {"distill": needs, "evaluate": [], "train": needs})
        return {
            "plan": self._argument(stage_plan(pinned, "preferences", inputs), params, "train"),
            "lookup_plan": lookup,
        } | self._pods(params)

    def promote(self, params: Params, model: str, override: str | None) -> Arguments:
        plan = self._argument(stage_plan(params, "promote"), params, "ops", personal=True)
        return {"plan": plan, "request": as_argument({"model": model, "override": override})} | self._pods(params)

    def _plans(self, params: Params) -> dict[str, str]:
        plans = Planner(versioned=self._revision() is not None).retrain(params)
        images = {"distill": "infer", "train": "train", "evaluate": "infer"}
        return {
            f"{stage}_plan": self._argument(plan, params, images.get(stage, "ops"), stage == "register")
            for stage, plan in plans.items()
        }

    def _argument(self, plan: Plan, params: Params, image: str, personal: bool = False) -> str:
        """Who submitted, and from which commit, goes only to tasks that are never cached."""
        known = {}
        if self.on_cluster and params.cluster.images:
            known["FLEXJUDGE_IMAGE"] = getattr(params.cluster.images, image)
        if personal and self.on_cluster:
            where = environment()
            known["FLEXJUDGE_ACTOR"] = f"{actor()}, through a pipeline"
            known |= (
                {"FLEXJUDGE_COMMIT": where.git_commit + "-dirty" * bool(where.git_dirty)} if where.git_commit else {}
            )
        return plan.model_copy(update={"environment": known}).argument()

    def _revision(self) -> str | None:
        return self.data_rev or ("HEAD" if self.on_cluster else None)

    def _lookup(self, trials: list[Params]) -> str:
        needs: dict[str, list[str]] = {"distill": [], "evaluate": [], "train": []}
        for params in trials:
            evaluation = workspace_paths(params.evaluate.sources.values(), [params.student])
            needs["distill"] += (
                workspace_paths([params.distill.prompts], [params.teacher]) + evaluation * params.distill.stop_early
            )
            needs["evaluate"] += evaluation
            needs["train"] += workspace_paths(models=[params.student])
        return self._lookup_of(trials[0], needs)

    def _lookup_of(self, params: Params, needs: dict[str, list[str]]) -> str:
        revision = self._revision()
        lookup = Lookup(name=params.registry.name if self.on_cluster else None, needs=needs)
        if revision and any(needs.values()):
            repository = params.cluster.repository if self.recurring else None
            pins, commit = read_pins(revision, repository)
            pins = pins.covering([path for paths in needs.values() for path in paths])
            lookup = lookup.model_copy(
                update={"repository": repository, "revision": revision if repository else commit, "pins": pins}
            )
        return as_argument(lookup.model_dump())

    def _pods(self, params: Params) -> Arguments:
        cluster = params.cluster
        if not self.on_cluster:
            return {}
        if cluster.images is None:
            raise InputError("Name the images by digest: `--images images.json` from `make images`, or cluster.images.")
        if params.train.gpu and not cluster.gpus.train:
            raise InputError("The profile sets train.gpu, but cluster.gpus.train is 0.")
        served = isinstance(names.parse(params.teacher.model), names.Endpoint)
        return {
            **{f"{name}_image": image for name, image in cluster.images},
            **{f"{task}_gpus": "0" if task == "teacher" and served else str(count) for task, count in cluster.gpus},
            **cluster.model_dump(
                mode="json", include={"accelerator", "memory", "node_selector", "tolerations", "cache_volume", "secret"}
            ),
        }


def _with_section(argument: str, section: str, changes: dict[str, Any]) -> str:
    plan = Plan.model_validate_json(argument)
    return plan.model_copy(update={"params": plan.params | {section: plan.params[section] | changes}}).argument()
