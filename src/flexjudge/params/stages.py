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

    @property
    def sections(self) -> set[str]:
        """Those that decide its output."""
        return type(self).model_fields.keys() & Params.model_fields.keys()


class CurateStage(Stage):
    student: ModelParams
    prompt: PromptParams
    curate: CurateParams
    evaluate: EvaluateParams

    @property
    def is_text_alone(self) -> bool:
        return self.curate.is_text_alone


class Goal(Stage):
    """The rows that the teacher's traces are for."""

    student: ModelParams
    curate: CurateParams


class Screen(Record):
    """What makes curation drop a prompt, whatever the teacher says of it."""

    evaluate: EvaluateParams
    images: bool

    @property
    def is_text_alone(self) -> bool:
        return not self.images


class DistillStage(Stage):
    teacher: TeacherParams
    prompt: PromptParams
    distill: DistillParams
    registry: RegistryParams
    quota: CurateStage | None = None
    """What curation will ask for, where the teacher stops once that can be met."""
    goal: Goal | None = None
    """Likewise, where a sample of the prompts is to show first that it can be met."""
    screen: Screen | None = None
    """Where asking the teacher costs something."""

    @classmethod
    def of(cls, profile: Params) -> Self:
        # The items for thresholds are few, and change with the champion, so only curation looks for them.
        suites = profile.evaluate.model_copy(update={"calibration": None, "cascade": None})
        screen = Screen(evaluate=suites, images=profile.curate.images)
        return cls(
            teacher=profile.teacher,
            prompt=profile.prompt,
            distill=profile.distill,
            registry=profile.registry,
            quota=CurateStage.of(profile) if profile.distill.stop_early else None,
            goal=Goal.of(profile) if profile.distill.check_yield and profile.teacher.is_a_model else None,
            screen=screen if profile.teacher.is_a_model else None,
        )

    @property
    def sections(self) -> set[str]:
        for_quota = self.quota.sections if self.quota else set()
        return super().sections | for_quota | ({"curate", "evaluate"} if self.screen else set())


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
