"""Settings that decide what a judge sees and how it replies."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from flexjudge.params.calibration import Calibration, ErrorRate
from flexjudge.params.endpoint import ExtraBody, HeaderNames
from flexjudge.params.section import Section, Share
from flexjudge.params.sources import Source
from flexjudge.params.template import SystemMessage, Template, require_template
from flexjudge.records.base import Record, Stored
from flexjudge.records.items import Modality, Spelling

JUDGE_FILE = "flexjudge.json"
ALL_THAT_FITS = -1
_OF_THE_MACHINE = {"engine", "gpu_memory_utilization"}


def without_secrets(model: str) -> str:
    """Refuse a URL that could carry a credential, since a model's name is logged and stored."""
    public = re.sub(r"(://[^/?#]+/[^?#]*)\?api-version=[\w.-]{1,24}(?=#|$)", r"\1", model)
    address, _, name = public.partition("#")
    # A model's name may hold an @. But a # that comes before any path may be inside a password.
    is_name = "/" in address.partition("://")[2] and "?" not in name
    if "://" in model and any(mark in (address if is_name else public) for mark in "@?"):
        raise ValueError(
            "a URL must hold no user name, password or query, other than api-version. Put the key in FLEXJUDGE_API_KEY."
        )
    return model


def _a_length(tokens: int) -> int:
    if tokens < 1 and tokens != ALL_THAT_FITS:
        raise ValueError(f"give a number of tokens, or {ALL_THAT_FITS} for the most that fit.")
    return tokens


# Left out at its default, so that settings from before it existed keep their digests.
ModelLength = Annotated[int, AfterValidator(_a_length), Field(exclude_if=lambda tokens: tokens == ALL_THAT_FITS)]
MemoryShare = Annotated[float | None, Field(gt=0, le=1, exclude_if=lambda share: share is None)]
Engine = Literal["transformers", "vllm"]
ModelName = Annotated[str, Field(min_length=1), AfterValidator(without_secrets)]


class PromptParams(Section):
    style: Literal["full", "brief"] = "full"
    """`full` adds a system message with the criteria; `brief` is a few tokens, for small models."""
    answer: Literal["scores", "choice", "yes_no"] = "scores"
    """Whether the judge scores each response from 1 to 10, names the better one, or says whether one is right and then
    why. A yes is the top of the scale, and a no its bottom."""
    verdict_first: bool = False
    """The paper's ablation, where the judge gives its verdict and then its reasons."""
    # These are left out at their defaults, so that settings from before they existed keep their digests.
    template: Template | None = Field(default=None, exclude_if=lambda template: template is None)
    """A file with another judge's own prompt. A task that it has no places for is asked in our words."""
    system: SystemMessage | None = Field(default=None, exclude_if=lambda system: system is None)
    """A file with the system message that goes with `template`."""
    verdicts: Spelling = Field(default="tags", exclude_if=lambda verdicts: verdicts == "tags")
    """How the judge writes its verdict."""
    compare: Literal["together", "alone"] = Field(default="together", exclude_if=lambda how: how == "together")
    """With `alone`, each response of a pair or a ranking is scored by itself, and the higher wins."""
    rank: Literal["together", "pairs"] = Field(default="together", exclude_if=lambda rank: rank == "together")
    """Whether a ranking shows all responses side by side, or compares every two. `compare: alone` overrides it."""
    rubric: str | None = Field(default=None, min_length=1, exclude_if=lambda rubric: rubric is None)
    """What to judge by, where an item has no rubric. One that every item of every suite has takes its place."""

    @model_validator(mode="after")
    def _verdict_first_is_ours(self) -> Self:
        if self.verdict_first and self.verdicts != "tags":
            raise ValueError("verdict_first works only with `verdicts: tags`.")
        return self

    @model_validator(mode="after")
    def _answer_fits_the_comparison(self) -> Self:
        if self.answer == "choice" and self.compare == "alone":
            raise ValueError("`compare: alone` needs a score for each response, which `answer: choice` does not give.")
        if self.answer == "yes_no" and self.compare != "alone":
            raise ValueError("`answer: yes_no` is about one response, so it needs `compare: alone`.")
        if self.answer == "yes_no" and (self.verdict_first or self.verdicts != "tags"):
            raise ValueError("`answer: yes_no` has a form of its own. Leave verdict_first and verdicts out.")
        return self

    @model_validator(mode="after")
    def _system_has_a_template(self) -> Self:
        require_template(self.system, self.template)
        return self


class Decoding(Section):
    temperature: float = Field(default=0.6, ge=0, le=2)
    """0 is greedy decoding, which gives every vote the same reply."""
    top_p: float = Field(default=0.95, gt=0, le=1)
    """Tokens are sampled from the likeliest that together have this probability."""
    max_new_tokens: PositiveInt = 4096
    """A reply that reaches this is cut off, and has no verdict."""
    start: str = ""
    """Words that each reply starts with. An endpoint that cannot go on from them is asked without them."""
    waits: int = Field(default=0, ge=0, le=8)
    """Budget forcing: how many times the verdict is taken away and the reasoning continued with "Wait"."""


class MediaParams(Section):
    image_edge: int = Field(default=1280, ge=16)
    """Images and video frames are shrunk until their longer edge fits."""
    split_images: bool = False
    """Whether a processor that can cut an image into tiles does so."""
    video_frames: PositiveInt = 8
    """How many are taken from each video, evenly spread."""
    draw_molecules: bool | None = None
    """Whether a SMILES also comes as a drawing. By default it does for a model that is known to take images."""


class JudgeParams(Section):
    engine: Engine = "transformers"
    """What runs the model in evaluation. `vllm` needs a GPU."""
    max_model_len: ModelLength = ALL_THAT_FITS
    """The most tokens in a prompt and its reply, when gated and served. -1 takes the most that fit the GPUs."""
    gpu_memory_utilization: MemoryShare = None
    """The share of each GPU's memory that vLLM takes. By default it takes all. It is no part of the protocol."""
    # Left out at its default, so that settings from before it existed keep their digests.
    scores: Literal["written", "expected"] = Field(default="written", exclude_if=lambda scores: scores == "written")
    """With `expected`, a score is the mean over the model's own probabilities. A back end that has none is refused."""
    precision: Literal["float", "int8"] = Field(default="float", exclude_if=lambda precision: precision == "float")
    """`int8` runs SmolVLM and Llama about twice as fast on a CPU, and never on a GPU. Other back ends refuse it."""
    decoding: Decoding = Decoding()
    """How a reply is written."""
    media: MediaParams = MediaParams()
    """What the judge is shown of images, videos and molecules."""
    extra_body: ExtraBody = {}
    """Further fields of each request to an endpoint, such as `reasoning_effort`. They are part of the version."""
    headers: HeaderNames = ()
    """The names of further headers of each request to an endpoint. Their values come from the environment."""

    @model_validator(mode="after")
    def _int8_is_for_a_cpu(self) -> Self:
        if self.precision == "int8" and self.engine == "vllm":
            raise ValueError("`precision: int8` is for a CPU, and `engine: vllm` for a GPU. Set precision to float.")
        return self


def require_fit(prompt: PromptParams, judge: JudgeParams) -> None:
    """Refuse settings of the two sections that cannot hold together."""
    if prompt.answer == "yes_no" and (judge.decoding.start or judge.decoding.waits):
        raise ValueError("with `prompt.answer: yes_no` a reply opens with its verdict. Leave start and waits out.")
    if judge.scores == "written":
        return
    if prompt.answer == "choice" or prompt.verdicts != "tags":
        raise ValueError("`judge.scores: expected` needs scores in our tags. Leave prompt.answer and verdicts out.")
    if (prompt.answer == "yes_no" or prompt.verdict_first) and judge.decoding.temperature:
        raise ValueError(
            "reasons that follow a sampled verdict could contradict its expected score. "
            "Set judge.decoding.temperature to 0."
        )


class Fallback(Record):
    """The judge that gets a cascade's unsure items: an endpoint, or a checkpoint in the same store."""

    name: str
    prompt: PromptParams
    judge: JudgeParams
    url: ModelName | None = None
    revision: str | None = None
    checkpoint: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    modalities: list[Modality] = []

    @property
    def settings(self) -> "JudgeSettings":
        return JudgeSettings(prompt=self.prompt, judge=self.judge)

    def behind(self, first: "JudgeSettings") -> Self:
        """Both must judge by the same rubric where a caller sends none."""
        return self.model_copy(update={"prompt": self.settings.with_rubric(first.prompt.rubric).prompt})


class Cascade(Record):
    """Stored with a version, as a calibration is."""

    threshold: PositiveFloat
    """The least size of margin that is kept."""
    fallback: Fallback
    fallback_tokens: float | None
    """What it took for a pair of the pool, where it said."""
    max_loss: ErrorRate
    pool: Source
    content: str | None
    """The digest of the pool."""
    items: int
    kept: Share

    @property
    def sentence(self) -> str:
        return (
            f"Below a margin of {self.threshold:g} it hands a pair to {self.fallback.name}, which also gives every "
            f"score and ranking. It kept {self.kept:.1%} of {self.items:,} pairs of {self.pool.source}, so that the "
            f"fallback would contradict it on at most {self.max_loss:.1%}."
        )


class JudgeSettings(Stored):
    """Stored with a checkpoint, so that it is served as it was gated."""

    prompt: PromptParams
    judge: JudgeParams
    # Left out where there is none, so that settings from before they existed keep their digests.
    cascade: Cascade | None = Field(default=None, exclude_if=lambda cascade: cascade is None)
    calibration: Calibration | None = Field(default=None, exclude_if=lambda calibration: calibration is None)

    @model_validator(mode="after")
    def _sections_fit(self) -> Self:
        require_fit(self.prompt, self.judge)
        return self

    @property
    def plain(self) -> Self:
        """With no thresholds. These alone decide the model's replies."""
        return self.model_copy(update={"cascade": None, "calibration": None})

    @property
    def fallback_checkpoint(self) -> str | None:
        """The digest of its fallback, where that has weights."""
        return self.cascade.fallback.checkpoint if self.cascade else None

    @property
    def ranking_prompt(self) -> PromptParams:
        return self.cascade.fallback.prompt if self.cascade else self.prompt

    def with_rules_of(self, stored: "JudgeSettings | None") -> Self:
        """A copy with a version's thresholds, if these are the settings that they were found under, on any engine."""
        if stored is None or stored.prompt != self.prompt:
            return self.plain
        if stored.judge.model_dump(exclude=_OF_THE_MACHINE) != self.judge.model_dump(exclude=_OF_THE_MACHINE):
            return self.plain
        return self.model_copy(update={"cascade": stored.cascade, "calibration": stored.calibration})

    @property
    def works_scores_out(self) -> bool:
        """Whether a reply's scores are put there after the model has written it."""
        return self.judge.scores == "expected" or self.prompt.answer == "yes_no"

    def by_yes_or_no(self) -> Self:
        """A copy that reads a model which knows no format, by how likely it is to call a response right."""
        prompt = PromptParams(style="brief", answer="yes_no", compare="alone", rubric=self.prompt.rubric)
        changes = {"scores": "expected", "decoding": Decoding(temperature=0, max_new_tokens=2)}
        return self.model_copy(update={"prompt": prompt, "judge": self.judge.model_copy(update=changes)})

    def with_rubric(self, rubric: str | None) -> Self:
        """A copy with this default rubric, where there is one."""
        prompt = self.prompt.model_copy(update={"rubric": rubric or self.prompt.rubric})
        return self.model_copy(update={"prompt": prompt})

    def changed(self, engine: Engine | None = None, **decoding: object) -> Self:
        """A copy with another engine or other decoding settings."""
        changes = {"engine": engine or self.judge.engine, "decoding": self.judge.decoding.model_copy(update=decoding)}
        return self.model_copy(update={"judge": self.judge.model_copy(update=changes)})
