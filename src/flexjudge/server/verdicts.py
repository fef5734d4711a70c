"""The routes that judge."""

from collections.abc import Sequence
from math import perm
from typing import Any

from fastapi import APIRouter

from flexjudge.api import Answer, Judge
from flexjudge.errors import InputError
from flexjudge.integrations import openrlhf
from flexjudge.judge import limits
from flexjudge.judge.asks import Ask, Outcome, TooLargeError
from flexjudge.params.judge import PromptParams
from flexjudge.server import bodies
from flexjudge.server.capacity import Capacity
from flexjudge.server.failures import Failure, StatusError, failure_of
from flexjudge.server.metrics import Metrics
from flexjudge.server.served import Served


def verdict_routes(served: Served, answer: Answer, queue: Capacity, metrics: Metrics) -> APIRouter:
    """These are plain functions, so each request waits for its verdict on a thread of its own."""
    router = APIRouter(responses={"4XX": {"model": Failure}})

    def judged(asks: Sequence[Ask]) -> list[Outcome]:
        if len(asks) > queue.size:
            raise StatusError(413, f"The batch is larger than this server's queue of {queue.size} items.")
        refusals = [_over_a_limit(ask, served.settings.prompt) for ask in asks]
        # The guard has already taken one place for the request.
        with queue.reserve(max(len(asks) - 1, 0)):
            answers = iter(answer([ask for ask, refusal in zip(asks, refusals, strict=True) if not refusal]))
        outcomes = [refusal or next(answers) for refusal in refusals]
        for ask, outcome in zip(asks, outcomes, strict=True):
            if not isinstance(outcome, InputError):
                metrics.count_result(ask.task, outcome)
        return outcomes

    def reply_to(ask: Ask, outcome: Outcome) -> bodies.Signed | Failure:
        if isinstance(outcome, InputError):
            return failure_of(outcome)
        return bodies.REPLIES[ask.task](**outcome.model_dump(), version=served.version, weights=served.weights)

    def alone(ask: Ask) -> Any:
        reply = reply_to(ask, judged([ask])[0])
        return reply.response() if isinstance(reply, Failure) else reply

    @router.post("/v1/compare", response_model=bodies.CompareReply)
    def compare(body: bodies.CompareBody) -> Any:
        """Which of two responses is better, judged in both orders."""
        return alone(body.ask("compare"))

    @router.post("/v1/score", response_model=bodies.ScoreReply)
    def score(body: bodies.ScoreBody) -> Any:
        """Rate one response."""
        return alone(body.ask("score"))

    @router.post("/v1/rank", response_model=bodies.RankReply)
    def rank(body: bodies.RankBody) -> Any:
        """Order several responses, best first."""
        return alone(body.ask("rank"))

    @router.post("/v1/batch", response_model=bodies.BatchReply)
    def batch(body: bodies.BatchBody) -> Any:
        """Any mix of the other routes' bodies. Results keep their order, and one bad item fails alone."""
        asks = [bodies.ask_or_error(item) for item in body.items]
        outcomes = iter(judged([ask for ask in asks if isinstance(ask, Ask)]))
        return {"results": [reply_to(ask, next(outcomes)) if isinstance(ask, Ask) else failure_of(ask) for ask in asks]}

    @router.post("/get_reward", response_model=bodies.RewardReply)
    def get_reward(body: bodies.RewardBody) -> Any:
        """OpenRLHF's remote reward. A sample that gets no score has the reward 0."""
        labels = body.labels or [None] * len(body.query)
        return openrlhf.rewards(Judge(judged), body.query, body.prompts, labels)

    return router


def _over_a_limit(ask: Ask, prompt: PromptParams) -> InputError | None:
    """The limits that no body's schema holds."""
    # OpenRLHF's body may be of any length, since it must get a number for every sample.
    if any(len(text) > limits.TEXT_CHARACTERS for text in ask.texts.values()):
        return TooLargeError(f"A text is over the limit of {limits.TEXT_CHARACTERS:,} characters.")
    if ask.task == "rank" and prompt.rank == "pairs":
        replies = perm(len(ask.texts["responses"]), 2) * ask.votes
        if replies > limits.REPLIES_PER_ITEM:
            return InputError(f"This ranking takes {replies:,} replies, and the limit is {limits.REPLIES_PER_ITEM:,}.")
    return None
