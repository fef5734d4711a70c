"""A profile: every setting of one retraining."""

from typing import Annotated, Any, Literal, Self, get_type_hints

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from flexjudge.params.judge import Decoding, JudgeParams, JudgeSettings, ModelName, PromptParams
from flexjudge.params.section import Named, Section, Share, Slug
from flexjudge.params.serving import ServingParams


class Source(Section):
    """Where items come from."""

    source: str = Field(min_length=1)
    """A file, or `generated:scenes`, `generated:images`, `generated:videos` or `generated:sounds`."""
    limit: PositiveInt | None = None
    """How many items to generate, or to take from the top of the file."""
    seed: NonNegativeInt = 0
    licence: str | None = None
    """Shown on the model card."""


class SuiteParams(Source):
    needs_media: bool = False
    """The right answer cannot be told without the media, so the judge must do worse when it is withheld."""
    adversarial: bool = False
    """The items were picked because judges get them wrong, so an honest judge may score below chance."""


class ModelParams(Section):
    model: ModelName
    revision: str | None = None
    """A hub branch, tag or commit. The commit that it stood for is recorded."""


class TeacherParams(ModelParams):
    decoding: Decoding = Decoding(temperature=0.1)


class DistillParams(Section):
    prompts: Source
    batch_size: PositiveInt = 32


class CurateParams(Section):
    rows: PositiveInt = 1000
    pick: Literal["longest", "random"] = "longest"
    max_tokens: PositiveInt = 4096
    """A row whose prompt and completion are longer than this is dropped, never cut."""
    seed: NonNegativeInt = 0


class TrainParams(Section):
    learning_rate: PositiveFloat = 1e-5
    schedule: Literal["linear", "cosine"] = "cosine"
    warmup: Annotated[Share, Field(lt=1)] = 0.05
    epochs: PositiveFloat = 1
    batch_size: PositiveInt = 2
    accumulation: PositiveInt = 1
    weight_decay: float = Field(default=0, ge=0)
    embeddings: bool = False
    """Whether the token embeddings and the output head are trained with the decoder layers."""
    seed: NonNegativeInt = 0


class EvaluateParams(Section):
    suites: Annotated[dict[Slug, SuiteParams], Named] = Field(min_length=1)
    probes: Annotated[dict[Slug, Source], Named] = {}
    batch_size: PositiveInt = 32

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if shared := self.suites.keys() & self.probes.keys():
            raise ValueError(f"{min(shared)} names both a suite and a probe.")
        return self


class GateParams(Section):
    policy: str = "default"
    """A name in `params/policies/`, or a file."""


class RegistryParams(Section):
    name: Slug = "flexjudge"


# No field has a class-level default, so a stage that reads a section it was not given fails at once.
class Params(Section):
    student: ModelParams
    teacher: TeacherParams
    prompt: PromptParams = Field(default_factory=PromptParams)
    judge: JudgeParams = Field(default_factory=JudgeParams)
    distill: DistillParams
    curate: CurateParams = Field(default_factory=CurateParams)
    train: TrainParams = Field(default_factory=TrainParams)
    evaluate: EvaluateParams
    gate: GateParams = Field(default_factory=GateParams)
    registry: RegistryParams = Field(default_factory=RegistryParams)
    serving: ServingParams = Field(default_factory=ServingParams)

    @property
    def settings(self) -> JudgeSettings:
        return JudgeSettings(prompt=self.prompt, judge=self.judge)

    def sections(self, stage: str) -> dict[str, Any]:
        """The settings that a stage reads, and so those whose change reruns it."""
        return self.model_dump(mode="json", include=set(STAGE_SECTIONS[stage]))

    @classmethod
    def of_sections(cls, sections: dict[str, Any]) -> "Params":
        """The inverse of `sections`. Other sections are absent rather than set to their defaults."""
        kinds = get_type_hints(cls)
        values = {name: kinds[name].model_validate(section) for name, section in sections.items()}
        partial = cls.model_construct(**values)
        for name in cls.model_fields.keys() - sections.keys():
            vars(partial).pop(name, None)
        return partial


STAGE_SECTIONS: dict[str, tuple[str, ...]] = {
    "distill": ("teacher", "prompt", "distill", "registry"),
    "curate": ("student", "prompt", "curate"),
    "train": ("student", "prompt", "judge", "train"),
    "evaluate": ("student", "evaluate", "gate", "registry"),
    "gate": (),
    "register": tuple(Params.model_fields),
}
