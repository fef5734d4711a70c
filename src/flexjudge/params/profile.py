"""A profile: every setting of one retraining."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, PrivateAttr, model_validator

from flexjudge.params import references
from flexjudge.params.calibration import CalibrationParams, CascadeParams
from flexjudge.params.cluster import ClusterParams
from flexjudge.params.curate import CurateParams
from flexjudge.params.endpoint import ExtraBody, HeaderNames
from flexjudge.params.judge import (
    ALL_THAT_FITS,
    Decoding,
    Engine,
    JudgeParams,
    JudgeSettings,
    MemoryShare,
    ModelLength,
    ModelName,
    PromptParams,
    require_fit,
)
from flexjudge.params.section import Named, Section, Share, Slug
from flexjudge.params.serving import ServingParams
from flexjudge.params.sources import PoolParams, Source, SuiteParams
from flexjudge.params.template import SystemMessage, Template, require_template
from flexjudge.records.base import validated
from flexjudge.records.items import Spelling


class ModelParams(Section):
    model: ModelName
    """A hub id or a folder. A model that is only asked may also be a URL, a version or a file of recorded replies."""
    revision: str | None = None
    """A hub branch, tag or commit, which is recorded as its commit. For a URL, your own name for what it serves."""
    _reference: references.ModelReference = PrivateAttr()

    def model_post_init(self, _: object) -> None:
        self._reference = references.parse(self.model)

    @classmethod
    def named(cls, name: str, revision: str | None = None) -> Self:
        return validated(cls, {"model": name, "revision": revision}, "The model")

    @property
    def reference(self) -> references.ModelReference:
        return self._reference

    def as_version(self, version: str) -> Self:
        """Named by a version's number, where it was `@champion`."""
        pinned = self.model_copy(update={"model": version})
        pinned._reference = references.RegisteredVersion(version)
        return pinned


class TeacherDecoding(Decoding):
    temperature: float = Field(default=0.1, ge=0, le=2)
    """The paper found that a cooler teacher gives a better student."""


class TeacherParams(ModelParams):
    engine: Engine = "transformers"
    """What runs a teacher that has weights. `vllm` needs a GPU."""
    max_model_len: ModelLength = ALL_THAT_FITS
    """The most tokens in a prompt and its reply. -1 takes the most that fit the GPUs."""
    gpu_memory_utilization: MemoryShare = None
    """The share of each GPU's memory that vLLM takes. By default it takes all."""
    decoding: TeacherDecoding = TeacherDecoding()
    """How a trace is written."""
    template: Template | None = None
    """A file with the teacher's own prompt, where it is not the student's."""
    system: SystemMessage | None = Field(default=None, exclude_if=lambda system: system is None)
    """A file with the system message that goes with `template`."""
    verdicts: Spelling | None = None
    """How the teacher writes its verdict, where the student writes it otherwise."""
    extra_body: ExtraBody = {}
    """Further fields of each request to an endpoint, such as `reasoning_effort`."""
    headers: HeaderNames = ()
    """The names of further headers of each request to an endpoint. Their values come from the environment."""

    @property
    def is_a_model(self) -> bool:
        """Rules and recorded replies cost nothing to ask."""
        return not isinstance(self.reference, references.Rules | references.Recording)

    @model_validator(mode="after")
    def _system_has_a_template(self) -> Self:
        require_template(self.system, self.template)
        return self


class DistillParams(Section):
    prompts: Source
    """The pairs that the teacher is asked about. Either all have a label, or none."""
    seeds: tuple[NonNegativeInt, ...] = Field(default=(0,), min_length=1)
    """The teacher answers each prompt once for each."""
    both_orders: bool = True
    """Also ask about each pair with its responses swapped."""
    shards: int = Field(default=1, ge=1, le=256)
    """On Kubernetes, each runs as a pod of its own."""
    stop_early: bool = False
    """Stop once curation could fill its quotas. Its longest traces are then the longest of fewer."""
    check_yield: bool = Field(default=True, exclude_if=lambda check_yield: check_yield)
    """Start with a sample of the prompts, and fail if it shows that all of them cannot give `curate.rows`."""
    batch_size: PositiveInt = 32
    """Requests at a time, for a teacher that runs on transformers. A killed run repeats at most one batch."""
    resume: bool = False
    """Reuse the replies that an interrupted run got from an endpoint with no `revision`."""


class LoraParams(Section):
    rank: PositiveInt = 16
    """Of each adapter."""
    alpha: PositiveInt = 32
    """An adapter's update is scaled by alpha / rank."""


class TrainParams(Section):
    learning_rate: PositiveFloat = 1e-5
    """At its peak."""
    schedule: Literal["linear", "cosine"] = "cosine"
    """How the learning rate falls after its peak."""
    warmup: float = Field(default=0.05, ge=0, lt=1)
    """The share of steps over which the learning rate rises."""
    epochs: PositiveFloat = 1
    """Passes over the rows."""
    batch_size: PositiveInt = 2
    """Rows at a time on each device."""
    rows_per_step: PositiveInt | None = Field(default=None, exclude_if=lambda rows: rows is None)
    """Rows in each update, on any number of GPUs. Without it, a step grows with the number of GPUs."""
    accumulation: PositiveInt = 1
    """Batches on each device in each update. With `rows_per_step`, it is worked out."""
    betas: tuple[Share, Share] = (0.9, 0.999)
    """AdamW's."""
    weight_decay: float = Field(default=0, ge=0)
    """AdamW's."""
    weights: Literal["decoder", "attention"] = "decoder"
    """`attention` tunes only the decoder's attention projections, which forgets less."""
    keep_base: float = Field(default=0, ge=0, lt=1, exclude_if=lambda share: not share)
    """The base's share in the exported weights, which are a weighted mean of its own and the trained ones."""
    embeddings: bool = False
    """Whether the embedding tables and the output head are trained with the decoder layers."""
    lora: LoraParams | None = None
    """Train LoRA adapters, which the export merges into the weights."""
    gpu: bool = False
    """Fail at once where there is none."""
    zero: Literal[0, 2, 3] = 0
    """DeepSpeed's ZeRO stage. 0 leaves DeepSpeed out."""
    offload_optimizer: bool = False
    """With ZeRO, keep the optimizer's state in main memory."""
    processes: PositiveInt | None = None
    """By default, one for each GPU, or the most that can share `rows_per_step` evenly."""
    save_steps: PositiveInt | None = None
    """How often the state is saved, for a run that is pre-empted to resume from."""
    seed: NonNegativeInt = 0
    """Decides the order of the rows, and how adapters start."""

    @model_validator(mode="after")
    def _a_step_has_whole_batches(self) -> Self:
        if self.rows_per_step is None:
            return self
        if self.accumulation != 1:
            raise ValueError("accumulation follows from rows_per_step. Leave it out, or set rows_per_step to null.")
        if self.rows_per_step % (at_once := self.batch_size * (self.processes or 1)):
            raise ValueError(
                f"rows_per_step is {self.rows_per_step}, which is no multiple of batch_size x processes, {at_once}."
            )
        return self


class EvaluateParams(Section):
    suites: Annotated[dict[Slug, SuiteParams], Named] = {}
    """The labelled items that each model judges, by name."""
    probes: Annotated[dict[Slug, Source], Named] = {}
    """Multiple-choice questions, answered by log-probability, that show whether the model still perceives."""
    pools: Annotated[dict[Slug, PoolParams], Named] = Field(default={}, exclude_if=lambda pools: not pools)
    """Unlabelled pairs, by name. Only those on which the candidate and the champion differ need a label."""
    calibration: CalibrationParams | Literal[False] | None = Field(default=None, exclude_if=lambda given: given is None)
    """What a trained candidate is calibrated on. By default the champion's items, if any. `false` turns it off."""
    cascade: CascadeParams | Literal[False] | None = Field(default=None, exclude_if=lambda given: given is None)
    """Makes a trained candidate a cascade. The default and `false` are as for `calibration`."""
    half: Literal["selection", "holdout"] | None = None
    """Use only this half of each suite's clusters. A sweep chooses on one and gates on the other."""
    skip_bad_media: bool = False
    """Leave out items whose media is missing or corrupt. The gate then sees the gap, and blocks."""
    batch_size: PositiveInt = 32
    """Requests at a time on transformers, and probes at a time on vLLM."""
    resume: bool = False
    """Reuse the replies that an interrupted run got from an endpoint with no `revision`."""

    @property
    def sources(self) -> dict[str, Source]:
        return {**self.suites, **self.probes, **self.pools}

    @property
    def all_items(self) -> list[Source]:
        """With those that the thresholds are found on."""
        return [*self.sources.values(), *(source for source in (self.cascade, self.calibration) if source)]

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if shared := self.suites.keys() & self.probes.keys():
            raise ValueError(f"{min(shared)} names both a suite and a probe.")
        if shared := self.pools.keys() & {*self.suites, *self.probes}:
            raise ValueError(f"{min(shared)} names both a pool and a suite or probe.")
        if self.pools and not self.suites:
            raise ValueError("a pool shows no accuracy, so it needs a labelled suite beside it. Add one to suites.")
        if not self.sources:
            raise ValueError("name at least one suite or probe.")
        return self


class PreferenceParams(Section):
    """For `flexjudge dpo`."""

    policy: ModelParams
    """The generator: the model that answers the prompts, and is tuned."""
    base: ModelParams | None = None
    """Its weights, where the generator is an endpoint."""
    judge: ModelParams = ModelParams(model="@champion")
    """The version that picks the better answer."""
    prompts: Source
    """The questions."""
    temperatures: tuple[PositiveFloat, PositiveFloat] = (0.8, 1.2)
    """One answer is sampled at each."""
    max_new_tokens: PositiveInt = 1024
    """For each answer."""
    beta: PositiveFloat = 0.1
    """DPO's. A higher one keeps the generator closer to its base."""
    train: TrainParams = TrainParams()
    """How the generator is tuned."""
    name: Slug = "flexjudge-policy"
    """The registered model for tuned generators."""


class GateParams(Section):
    policy: str = "default"
    """A name in `params/policies/`, or a file."""


class RegistryParams(Section):
    name: Slug = "flexjudge"
    """The registered model. Each name has its own versions and its own champion."""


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

    @model_validator(mode="after")
    def _prompt_fits_the_judge(self) -> Self:
        require_fit(self.prompt, self.judge)
        return self

    @property
    def settings(self) -> JudgeSettings:
        return JudgeSettings(prompt=self.prompt, judge=self.judge)
