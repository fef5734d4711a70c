"""Which earlier replies of a model a piece of work may use."""

from collections.abc import Iterator
from contextlib import contextmanager

from flexjudge.judge import names
from flexjudge.judge.backends import Model
from flexjudge.judge.session import Session
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import digest_of


@contextmanager
def resuming(
    model: Model, settings: JudgeSettings, batch_size: int, work: object, finishes: bool = True
) -> Iterator[Session]:
    """A session that a second run of the same `work` picks up from.

    What stands behind an endpoint can change unseen, so its replies are kept only until the work finishes, unless the
    profile names a revision for it.
    """
    remote = isinstance(names.parse(model.name), names.Endpoint)
    identity = model.weights or (digest_of([model.name, model.revision or work]) if remote else None)
    session = Session(model, settings, batch_size, identity)
    yield session
    if session.cache and remote and finishes and not model.revision:
        session.cache.clear()
