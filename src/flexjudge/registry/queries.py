"""Questions across versions: what differs between two, and which ones some data went into."""

import json
from typing import Any

from flexjudge.records.base import Record, flattened
from flexjudge.records.lineage import ROWS_FILE, DataSet
from flexjudge.records.releases import Version
from flexjudge.registry.versions import Registry

SHORTEST_DIGEST = 12


class VersionDiff(Record):
    versions: tuple[int, int]
    changed: dict[str, tuple[Any, Any]]
    rows_only_in: tuple[list[str], list[str]]
    """The prompt ids that each version was trained on and the other was not."""


class Use(Record):
    name: str
    version: int
    champion: bool
    how: str


def difference(registry: Registry, first: Version, second: Version) -> VersionDiff:
    ours, theirs = _facts(registry, first), _facts(registry, second)
    our_ids, their_ids = _row_ids(registry, first), _row_ids(registry, second)
    return VersionDiff(
        versions=(first.number, second.number),
        changed={key: (ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)},
        rows_only_in=(sorted(our_ids - their_ids), sorted(their_ids - our_ids)),
    )


def trained_on(registries: list[Registry], query: str) -> list[Use]:
    """The versions that a prompt id or a data digest went into, directly or through their teacher or judge."""
    versions = [(model, version) for model in registries for version in model.versions()]
    uses, affected = [], dict[str | None, str]()
    for model, version in sorted(versions, key=lambda pair: pair[1].created):
        lineage = model.lineage(version)
        ways = [f"{data.name} has this digest" for data in lineage.data_sets if _has_digest(data, query)]
        if query in _row_ids(model, version):
            ways.append("a training row has this id")
        if lineage.teacher and (teacher := affected.get(lineage.teacher.weights)):
            ways.append(f"its teacher was {teacher}")
        if ways:
            affected[version.weights] = f"{model.name} v{version.number}"
            champion = model.log().version == version.number
            uses.append(Use(name=model.name, version=version.number, champion=champion, how="; ".join(ways)))
    return uses


def _has_digest(data: DataSet, start: str) -> bool:
    digests = [digest for digest in (data.content, data.sha256, data.dvc_md5) if digest]
    return len(start) >= SHORTEST_DIGEST and any(digest.startswith(start.lower()) for digest in digests)


def _facts(registry: Registry, version: Version) -> dict[str, Any]:
    lineage = registry.lineage(version)
    facts = {
        "weights": version.weights,
        "params": lineage.params,
        "base": lineage.train.base.model_dump() if lineage.train else {},
        "imported": lineage.imported.model_dump() if lineage.imported else {},
        "teacher": lineage.teacher.model_dump() if lineage.teacher else {},
        "data": {data.name: data.sha256 or data.content for data in lineage.data_sets},
        "environment": (lineage.train or lineage).environment.model_dump(),
    }
    if version.decision:
        decision = registry.decision(version.decision)
        facts["gate"] = decision.model_dump(include={"decision", "policy", "protocol"})
        facts["scores"] = {name: round(value, 4) for name, value in decision.metrics.items() if "/candidate/" in name}
    return dict(flattened(facts))


def _row_ids(registry: Registry, version: Version) -> set[str]:
    training = registry.training(version)
    if ROWS_FILE not in training.manifest().files:
        return set()
    return {json.loads(line)["id"] for line in training.read(ROWS_FILE).splitlines()}
