"""A pipeline's first task, which is never cached: what the data and the champion are now.

Later tasks take its answers as inputs, so they come from KFP's cache exactly when those are unchanged.
"""

from flexjudge import progress
from flexjudge.records.base import Record, digest_of
from flexjudge.store.dvc import Pins, read_pins


class Lookup(Record):
    name: str | None
    """The registered model, where tasks that depend on its releases are to be cached."""
    needs: dict[str, list[str]]
    """The workspace's paths that each stage reads."""
    pins: Pins | None = None
    """None where the tasks run in the workspace itself."""
    revision: str | None = None
    repository: str | None = None
    """Set where the revision is to be looked up anew."""


class Found(Record):
    data: dict[str, str]
    """Each stage's pins."""
    data_commit: str
    releases: str


def look_up(lookup: Lookup) -> Found:
    pins, commit = (
        read_pins(lookup.revision, lookup.repository)
        if lookup.revision and lookup.repository
        else (lookup.pins, lookup.revision)
    )
    releases = ""
    if lookup.name:
        from flexjudge.registry.registration import check_reachable
        from flexjudge.registry.versions import Registry

        registry = Registry(lookup.name)
        check_reachable(registry)
        releases = digest_of([registry.store.uri(""), [release.weights for release in registry.log().standing]])
    if commit:
        progress.note(f"data from commit {commit[:12]}")
    data = {stage: pins.covering(paths).model_dump_json() if pins else "" for stage, paths in lookup.needs.items()}
    return Found(data=data, data_commit=commit or "", releases=releases)
