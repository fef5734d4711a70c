"""A pipeline's weights travel through our store. KFP carries only the training summary, which holds their digest.

KFP's own store is small and keeps every artifact, and its launcher copies each input to the node's disk.
"""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from flexjudge.records.base import digest_of
from flexjudge.records.files import file_digest
from flexjudge.records.layout import CHECKPOINT, losses_of, summary_of
from flexjudge.records.lineage import TrainSummary
from flexjudge.records.plans import Plan
from flexjudge.store.bundles import MANIFEST_FILE, Bundle
from flexjudge.store.sharing import put_checkpoint
from flexjudge.store.workspace import Workspace, locked

_TRAINED = "trained"
"""The store's folder that lists each plan's trainings, as DIGEST.RANDOM. The same weights can be lost twice."""


def train_and_store(
    workspace: Workspace, train: Callable[[Path], object], plan: Plan, data: str, rows: Path, artifact: Path
) -> str:
    """`train` writes a checkpoint to the path that it is given. Returns the digest of the weights."""
    # The same place in each attempt, so that a pod which is lost during the upload loses no training.
    folder = workspace.home / "training" / f"export-{digest_of([plan, data, file_digest(rows)])[:32]}"
    checkpoint = folder / CHECKPOINT
    with locked(folder.with_suffix(".lock")):
        if not (checkpoint.exists() and summary_of(checkpoint).exists()):
            train(checkpoint)
        bundle = put_checkpoint(workspace, checkpoint)
        workspace.store.write(f"{_TRAINED}/{plan.key}/{bundle.digest}.{uuid.uuid4().hex}", b"")
        artifact.mkdir(parents=True, exist_ok=True)
        for record_of in (summary_of, losses_of):
            shutil.copyfile(record_of(checkpoint), record_of(artifact / CHECKPOINT))
        bundle.keep_as_download(checkpoint)
        shutil.rmtree(folder)
    return bundle.digest


def folder_of(workspace: Workspace, artifact: Path) -> Path:
    """The verified files of the checkpoint that an artifact names."""
    weights = TrainSummary.load(summary_of(artifact / CHECKPOINT)).weights
    return Bundle(workspace, "checkpoints", weights).folder()


@contextmanager
def with_its_summary(workspace: Workspace, artifact: Path) -> Iterator[Path]:
    """The checkpoint as the train stage left it, with the summary beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = Path(scratch, CHECKPOINT)
        checkpoint.symlink_to(folder_of(workspace, artifact))
        shutil.copyfile(summary_of(artifact / CHECKPOINT), summary_of(checkpoint))
        yield checkpoint


def store_state(workspace: Workspace, keys: Sequence[str]) -> str:
    """A digest that changes when a cached training task would name weights that this store does not have."""
    lost = sorted(
        training for key in keys for training in _trainings(workspace, key) if not _is_stored(workspace, training)
    )
    return digest_of([workspace.store.uri(""), lost])


def has_weights(workspace: Workspace, key: str) -> bool:
    return any(_is_stored(workspace, training) for training in _trainings(workspace, key))


def _trainings(workspace: Workspace, key: str) -> list[str]:
    return list(workspace.store.sizes(f"{_TRAINED}/{key}"))


def _is_stored(workspace: Workspace, training: str) -> bool:
    weights = training.partition(".")[0]
    return MANIFEST_FILE in workspace.store.sizes(Bundle(workspace, "checkpoints", weights).key)
