"""The sections of a profile that each stage reads, and so those whose change runs it again."""

from typing import Self

from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.params.profile import (
    DistillParams,
    EvaluateParams,
    GateParams,
    ModelParams,
    Params,
    PreferenceParams,
    RegistryParams,
    TeacherParams,
    TrainParams,
)
from flexjudge.params.serving import ServingParams
from flexjudge.records.base import Record


class Stage(Record):
    @classmethod
    def of(cls, profile: Params) -> Self:
        return cls(**{section: getattr(profile, section) for section in cls.model_fields})


class CurateStage(Stage):
    student: ModelParams
    prompt: PromptParams
    curate: CurateParams
    evaluate: EvaluateParams


class Goal(Stage):
    """The rows that the teacher's traces are for."""

    student: ModelParams
    curate: CurateParams


class DistillStage(Stage):
    teacher: TeacherParams
    prompt: PromptParams
    distill: DistillParams
    registry: RegistryParams
    quota: CurateStage | None = None
    """What curation will ask for, where the teacher stops once that can be met."""
    goal: Goal | None = None
    """Likewise, where a sample of the prompts is to show first that it can be met."""

    @classmethod
    def of(cls, profile: Params) -> Self:
        return cls(
            teacher=profile.teacher,
            prompt=profile.prompt,
            distill=profile.distill,
            registry=profile.registry,
            quota=CurateStage.of(profile) if profile.distill.stop_early else None,
            goal=Goal.of(profile) if profile.distill.check_yield and profile.teacher.is_a_model else None,
        )


class TrainStage(Stage):
    student: ModelParams
    prompt: PromptParams
    judge: JudgeParams
    train: TrainParams

    @property
    def settings(self) -> JudgeSettings:
        return JudgeSettings(prompt=self.prompt, judge=self.judge)


class EvaluateStage(Stage):
    student: ModelParams
    evaluate: EvaluateParams
    gate: GateParams
    registry: RegistryParams


class ReleaseStage(Stage):
    """For registering and promoting."""

    registry: RegistryParams
    serving: ServingParams


class PreferenceStage(Stage):
    preferences: PreferenceParams
    registry: RegistryParams
