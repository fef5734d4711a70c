"""A registered model at a glance: its versions, its releases, and how their scores have moved."""

from flexjudge.records.base import Record
from flexjudge.records.releases import Release, Released, Version
from flexjudge.registry import mirror
from flexjudge.registry.versions import Registry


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
    releases: list[Release]
    scores: list[ReleaseScores]
    """For each entry of the log that changed the champion."""


def history_of(registry: Registry) -> History:
    log = registry.log()
    champions = [None, *(entry.champion for entry in log.entries)]
    by_release = {released: _scores(registry, released) for released in log.ever_released}
    scores = [
        ReleaseScores(release=entry.number, version=entry.champion.version, scores=by_release[entry.champion])
        for before, entry in zip(champions, log.entries, strict=False)
        if entry.champion and entry.champion != before
    ]
    return History(
        name=registry.name, champion=log.version, versions=registry.versions(), releases=log.entries, scores=scores
    )


def rebuild(registry: Registry) -> dict[str, list[int]]:
    """Restore every registered model of the store in MLflow. Returns the versions that it lacked, by model."""
    return {model.name: mirror.rebuild(model) for model in registry.all_models()}


def _scores(registry: Registry, released: Released) -> list[MetricValue]:
    lines = [line for line in registry.decision(released.decision).scores if line.method != "media withheld"]
    return [MetricValue(suite=line.suite, metric=line.metric, value=line.values.get("candidate")) for line in lines]
