"""What the verdict routes take and give. The served schema is made from these."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SkipValidation, ValidationError, model_validator

from flexjudge.errors import InputError
from flexjudge.judge import limits
from flexjudge.judge.asks import DATA_URL, MEDIA_FIELDS, Ask, AskKind, task_of
from flexjudge.judge.judging import Comparison, Ranking, Score
from flexjudge.judge.prompts import TEN
from flexjudge.server.failures import Failure, schema_error
from flexjudge.server.uploads import uploaded

BoundedText = Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)]
DataUrl = Annotated[str, Field(pattern=DATA_URL)]
DataUrls = Annotated[
    list[DataUrl],
    BeforeValidator(
        lambda given: [] if given is None else [given] if isinstance(given, str) else given,
        json_schema_input_type=DataUrl | list[DataUrl] | None,
    ),
]


def _example(**responses: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [{"question": "What is the capital of France?", **responses}]})


class Body(BaseModel):
    # A misspelt field would otherwise be judged without.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class ItemBody(Body):
    id: Annotated[str, Field(max_length=256)] | None = None
    question: BoundedText
    image: DataUrls = []
    video: DataUrls = []
    audio: DataUrls = []
    smiles: BoundedText | None = None
    rubric: BoundedText | None = None
    reference: BoundedText | None = None
    votes: int = Field(default=1, ge=1, le=limits.VOTES)

    def ask(self, task: AskKind) -> Ask:
        urls = {field: getattr(self, field, []) for field in MEDIA_FIELDS}
        if sum(map(len, urls.values())) > limits.MEDIA_PER_ITEM:
            raise InputError(f"An item may have at most {limits.MEDIA_PER_ITEM} media.")
        media = {
            field: [uploaded(field, MEDIA_FIELDS[field], url) for url in given]
            for field, given in urls.items()
            if given
        }
        texts = self.model_dump(exclude={*MEDIA_FIELDS, "votes", "scale"}, exclude_none=True)
        low, high = getattr(self, "scale", TEN)
        return Ask(task, texts, media, self.votes, (low, high))


class CompareBody(ItemBody):
    model_config = _example(response_a="Paris", response_b="Lyon")

    response_a: BoundedText | None = None
    response_b: BoundedText | None = None
    image_a: DataUrls = []
    image_b: DataUrls = []
    video_a: DataUrls = []
    video_b: DataUrls = []
    audio_a: DataUrls = []
    audio_b: DataUrls = []


class ScoreBody(ItemBody):
    model_config = _example(response="Paris")

    response: BoundedText | None = None
    scale: list[float] = Field(default=list(TEN), min_length=2, max_length=2)


class RankBody(ItemBody):
    model_config = _example(responses=["Paris", "Lyon", "Nice"])

    responses: list[BoundedText] = Field(min_length=2, max_length=26)


class BatchBody(Body):
    # Each is validated later, by `ask_or_error`, so that one bad item fails alone.
    items: list[SkipValidation[CompareBody | ScoreBody | RankBody]] = Field(max_length=limits.BATCH_ITEMS)


class RewardBody(BaseModel):
    """OpenRLHF's."""

    query: list[Annotated[str, Field(max_length=limits.BODY_BYTES)]] = Field(max_length=limits.BATCH_ITEMS)
    prompts: list[Annotated[str, Field(max_length=limits.BODY_BYTES)]]
    labels: list[Any] | None = None

    @model_validator(mode="after")
    def _lists_match(self) -> Self:
        if len({len(self.query), len(self.prompts), len(self.labels or self.query)}) > 1:
            raise ValueError("query, prompts and labels must be equally long")
        return self


class Signed(BaseModel):
    version: str | None
    weights: str


class CompareReply(Comparison, Signed):
    # A tuple's schema has `prefixItems`, which many OpenAPI tools cannot read.
    scores: list[float] | None  # type: ignore[assignment]


class ScoreReply(Score, Signed):
    pass


class RankReply(Ranking, Signed):
    pass


class BatchReply(BaseModel):
    results: list[CompareReply | ScoreReply | RankReply | Failure]


class RewardReply(BaseModel):
    rewards: list[float]
    scores: list[float]
    extra_logs: dict[str, list[float]]


BODIES: dict[AskKind, type[ItemBody]] = {"compare": CompareBody, "score": ScoreBody, "rank": RankBody}
REPLIES: dict[AskKind, type[Signed]] = {"compare": CompareReply, "score": ScoreReply, "rank": RankReply}


def ask_or_error(item: object) -> Ask | InputError:
    """One entry of a batch, as it came."""
    if not isinstance(item, dict):
        return InputError("An item must be a JSON object.")
    task = task_of(item)
    try:
        return BODIES[task].model_validate(item).ask(task)
    except ValidationError as error:
        return schema_error(error.errors())
    except InputError as error:
        return error
