"""Keep MLflow in line with the store: the same versions under the same numbers, and the alias on the champion."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flexjudge import progress
from flexjudge.errors import RefusedError
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import Version
from flexjudge.registry import runs
from flexjudge.registry.annotations import keeping_annotations
from flexjudge.registry.listing import ALIAS, MlflowVersion
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.tracking import TAG, unless
from flexjudge.registry.versions import Registry
from flexjudge.store.bundles import Bundle
from flexjudge.store.workspace import locked

REBUILD = "Run `flexjudge models --rebuild`."


class _ClashError(RefusedError):
    """MLflow has given a version's number to other weights."""


def list_version(registry: Registry, checkpoint: Bundle, training: Bundle) -> int:
    """Add a version to MLflow, and return the number that MLflow gave it."""
    run_id = None
    with _unless_damaged():
        run_id = runs.log_lineage(registry, training.record(Lineage, LINEAGE_FILE))
        runs.log_files(registry, run_id, training)
    run_id = run_id or runs.open_run(registry.tracking, checkpoint.digest)
    tags = {f"{TAG}weights": checkpoint.digest, f"{TAG}lineage": training.digest}
    with registry.tracking.client() as client:
        with unless("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(registry.name)
        return int(client.create_model_version(registry.name, checkpoint.uri(), run_id, tags).version)


def unlist(registry: Registry, number: int) -> None:
    with registry.tracking.client() as client, unless("RESOURCE_DOES_NOT_EXIST"):
        client.delete_model_version(registry.name, str(number))


def show_version(registry: Registry, version: Version) -> None:
    """Show a version's decisions in MLflow. Safe to repeat."""
    if not version.run_id:
        return
    tags, summary = {"outcome": version.outcome}, None
    runs.name_run(registry, version)
    if version.decision:
        tags = {"decision": version.decision, "status": "passed" if version.outcome == "pass" else "blocked", **tags}
        with _unless_damaged():
            decision = registry.decision(version.decision)
            runs.log_decision(registry, version.run_id, decision, registry.evidence_index(version.decision))
            summary = decision.summary
    for decided in version.decisions:
        with _unless_damaged():
            runs.log_files(registry, version.run_id, registry.evidence(decided.decision))
    length = len(registry.ledger().chain.entries)
    with registry.tracking.client() as client:
        client.update_model_version(registry.name, str(version.number), summary or "")
        client.set_registered_model_tag(registry.name, f"{TAG}ledger", str(length))
        # The outcome comes last, and so says that the rest is there.
        for name, value in tags.items():
            client.set_model_version_tag(registry.name, str(version.number), TAG + name, value)


def point_to(registry: Registry, log: ReleaseLog) -> None:
    with registry.tracking.client() as client:
        if log.champion:
            client.set_registered_model_alias(registry.name, ALIAS, str(log.champion.version))
        else:
            client.delete_registered_model_alias(registry.name, ALIAS)
        client.set_registered_model_tag(registry.name, f"{TAG}release", str(len(log.entries)))


def catch_up(registry: Registry) -> list[int]:
    """Give a lost or new MLflow the versions that it lacks, before it hands one of their numbers out again."""
    with locked(registry.workspace.home / "rebuild.lock"):
        versions, listed = registry.versions(), registry.listed()
        if clash := _first_clash(versions, listed):
            raise _ClashError(f"In MLflow, {registry.name} v{clash} has other weights than in the store. {REBUILD}")
        newer = [version for version in versions if version.number > max(listed, default=0)]
        restored = [version.number for version in newer if _restore(registry, version)]
        if restored and (log := registry.log()).version in registry.listed():
            point_to(registry, log)
    return restored


def rebuild(registry: Registry) -> list[int]:
    """Make MLflow list exactly what the store has. Returns the versions that it lacked."""
    versions, log = registry.versions(), registry.log()
    lacking = [version.number for version in versions if not version.run_id]
    with suppress(_ClashError):
        catch_up(registry)
    if not all(version.run_id for version in registry.versions()):
        # MLflow only counts upward, so a number that it has used is free again only in a new registered model.
        with keeping_annotations(registry):
            _remove_model(registry, versions)
            catch_up(registry)
    for version in registry.versions():
        show_version(registry, version)
    if log.entries:
        point_to(registry, log)
    return lacking


@contextmanager
def _unless_damaged() -> Iterator[None]:
    """One version's damaged records must not keep the others out of MLflow. Its own audit fails."""
    try:
        yield
    except RefusedError as error:
        progress.note(f"{error} MLflow will not show it.")


def _first_clash(versions: list[Version], listed: dict[int, MlflowVersion]) -> int | None:
    for version in versions:
        if version.number in listed and listed[version.number].weights != version.weights:
            return version.number
    return None


def _restore(registry: Registry, version: Version) -> bool:
    """False where MLflow has already used the version's number."""
    sources = registry.checkpoint(version), registry.training(version)
    while (number := list_version(registry, *sources)) != version.number:
        unlist(registry, number)
        if number > version.number:
            return False
    show_version(registry, registry.find(f"v{number}"))
    return True


def _remove_model(registry: Registry, versions: list[Version]) -> None:
    ours = {version.weights for version in versions}
    for listed in registry.listed().values():
        unfinished = listed.weights and not listed.outcome
        if listed.weights not in ours and not unfinished:
            raise RefusedError(
                f"MLflow's {registry.name} v{listed.number} is not in this store, and a rebuild would remove it. "
                "Rename that model in MLflow, or set MLFLOW_TRACKING_URI to another."
            )
    with registry.tracking.client() as client:
        client.delete_registered_model(registry.name)
