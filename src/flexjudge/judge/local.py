"""Answer asks with a model, by the same prompt builder, session and parser as `flexjudge judge` and `evaluate`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge import judging
from flexjudge.judge.asking import open_session
from flexjudge.judge.asks import MEDIA_FIELDS, AnyResult, Ask, AskKind, Attachment, NoSpaceError, Outcome, TooLargeError
from flexjudge.judge.batching import Batcher, Caller
from flexjudge.judge.prompts import Scale
from flexjudge.judge.scratch import Scratch
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Backend, ConcurrentBackend, Model, Reply, Request
from flexjudge.models.session import Session
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.items import Candidates, Pair, Question, Single
from flexjudge.sources.files import items_of

ITEM_KINDS: dict[AskKind, type[Question]] = {"compare": Pair, "score": Single, "rank": Candidates}

# A caller hands this many batches to the model at once, so that sharing one of them seldom leaves a small one over.
_BATCHES_AT_ONCE = 4

BackendFor = Callable[[Caller], Backend]
"""Gives each caller a way to the model. It decides how they share it."""


@dataclass(frozen=True)
class _Job:
    """An ask that was found valid, with its media in files."""

    item: Question
    how: tuple[AskKind, int, Scale]
    """The task, the votes and the scale. Jobs that agree on these go to the model together."""


@dataclass(frozen=True)
class InTurns:
    """One caller's way to a model that several share."""

    batcher: Batcher[Request, Reply | None]
    caller: Caller

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        return self.batcher(requests, self.caller)


class LocalJudge:
    def __init__(self, model: Model, settings: JudgeSettings, batch_size: int, backend_for: BackendFor) -> None:
        """`settings` name the engine that `backend_for` leads to."""
        self._model, self._settings, self._batch_size = model, settings, batch_size
        self._backend_for = backend_for
        self._scratch = Scratch()
        large = model.fallback
        self._fallback_for = _on_demand(large, large.settings, batch_size) if large and large.settings else None

    @classmethod
    def loading_on_demand(cls, model: Model, settings: JudgeSettings, batch_size: int) -> Self:
        """The model is loaded for the first valid item, and runs on its callers' threads."""
        return cls(model, settings, batch_size, _on_demand(model, settings, batch_size))

    def judge(self, asks: Sequence[Ask], caller: Caller | None = None) -> list[Outcome]:
        """Raises only for what is no item's fault, such as an outage, or that the caller has gone."""
        caller = caller or Caller()
        with ExitStack() as files:
            prepared = [self._job_or_error(ask, caller, files) for ask in asks]
            jobs = [job for job in prepared if isinstance(job, _Job)]
            results = iter(self._judged(jobs, caller) if jobs else ())
            return [self._outcome(next(results)) if isinstance(job, _Job) else job for job in prepared]

    def _job_or_error(self, ask: Ask, caller: Caller, files: ExitStack) -> _Job | InputError:
        caller.require_present()
        try:
            Task("score", ask.scale)  # refuses a scale that runs downward
            names = {
                field: [self._file_name(field, attachment, files) for attachment in attachments]
                for field, attachments in ask.media.items()
            }
            # Given relative names, an item's id depends on its content alone. Its seeds come from that id.
            item = next(items_of([("The item", {**ask.texts, **names})], ITEM_KINDS[ask.task], self._scratch.path))
            session = open_session(self._model, self._settings)
            for judge in filter(None, (session, session.fallback)):
                judge.require(item.modalities(), "The item")
        except InputError as error:
            return error
        return _Job(item, (ask.task, ask.votes, ask.scale))

    def _file_name(self, field: str, attachment: Attachment, files: ExitStack) -> Path:
        path = files.enter_context(self._scratch.checked_file(MEDIA_FIELDS[field], attachment))
        return Path(path.name)

    def _judged(self, jobs: list[_Job], caller: Caller) -> list[AnyResult | Exception]:
        backend = self._backend_for(caller)
        # A session for each call, so that none outlives the files that it remembers.
        model = replace(self._model, open=lambda _: backend)
        if model.fallback and (fallback_for := self._fallback_for):
            model = replace(model, fallback=replace(model.fallback, open=lambda _: fallback_for(caller)))
        session = open_session(model, self._settings, _BATCHES_AT_ONCE * self._batch_size)
        results: dict[int, AnyResult | Exception] = {}
        for how in dict.fromkeys(job.how for job in jobs):
            alike = {place: job for place, job in enumerate(jobs) if job.how == how}
            results |= zip(alike, _isolating(session, list(alike.values())), strict=True)
        return [results[place] for place in range(len(jobs))]

    def _outcome(self, result: AnyResult | Exception) -> Outcome:
        if isinstance(result, InputError):
            # The item was found valid, so what an engine can still refuse is its length.
            return TooLargeError(self._scratch.unnamed_in(str(result)))
        if isinstance(result, OSError):
            return NoSpaceError(f"The item's temporary files could not be used: {result.strerror}.")
        if isinstance(result, Exception):
            raise result
        return result


def _on_demand(model: Model, settings: JudgeSettings, batch_size: int) -> BackendFor:
    backend = cache(lambda: model.open(settings))
    # An endpoint that is down takes seconds to fail, which its callers must not wait out one after another.
    loading = threading.Lock() if model.runs_here else nullcontext()
    batcher = Batcher[Request, Reply | None](lambda requests: backend().generate(requests), batch_size)

    def backend_for(caller: Caller) -> Backend:
        with loading:
            loaded = backend()
        # An endpoint and vLLM take each request as it comes, so that a slow one holds up no other thread.
        is_batched = model.runs_here and not isinstance(loaded, ConcurrentBackend)
        return InTurns(batcher, caller) if is_batched else loaded

    return backend_for


def _isolating(session: Session, jobs: list[_Job]) -> list[AnyResult | Exception]:
    """After a failure, the jobs that have no result yet are halved until the one at fault stands alone."""
    done: list[AnyResult | Exception] = []
    try:
        for result in _results(session, jobs):
            done.append(result)
    except ServiceError:
        raise
    except Exception as error:
        if len(jobs) == 1:
            return [error]
    rest = jobs[len(done) :]
    half = len(rest) // 2
    return done + [result for part in (rest[:half], rest[half:]) if part for result in _isolating(session, part)]


def _results(session: Session, jobs: list[_Job]) -> Iterator[AnyResult]:
    items = [job.item for job in jobs]
    task, votes, scale = jobs[0].how
    match task:
        case "compare":
            return judging.compare(session, items, votes)
        case "score":
            return judging.score(session, items, votes, scale)
        case "rank":
            return judging.rank(session, items, votes)
