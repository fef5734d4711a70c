"""Open a session in which a model is asked as a judge: its replies start, go on and end as its settings say."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from flexjudge.judge import parsing
from flexjudge.judge.prompts import judge_prompt
from flexjudge.models.backend import Model, Reply, Request
from flexjudge.models.cache import ReplyCache, folder_of
from flexjudge.models.session import Generate, Session
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import digest_of
from flexjudge.records.items import Question, Response
from flexjudge.records.usage import Usage
from flexjudge.store.workspace import Workspace


def open_session(
    model: Model, settings: JudgeSettings, batch_size: int = 32, cache: ReplyCache | None = None
) -> Session:
    return Session(model, settings, protocol_of(settings), partial(_write, settings), batch_size, cache)


def cached_session(
    workspace: Workspace, model: Model, settings: JudgeSettings, identity: str | None, batch_size: int = 32
) -> Session:
    """Replies are kept under `identity`, which is the weights' digest wherever there is one. None keeps nothing."""
    cache = ReplyCache(workspace.store, folder_of(identity, protocol_of(settings))) if identity else None
    return open_session(model, settings, batch_size, cache)


def protocol_of(settings: JudgeSettings) -> str:
    """The digest of everything but the weights and the items that decides a judgment."""
    forms = [(1, False), (2, False), (2, True), (3, False)]
    wording = [
        judge_prompt(Question(question="?"), [Response("!")] * n, settings.prompt, four_way=four) for n, four in forms
    ]
    return digest_of([settings, wording, parsing.VERSION])


def _write(settings: JudgeSettings, requests: Sequence[Request], generate: Generate) -> Sequence[Reply | None]:
    decoding = settings.judge.decoding
    replies = generate([_starting(request, decoding.start) for request in requests])
    for _ in range(decoding.waits):
        if not all(reply and reply.failure for reply in replies):
            replies = _thought_on(requests, replies, generate)
    if settings.prompt.verdict_first:
        replies = [reply and replace(reply, text=parsing.verdict_last(reply.text)) for reply in replies]
    return replies


def _thought_on(requests: Sequence[Request], replies: Sequence[Reply | None], generate: Generate) -> list[Reply | None]:
    """Budget forcing: take each verdict away, and have the judge think on."""
    starts = [parsing.reopened(reply.text if reply else "") for reply in replies]
    longer = list(generate([_starting(request, start) for request, start in zip(requests, starts, strict=True)]))
    for index, (before, after) in enumerate(zip(replies, longer, strict=True)):
        if before and before.usage and after:
            longer[index] = replace(after, usage=before.usage + (after.usage or Usage()))
    return longer


def _starting(request: Request, start: str) -> Request:
    is_complete = partial(parsing.is_complete, answers=request.prompt.answers)
    return replace(request, prompt=replace(request.prompt, start=start), is_complete=is_complete)
