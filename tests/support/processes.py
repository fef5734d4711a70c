"""Run commands in processes that start quickly, race them, or kill them at a chosen step."""

import multiprocessing
import os
import signal
import threading
from pathlib import Path

from tests.support.commands import cli

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(
    [
        "mlflow",
        "mlflow.store.tracking.sqlalchemy_store",
        "boto3",
        "openai.resources.chat",
        "flexjudge.release.amending",
        "flexjudge.release.erasing",
        "flexjudge.release.followers.mlflow.mirror",
        "flexjudge.release.promotion",
        "flexjudge.stages.register",
        __name__,
    ]
)


def _enter(folder, environment):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)


def _killed(folder, environment, words, step):
    from mlflow import MlflowClient

    from flexjudge.release.followers.kserve.cluster import Cluster
    from flexjudge.store.blobs import BlobStore
    from flexjudge.store.folder import FolderStore
    from flexjudge.store.s3 import S3Store

    _enter(folder, environment)
    changes = {store: ["write", "create", "upload", "delete"] for store in (FolderStore, S3Store, BlobStore)}
    changes[MlflowClient] = [
        name for name in vars(MlflowClient) if name.startswith(("create_", "log_", "set_", "update_", "delete_"))
    ]
    changes[Cluster] = ["apply", "delete"]
    steps, lock = iter(range(10**6)), threading.Lock()

    def counted(method):
        def call(*arguments, **options):
            with lock:
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
            return method(*arguments, **options)

        return call

    for kind, names in changes.items():
        for name in names:
            setattr(kind, name, counted(getattr(kind, name)))
    cli(*words)


def killed_before(step, *words):
    """Kill a command just before its `step`th change to any service. False if it finished first."""
    process = context.Process(target=_killed, args=(Path.cwd(), dict(os.environ), words, step))
    process.start()
    process.join(120)
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def racer(folder, environment, words, rounds, start, results):
    _enter(folder, environment)
    for _ in range(rounds):
        start.wait(120)
        result = cli(*words, code=None)
        results.put((words[-1], result.code, result.err))
