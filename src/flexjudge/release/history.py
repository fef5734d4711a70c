"""A registered model at a glance: its versions, its releases, and how their scores have moved."""

from flexjudge.records.base import Record
from flexjudge.records.releases import Released, ShownRelease, Version
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow import rebuilding
from flexjudge.release.followers.mlflow.mirror import Mirror, unless_down
from flexjudge.release.opening import all_registries
from flexjudge.store.workspace import Workspace


class MetricValue(Record):
    suite: str
    metric: str
    value: float | None


class ReleaseScores(Record):
    release: int
    version: int
    scores: list[MetricValue]
    """From the decision that it was released on."""


class History(Record):
    name: str
    champion: int | None
    versions: list[Version]
    releases: list[ShownRelease]
    scores: list[ReleaseScores]
    """For each entry of the log that changed the champion."""


def history_of(registry: Registry, run_ids: bool = False) -> History:
    """Only `run_ids` needs MLflow."""
    versions = registry.versions()
    if run_ids and versions:
        with unless_down("The versions' runs are left out."):
            mirror = Mirror(registry)
            mirror.carry_over()
            versions = mirror.with_run_ids(registry.versions())
    log = registry.log()
    champions = [None, *(entry.champion for entry in log.entries)]
    by_release = {released: _scores(registry, released) for released in log.ever_released}
    scores = [
        ReleaseScores(release=entry.number, version=entry.champion.version, scores=by_release[entry.champion])
        for before, entry in zip(champions, log.entries, strict=False)
        if entry.champion and entry.champion != before
    ]
    return History(name=registry.name, champion=log.version, versions=versions, releases=log.shown(), scores=scores)


def rebuild(workspace: Workspace, name: str, trust_store: str | None) -> dict[str, list[int]]:
    """Restore every registered model of the store in MLflow. Returns the versions that it lacked, by model."""
    # This one may have lost all its versions to a restore.
    models = {model.name: model for model in [Registry(workspace, name), *all_registries(workspace)]}
    return {model.name: rebuilding.rebuild(Mirror(model), trust_store) for model in models.values()}


def _scores(registry: Registry, released: Released) -> list[MetricValue]:
    lines = registry.decision(released.decision).leading_scores
    return [MetricValue(suite=line.suite, metric=line.metric, value=line.values.get("candidate")) for line in lines]
