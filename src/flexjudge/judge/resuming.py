"""Which earlier replies of a model a piece of work may use.

Weights and a pinned revision say which model replied, so those replies are kept for good. What stands behind any other
endpoint can change unseen. Its replies serve only the run that got them, or one that the user asks to resume.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from flexjudge import progress
from flexjudge.errors import FlexjudgeError
from flexjudge.judge.asking import cached_session
from flexjudge.models.backend import Model
from flexjudge.models.cache import ReplyCache, folder_of
from flexjudge.models.session import Session
from flexjudge.models.tally import ModelChangedError
from flexjudge.params import references
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import digest_of
from flexjudge.store import Store
from flexjudge.store.workspace import Workspace

# Shards that are started by hand share no run, so they have a folder each in this one.
_BY_HAND = "by-hand"


def lasting_identity(model: Model) -> str | None:
    """The name under which a model's replies may be kept for good, if there is one."""
    if _is_endpoint(model) and model.revision and not model.weights:
        return digest_of([model.name, model.revision])
    return model.weights


@contextmanager
def resuming(
    workspace: Workspace,
    model: Model,
    settings: JudgeSettings,
    batch_size: int,
    work: object,
    resume: bool = False,
    shard: int | None = None,
) -> Iterator[Session]:
    """A session that a second run of the same `work` can pick up from. A `shard` leaves its replies to be gathered."""
    identity = lasting_identity(model)
    session = cached_session(workspace, model, settings, identity, batch_size)
    if identity or not _is_endpoint(model):
        yield session
        return
    store, folder = workspace.store, folder_of(digest_of([model.name, work]), session.protocol)
    session.cache = cache = _cache_of_run(workspace, store, folder, resume, shard)
    try:
        yield session
    except FlexjudgeError as error:
        if isinstance(error, ModelChangedError) or not cache.count():
            raise
        raise type(error)(f"{error} {_how_to_resume(cache)}") from None
    except (KeyboardInterrupt, OSError):
        if cache.count():
            progress.note(_how_to_resume(cache))
        raise
    if shard is None:
        store.delete_all(_objects(store, folder))


def _cache_of_run(workspace: Workspace, store: Store, folder: str, resume: bool, shard: int | None) -> ReplyCache:
    """Each run writes to a folder of its own. One that starts afresh outdates those of other runs."""
    if pipeline_run := workspace.kfp_run:
        run = own = f"{folder}/{digest_of(pipeline_run)[:16]}"
    elif shard is None:
        run = own = f"{folder}/{uuid.uuid4().hex[:16]}"
    else:
        run, own = f"{folder}/{_BY_HAND}", f"{folder}/{_BY_HAND}/{shard}"
    if resume:
        return ReplyCache(store, folder, own)
    earlier = _objects(store, folder)
    outdated = [name for name in earlier if not name.startswith(f"{run}/")]
    if not pipeline_run:
        outdated += [name for name in earlier if name.startswith(f"{own}/")]
    if outdated:
        progress.note("starting afresh. An unfinished run left replies, which only --resume uses.")
    return ReplyCache(store, own, outdated=outdated)


def _objects(store: Store, folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in store.sizes(folder)]


def _is_endpoint(model: Model) -> bool:
    return isinstance(model.reference, references.Endpoint)


def _how_to_resume(cache: ReplyCache) -> str:
    return (
        f"Its {cache.count():,} replies so far are kept. If the same model is still behind that URL, go on with "
        "--resume, or with distill.resume or evaluate.resume set to true."
    )
