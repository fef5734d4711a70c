"""Answer asks with a model, by the same prompt builder, session and parser as `flexjudge judge` and `evaluate`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge import judging
from flexjudge.judge.asking import open_session
from flexjudge.judge.asks import MEDIA_FIELDS, AnyResult, Ask, AskKind, Attachment, Outcome, TooLargeError
from flexjudge.judge.prompts import Scale
from flexjudge.judge.scratch import Scratch
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Backend, Model
from flexjudge.models.session import Session
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.items import Candidates, Pair, Question, Single
from flexjudge.sources.files import items_of

_KINDS: dict[AskKind, type[Question]] = {"compare": Pair, "score": Single, "rank": Candidates}


@dataclass(frozen=True)
class Job:
    """An ask that was found valid, with its media in files."""

    item: Question
    how: tuple[AskKind, int, Scale]
    """The task, the votes and the scale. Jobs that agree on these go to the model together."""


Run = Callable[[list[Job]], list[AnyResult | Exception]]


class LocalJudge:
    def __init__(self, model: Model, settings: JudgeSettings, batch_size: int, schedule: Callable[[Run], Run]) -> None:
        """`schedule` wraps the function that runs the model, and so decides how threads share it."""
        self._model, self._settings, self._batch_size = model, settings, batch_size
        self._run = schedule(self._judged)
        self._scratch = Scratch()
        self._backend: Backend | None = None
        self._loading = threading.Lock()

    def load(self) -> Backend:
        with self._loading:
            self._backend = self._backend or self._model.open(self._settings)
            return self._backend

    def judge(self, asks: Sequence[Ask]) -> list[Outcome]:
        """Raises only for what is no item's fault, such as an outage."""
        with ExitStack() as files:
            prepared = [self._job_or_error(ask, files) for ask in asks]
            jobs = [job for job in prepared if isinstance(job, Job)]
            results = iter(self._run(jobs) if jobs else ())
        return [_outcome(next(results)) if isinstance(job, Job) else job for job in prepared]

    def _job_or_error(self, ask: Ask, files: ExitStack) -> Job | InputError:
        try:
            Task("score", ask.scale)  # refuses a scale that runs downward
            names = {
                field: [self._file_name(field, attachment, files) for attachment in attachments]
                for field, attachments in ask.media.items()
            }
            # Given relative names, an item's id depends on its content alone. Its seeds come from that id.
            item = next(items_of([("The item", {**ask.texts, **names})], _KINDS[ask.task], self._scratch.path))
            self._session().require(item.modalities(), "The item")
        except InputError as error:
            return error
        return Job(item, (ask.task, ask.votes, ask.scale))

    def _file_name(self, field: str, attachment: Attachment, files: ExitStack) -> Path:
        path = files.enter_context(self._scratch.checked_file(MEDIA_FIELDS[field], attachment))
        return Path(path.name)

    def _session(self) -> Session:
        """A new one for each batch, so that none outlives the files that it remembers."""
        return open_session(replace(self._model, open=lambda _: self.load()), self._settings, self._batch_size)

    def _judged(self, jobs: list[Job]) -> list[AnyResult | Exception]:
        self.load()
        results: dict[int, AnyResult | Exception] = {}
        for how in dict.fromkeys(job.how for job in jobs):
            alike = {place: job for place, job in enumerate(jobs) if job.how == how}
            results |= zip(alike, self._isolating(list(alike.values())), strict=True)
        return [results[place] for place in range(len(jobs))]

    def _isolating(self, jobs: list[Job]) -> list[AnyResult | Exception]:
        """A batch that fails is halved until the item at fault stands alone, since the others may be strangers'."""
        try:
            return list(self._results(jobs))
        except ServiceError:
            raise
        except Exception as error:
            if len(jobs) == 1:
                return [error]
        half = len(jobs) // 2
        return self._isolating(jobs[:half]) + self._isolating(jobs[half:])

    def _results(self, jobs: list[Job]) -> Iterator[AnyResult]:
        session, items = self._session(), [job.item for job in jobs]
        task, votes, scale = jobs[0].how
        match task:
            case "compare":
                return judging.compare(session, items, votes)
            case "score":
                return judging.score(session, items, votes, scale)
            case "rank":
                return judging.rank(session, items, votes)


def _outcome(result: AnyResult | Exception) -> Outcome:
    if isinstance(result, InputError):
        # The item was found valid, so what an engine can still refuse is its length.
        return TooLargeError(str(result))
    if isinstance(result, Exception):
        raise result
    return result
