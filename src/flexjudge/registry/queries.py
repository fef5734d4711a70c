"""Questions across versions: what differs between two, and which ones some data went into."""

import json
from typing import Any

from flexjudge.records.base import Record
from flexjudge.records.lineage import ROWS_FILE
from flexjudge.records.releases import Version
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.runs import flattened
from flexjudge.registry.versions import Registry

SHORTEST_DIGEST = 12


class Difference(Record):
    versions: tuple[int, int]
    changed: dict[str, tuple[Any, Any]]
    rows_only_in: tuple[list[str], list[str]]
    """The prompt ids that each version was trained on and the other was not."""


class Use(Record):
    name: str
    version: int
    champion: bool
    how: str


def difference(registry: Registry, first: Version, second: Version) -> Difference:
    ours, theirs = _facts(registry, first), _facts(registry, second)
    our_ids, their_ids = _row_ids(registry, first), _row_ids(registry, second)
    return Difference(
        versions=(first.number, second.number),
        changed={key: (ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)},
        rows_only_in=(sorted(our_ids - their_ids), sorted(their_ids - our_ids)),
    )


def trained_on(registry: Registry, query: str) -> list[Use]:
    """The versions that a prompt id or a data digest went into, directly or through their teacher or judge."""
    uses, affected = [], dict[str | None, str]()
    for model, version in sorted(registry.all_versions(), key=lambda named: named[1].created):
        # Teams may share an MLflow server and not a store.
        if model != registry.name and not registry.store.sizes(registry.training(version).key):
            continue
        lineage = registry.lineage(version)
        digests = {d: data.name for data in lineage.data_sets for d in (data.content, data.sha256, data.dvc_md5) if d}
        ways = [
            f"{name} has this digest"
            for d, name in digests.items()
            if len(query) >= SHORTEST_DIGEST and d.startswith(query.lower())
        ]
        if query in _row_ids(registry, version):
            ways.append("a training row has this id")
        if lineage.teacher and (teacher := affected.get(lineage.teacher.weights)):
            ways.append(f"its teacher was {teacher}")
        if ways:
            affected[version.weights] = f"{model} v{version.number}"
            champion = ReleaseLog.read(registry.store, model).version == version.number
            uses.append(Use(name=model, version=version.number, champion=champion, how="; ".join(ways)))
    return uses


def _facts(registry: Registry, version: Version) -> dict[str, Any]:
    lineage = registry.lineage(version)
    facts = {
        "weights": version.weights,
        "params": lineage.params,
        "base": lineage.train.base.model_dump(),
        "teacher": lineage.teacher.model_dump() if lineage.teacher else {},
        "data": {data.name: data.sha256 or data.content for data in lineage.data_sets},
        "environment": lineage.train.environment.model_dump(),
    }
    if version.decision:
        decision = registry.decision(version)
        facts["gate"] = decision.model_dump(include={"decision", "policy", "protocol"})
        facts["scores"] = {name: round(value, 4) for name, value in decision.metrics.items() if "/candidate/" in name}
    return dict(flattened(facts))


def _row_ids(registry: Registry, version: Version) -> set[str]:
    return {json.loads(line)["id"] for line in registry.training(version).read(ROWS_FILE).splitlines()}
