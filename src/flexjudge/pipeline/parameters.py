"""The parameters of each compiled pipeline. Plans and requests are JSON, since KFP would alter a dict."""

from typing import Any

from flexjudge.records.base import Record


class PodParameters(Record):
    """What every pipeline takes on a cluster."""

    ops_image: str
    train_image: str
    infer_image: str
    teacher_gpus: str
    train_gpus: str
    judge_gpus: str
    accelerator: str
    teacher_cpu: str
    train_cpu: str
    judge_cpu: str
    teacher_memory: str
    train_memory: str
    judge_memory: str
    node_selector: dict[str, str]
    tolerations: tuple[dict[str, Any], ...]
    cache_volume: str
    secret: str


class Parameters(Record):
    pods: PodParameters | None

    def for_kfp(self) -> dict[str, Any]:
        own = self.model_dump(mode="json")
        pods = own.pop("pods") or {}
        return {**own, **pods}


class StagePlans(Record):
    distill_plan: str
    curate_plan: str
    train_plan: str
    evaluate_plan: str
    register_plan: str


class RetrainParameters(Parameters, StagePlans):
    lookup_plan: str
    shards: list[str]
    suites: list[str]
    promote: bool


class TrialParameters(StagePlans):
    setting: str


class SweepParameters(Parameters):
    lookup_plan: str
    key: str
    trials: list[TrialParameters]


class PreferenceParameters(Parameters):
    lookup_plan: str
    plan: str


class CheckParameters(Parameters):
    plan: str
    data: str


class PromoteParameters(Parameters):
    plan: str
    request: str
