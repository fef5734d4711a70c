"""See what takes disk space, and remove what nothing refers to."""

import shutil
from pathlib import Path

from flexjudge.errors import RefusedError
from flexjudge.params.profile import Params
from flexjudge.records.base import Record
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.store.bundles import MANIFEST_FILE
from flexjudge.store.folder import FolderStore
from flexjudge.store.locations import HOME_MARK, home, occupying

_REMADE = {
    "pipelines": "outputs of local runs, which an unchanged run reuses",
    "training": "saved states of interrupted training",
    "cache": "downloaded copies of stored files",
    "media": "generated and extracted media",
    "logs": "KFP's logs",
}


class Usage(Record):
    what: str
    bytes: int
    removable: bool
    removed: bool = False


def disk(params: Params, clean: bool) -> list[Usage]:
    """A checkpoint that a version or any release names is never removed."""
    if clean and not (home() / HOME_MARK).exists():
        raise RefusedError(f"{home()} held other files before it became FLEXJUDGE_HOME, so nothing is removed from it.")
    with occupying(alone=clean):
        registry = Registry(params.registry.name)
        store, uses, found = registry.store, _uses(registry), []
        for folder, what in _REMADE.items():
            found.append(
                Usage(
                    what=f"{folder}/: {what}",
                    bytes=sum(FolderStore(home()).sizes(folder).values()),
                    removable=True,
                    removed=clean,
                )
            )
            if clean:
                shutil.rmtree(home() / folder, ignore_errors=True)
        # Another machine may be registering into a shared store at this moment, or have versions in another MLflow.
        own = store.path("") == home() / "store"
        files = store.sizes("checkpoints")
        for digest in sorted({name.partition("/")[0] for name in files}):
            names = sorted(
                (name for name in files if name.startswith(f"{digest}/")),
                key=lambda name: Path(name).name != MANIFEST_FILE,
            )
            removable = own and digest not in uses
            what = f"checkpoint {digest[:12]}: {', '.join(uses.get(digest, ['unreferenced']))}"
            found.append(
                Usage(
                    what=what,
                    bytes=sum(files[name] for name in names),
                    removable=removable,
                    removed=clean and removable,
                )
            )
            for name in names if clean and removable else ():
                store.delete(f"checkpoints/{name}")
        kept = {
            "replies": "cached replies",
            "decisions": "evidence and decisions",
            "lineage": "training rows and lineage",
        }
        return found + [
            Usage(what=what, bytes=sum(store.sizes(folder).values()), removable=False) for folder, what in kept.items()
        ]


def _uses(registry: Registry) -> dict[str, list[str]]:
    uses: dict[str, list[str]] = {}
    versions = registry.all_versions()
    for name, version in versions:
        uses.setdefault(version.weights, []).append(f"{name} v{version.number}")
    if not versions and registry.store.sizes("lineage"):
        raise RefusedError("The store has lineage, but MLflow has no version. Is MLFLOW_TRACKING_URI set as it was?")
    for name in sorted({key.partition("/")[0] for key in registry.store.sizes("releases")}):
        for weights in {
            entry.champion.weights for entry in ReleaseLog.read(registry.store, name).entries if entry.champion
        }:
            uses.setdefault(weights, []).append("released")
    return uses
