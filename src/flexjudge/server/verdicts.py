"""The routes that judge, and what they take and give. The served schema is made from these."""

from collections.abc import Sequence
from math import comb
from typing import Annotated, Any, Self

from fastapi import APIRouter
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SkipValidation, ValidationError, model_validator

from flexjudge.api import Judge
from flexjudge.errors import InputError
from flexjudge.integrations import openrlhf
from flexjudge.judge import limits
from flexjudge.judge.asks import DATA_URL, MEDIA_FIELDS, Ask, AskKind, Outcome, TooLargeError, task_of
from flexjudge.judge.judging import Comparison, Ranking, Score
from flexjudge.judge.prompts import TEN
from flexjudge.monitoring.recording import Answered, Recorder
from flexjudge.params.judge import PromptParams
from flexjudge.records.cells import spelt_out
from flexjudge.server.capacity import ReplyQueue
from flexjudge.server.failures import Failure, StatusError, failure_of, schema_error
from flexjudge.server.guard import ThisVisit
from flexjudge.server.metrics import Metrics
from flexjudge.server.served import Served
from flexjudge.server.switch import Switch, Visit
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
Passages = Annotated[
    BoundedText | None,
    BeforeValidator(
        lambda given: (
            spelt_out(given) if isinstance(given, list) and all(isinstance(each, str) for each in given) else given
        ),
        json_schema_input_type=BoundedText | list[BoundedText] | None,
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
    context: Passages = None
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


class VersionStamp(BaseModel):
    version: str | None
    weights: str


class CompareReply(Comparison, VersionStamp):
    # A tuple's schema has `prefixItems`, which many OpenAPI tools cannot read.
    scores: list[float] | None  # type: ignore[assignment]


class ScoreReply(Score, VersionStamp):
    pass


class RankReply(Ranking, VersionStamp):
    pass


class BatchReply(BaseModel):
    results: list[CompareReply | ScoreReply | RankReply | Failure]


class RewardReply(BaseModel):
    rewards: list[float]
    scores: list[float]
    extra_logs: dict[str, list[float]]


BODIES: dict[AskKind, type[ItemBody]] = {"compare": CompareBody, "score": ScoreBody, "rank": RankBody}
REPLIES: dict[AskKind, type[VersionStamp]] = {"compare": CompareReply, "score": ScoreReply, "rank": RankReply}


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


def verdict_routes(switch: Switch, queue: ReplyQueue, metrics: Metrics, recorder: Recorder | None) -> APIRouter:
    """These are plain functions, so each request waits for its verdict on a thread of its own."""
    router = APIRouter(responses={"4XX": {"model": Failure}})

    def judged(asks: Sequence[Ask], visit: Visit, patience: float = 0) -> tuple[Served, list[Outcome]]:
        if len(asks) > queue.pairs:
            raise StatusError(413, f"The batch has more items than this server's --queue of {queue.pairs}.")
        # The place comes first, since it bounds how many wait while one version takes over from another.
        prompt = switch.current.served.settings.ranking_prompt
        sizes = [_replies(ask, prompt) for ask in asks if not _over_a_limit(ask, prompt)]
        queue.reserve(sum(sizes), len(sizes), visit, patience)
        loaded = switch.hold(visit)
        refusals = [_over_a_limit(ask, loaded.served.settings.ranking_prompt) for ask in asks]
        taken = [ask for ask, refusal in zip(asks, refusals, strict=True) if not refusal]
        answers = iter(loaded.judge.judge(taken, visit))
        outcomes = [refusal or next(answers) for refusal in refusals]
        for ask, outcome in zip(asks, outcomes, strict=True):
            if isinstance(outcome, InputError):
                continue
            metrics.count_result(loaded.served, ask, outcome)
            if recorder:
                recorder.offer(Answered(ask, outcome, loaded.served.version, loaded.served.weights))
        return loaded.served, outcomes

    def alone(ask: Ask, visit: Visit) -> Any:
        served, (outcome,) = judged([ask], visit)
        reply = _reply(served, ask, outcome)
        return reply.response() if isinstance(reply, Failure) else reply

    @router.post("/v1/compare", response_model=CompareReply)
    def compare(body: CompareBody, visit: ThisVisit) -> Any:
        """Which of two responses is better, judged in both orders."""
        return alone(body.ask("compare"), visit)

    @router.post("/v1/score", response_model=ScoreReply)
    def score(body: ScoreBody, visit: ThisVisit) -> Any:
        """Rate one response."""
        return alone(body.ask("score"), visit)

    @router.post("/v1/rank", response_model=RankReply)
    def rank(body: RankBody, visit: ThisVisit) -> Any:
        """Order several responses, best first."""
        return alone(body.ask("rank"), visit)

    @router.post("/v1/batch", response_model=BatchReply)
    def batch(body: BatchBody, visit: ThisVisit) -> Any:
        """Any mix of the other routes' bodies. Results keep their order, and one bad item fails alone."""
        asks = [ask_or_error(item) for item in body.items]
        served, outcomes = judged([ask for ask in asks if isinstance(ask, Ask)], visit)
        found = iter(outcomes)
        replies = [_reply(served, ask, next(found)) if isinstance(ask, Ask) else failure_of(ask) for ask in asks]
        return {"results": replies}

    @router.post("/get_reward", response_model=RewardReply)
    def get_reward(body: RewardBody, visit: ThisVisit) -> Any:
        """OpenRLHF's remote reward. A sample that gets no score has the reward 0. It waits for room in the queue."""
        labels = body.labels or [None] * len(body.query)
        judge = Judge(lambda asks: judged(asks, visit, openrlhf.WAIT_SECONDS)[1])
        return openrlhf.rewards(judge, body.query, body.prompts, labels)

    return router


def _reply(served: Served, ask: Ask, outcome: Outcome) -> VersionStamp | Failure:
    if isinstance(outcome, InputError):
        return failure_of(outcome)
    return REPLIES[ask.task](**outcome.model_dump(), version=served.version, weights=served.weights)


def _over_a_limit(ask: Ask, prompt: PromptParams) -> InputError | None:
    """The limits that no body's schema holds."""
    # OpenRLHF's body may be of any length, since it must get a number for every sample.
    if any(len(text) > limits.TEXT_CHARACTERS for text in ask.texts.values()):
        return TooLargeError(f"A text is over the limit of {limits.TEXT_CHARACTERS:,} characters.")
    if (replies := _replies(ask, prompt)) > limits.REPLIES_PER_ITEM:
        return InputError(f"This ranking takes {replies:,} replies, and the limit is {limits.REPLIES_PER_ITEM:,}.")
    return None


def _replies(ask: Ask, prompt: PromptParams) -> int:
    if ask.task == "rank" and prompt.compare == "alone":
        return len(ask.texts["responses"]) * ask.votes
    orders = 1 if ask.task == "score" else 2
    matches = comb(len(ask.texts["responses"]), 2) if ask.task == "rank" and prompt.rank == "pairs" else 1
    return orders * matches * ask.votes
