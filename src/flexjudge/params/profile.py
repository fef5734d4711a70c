"""A profile: every setting of one retraining."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from flexjudge.params.cluster import ClusterParams
from flexjudge.params.curate import CurateParams
from flexjudge.params.judge import Decoding, Engine, JudgeParams, JudgeSettings, ModelName, PromptParams
from flexjudge.params.section import Named, Section, Share, Slug
from flexjudge.params.serving import ServingParams
from flexjudge.params.sources import Source, SuiteParams
from flexjudge.params.template import Template
from flexjudge.records.items import Spelling


class ModelParams(Section):
    model: ModelName
    revision: str | None = None
    """A hub branch, tag or commit. The commit that it stood for is recorded."""


class TeacherDecoding(Decoding):
    temperature: float = Field(default=0.1, ge=0, le=2)


class TeacherParams(ModelParams):
    engine: Engine = "transformers"
    decoding: TeacherDecoding = TeacherDecoding()
    template: Template | None = None
    """The teacher's own prompt, where it is not the student's."""
    verdicts: Spelling | None = None
    """How the teacher writes its verdict, likewise."""


class DistillParams(Section):
    prompts: Source
    seeds: tuple[NonNegativeInt, ...] = Field(default=(0,), min_length=1)
    """The teacher answers each prompt once for each."""
    both_orders: bool = True
    shards: int = Field(default=1, ge=1, le=256)
    """On a cluster, each runs as a pod of its own."""
    stop_early: bool = False
    """Stop once curation could fill its quotas. Its longest traces are then the longest of fewer."""
    batch_size: PositiveInt = 32
    resume: bool = False
    """Reuse the replies that an interrupted run got from an endpoint with no `revision`."""


class LoraParams(Section):
    rank: PositiveInt = 16
    alpha: PositiveInt = 32


class TrainParams(Section):
    learning_rate: PositiveFloat = 1e-5
    schedule: Literal["linear", "cosine"] = "cosine"
    warmup: Annotated[Share, Field(lt=1)] = 0.05
    epochs: PositiveFloat = 1
    batch_size: PositiveInt = 2
    """On each device."""
    accumulation: PositiveInt = 1
    betas: tuple[Share, Share] = (0.9, 0.999)
    weight_decay: float = Field(default=0, ge=0)
    weights: Literal["decoder", "attention"] = "decoder"
    """`attention` tunes only the decoder's attention projections, which forgets less."""
    embeddings: bool = False
    """Whether the token embeddings and the output head are trained with the decoder layers."""
    lora: LoraParams | None = None
    gpu: bool = False
    """Fail at once where there is none."""
    zero: Literal[0, 2, 3] = 0
    """DeepSpeed's ZeRO stage. 0 leaves DeepSpeed out."""
    offload_optimizer: bool = False
    processes: PositiveInt | None = None
    """By default, one for each GPU."""
    save_steps: PositiveInt | None = None
    """How often the state is saved, for a run that is pre-empted to resume from."""
    seed: NonNegativeInt = 0


class EvaluateParams(Section):
    suites: Annotated[dict[Slug, SuiteParams], Named] = {}
    probes: Annotated[dict[Slug, Source], Named] = {}
    half: Literal["selection", "holdout"] | None = None
    """Use only this half of each suite's clusters. A sweep chooses on one and gates on the other."""
    skip_bad_media: bool = False
    """Leave out items whose media is missing or corrupt. The gate then sees the gap, and blocks."""
    batch_size: PositiveInt = 32
    resume: bool = False
    """Reuse the replies that an interrupted run got from an endpoint with no `revision`."""

    @property
    def sources(self) -> dict[str, Source]:
        return {**self.suites, **self.probes}

    def only(self, name: str) -> Self:
        """With this one suite or probe."""
        suites = {name: self.suites[name]} if name in self.suites else {}
        probes = {name: self.probes[name]} if name in self.probes else {}
        return self.model_copy(update={"suites": suites, "probes": probes})

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if shared := self.suites.keys() & self.probes.keys():
            raise ValueError(f"{min(shared)} names both a suite and a probe.")
        if not self.sources:
            raise ValueError("name at least one suite or probe.")
        return self


class PreferenceParams(Section):
    """For `flexjudge dpo`."""

    policy: ModelParams
    """The model that answers the prompts."""
    base: ModelParams | None = None
    """Its weights, where the policy is an endpoint."""
    judge: ModelParams = ModelParams(model="@champion")
    prompts: Source
    temperatures: tuple[PositiveFloat, PositiveFloat] = (0.8, 1.2)
    max_new_tokens: PositiveInt = 1024
    beta: PositiveFloat = 0.1
    train: TrainParams = TrainParams()
    name: Slug = "flexjudge-policy"
    """The registered model for tuned policies."""


class GateParams(Section):
    policy: str = "default"
    """A name in `params/policies/`, or a file."""


class RegistryParams(Section):
    name: Slug = "flexjudge"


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
    cluster: ClusterParams = Field(default_factory=ClusterParams)
    preferences: PreferenceParams | None = None

    @property
    def settings(self) -> JudgeSettings:
        return JudgeSettings(prompt=self.prompt, judge=self.judge)
