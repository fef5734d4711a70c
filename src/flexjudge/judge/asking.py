"""Open a session in which a model is asked as a judge: its replies start, go on and end as its settings say."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from flexjudge.errors import InputError
from flexjudge.judge import parsing
from flexjudge.judge.expected import ScoreReader, from_yes_or_no
from flexjudge.judge.prompts import judge_prompt
from flexjudge.models.backend import INT8_FORMAT, VLLM_FORMAT, Model, Reply, Request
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
    """A version's thresholds hold only under its own settings, and never for another model."""
    settings = settings.with_rules_of(model.settings)
    session = Session(model, settings, protocol_of(settings), partial(_write, model, settings), batch_size, cache)
    if settings.cascade:
        assert model.fallback and model.fallback.settings
        session.fallback = open_session(model.fallback, model.fallback.settings, batch_size)
    return session


def cached_session(
    workspace: Workspace, model: Model, settings: JudgeSettings, identity: str | None, batch_size: int = 32
) -> Session:
    """Replies are kept under `identity`, which is the weights' digest wherever there is one. None keeps nothing."""
    if model.settings and identity == model.weights:
        # Thresholds change no reply, so a version shares those of the one that it was made from.
        identity = model.weights_under(model.settings.plain)
    protocol = protocol_of(settings)
    if model.runs_here and settings.judge.engine == "vllm":
        # An endpoint under the same settings keeps the replies that were paid for.
        protocol = digest_of([protocol, VLLM_FORMAT])
    cache = ReplyCache(workspace.store, folder_of(identity, protocol)) if identity else None
    session = open_session(model, settings, batch_size, cache)
    if cache and (large := session.fallback):
        session.fallback = cached_session(workspace, large.model, large.settings, large.model.weights, batch_size)
    return session


def protocol_of(settings: JudgeSettings) -> str:
    """The digest of everything but the weights and the items that decides a judgment."""
    forms = [(1, False), (2, False), (2, True), (3, False)]
    wording = [
        judge_prompt(Question(question="?"), [Response("!")] * n, settings.prompt, four_way=four) for n, four in forms
    ]
    judge = settings.judge.model_copy(update={"gpu_memory_utilization": None})
    # The first format that was released goes unnamed, as any setting does at its default.
    arithmetic = [INT8_FORMAT] if judge.precision == "int8" and INT8_FORMAT > 2 else []
    return digest_of([settings.plain.model_copy(update={"judge": judge}), wording, parsing.FORMAT, *arithmetic])


def _write(
    model: Model, settings: JudgeSettings, requests: Sequence[Request], generate: Generate
) -> Sequence[Reply | None]:
    decoding = settings.judge.decoding
    asked = [_starting(request, decoding.start) for request in requests]
    replies = generate(asked)
    for _ in range(decoding.waits):
        if not all(reply and reply.failure for reply in replies):
            asked, replies = _thought_on(requests, replies, generate)
    if settings.works_scores_out:
        answers = zip(asked, replies, strict=True)
        replies = [reply and _worked_out(model, settings, request, reply, generate) for request, reply in answers]
    if settings.prompt.verdict_first:
        replies = [reply and replace(reply, text=parsing.verdict_last(reply.text)) for reply in replies]
    return replies


def _worked_out(model: Model, settings: JudgeSettings, request: Request, reply: Reply, generate: Generate) -> Reply:
    is_expected = settings.judge.scores == "expected"
    if reply.failure:
        return reply
    if is_expected and reply.tokens is None and reply.text and not reply.cut_off:
        raise InputError(f"`judge.scores: expected` needs log-probabilities, which {model.name} does not give.")
    if settings.prompt.answer == "yes_no":
        return from_yes_or_no(reply, request.scale, is_expected)

    def go_on(start: str) -> Reply | None:
        return generate([_starting(request, start)])[0]

    reader = ScoreReader(request.scale, settings.prompt.verdict_first, go_on if model.runs_here else None)
    return reader.with_means(reply, request.prompt.start)


def _thought_on(
    requests: Sequence[Request], replies: Sequence[Reply | None], generate: Generate
) -> tuple[list[Request], Sequence[Reply | None]]:
    """Budget forcing: take each verdict away, and have the judge think on."""
    starts = [parsing.reopened(reply.text if reply else "") for reply in replies]
    asked = [_starting(request, start) for request, start in zip(requests, starts, strict=True)]
    longer = list(generate(asked))
    for index, (before, after) in enumerate(zip(replies, longer, strict=True)):
        if before and before.usage and after:
            longer[index] = replace(after, usage=before.usage + (after.usage or Usage()))
    return asked, longer


def _starting(request: Request, start: str) -> Request:
    is_complete = partial(parsing.is_complete, answers=request.prompt.answers)
    return replace(request, prompt=replace(request.prompt, start=start), is_complete=is_complete)
