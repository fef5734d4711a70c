"""What MLflow lists about a registered model. Anyone may edit that, so the store's own logs are the truth."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from flexjudge.errors import RefusedError
from flexjudge.records.releases import CHAMPION, Head
from flexjudge.release.followers.mlflow.tracking import TAG, Tracking, unless

RELEASE_TAG, LEDGER_TAG = f"{TAG}release", f"{TAG}ledger"


@dataclass(frozen=True)
class MlflowVersion:
    number: int
    weights: str
    """Empty for a version that flexjudge did not make."""
    lineage: str
    decision: str
    outcome: str
    """Empty until all else about the version is shown."""
    source: str
    run_id: str
    created: datetime


@dataclass(frozen=True)
class Pointers:
    alias: int | None
    release: Head
    """The end of the release log when MLflow was last told. Formats 1 and 2 told it no digest."""
    ledger: Head
    """The end of the ledger, likewise."""


def listed_versions(tracking: Tracking, name: str) -> dict[int, MlflowVersion]:
    """By number, oldest first."""
    found = _all_pages(tracking, "search_model_versions", f"name = '{name}'")
    return {version.number: version for version in sorted(map(_listed, found), key=lambda version: version.number)}


def listed_version(tracking: Tracking, name: str, number: int) -> MlflowVersion | None:
    with tracking.client() as client, unless("RESOURCE_DOES_NOT_EXIST"):
        return _listed(client.get_model_version(name, str(number)))
    return None


def highest_listed(tracking: Tracking, name: str) -> int:
    with tracking.client() as client:
        found = client.search_model_versions(f"name = '{name}'", max_results=1, order_by=["version_number DESC"])
    return int(found[0].version) if found else 0


def listed_names(tracking: Tracking) -> set[str]:
    return {model.name for model in _all_pages(tracking, "search_registered_models", None)}


def pointers_of(tracking: Tracking, name: str) -> Pointers:
    aliases, tags = {}, {}
    with tracking.client() as client, unless("RESOURCE_DOES_NOT_EXIST"):
        model = client.get_registered_model(name)
        aliases, tags = model.aliases, model.tags
    alias = aliases.get(CHAMPION)
    return Pointers(int(alias) if alias else None, _head(tags, RELEASE_TAG), _head(tags, LEDGER_TAG))


def tag_of(head: Head) -> str:
    """One tag for both, since MLflow cannot set two at once."""
    return f"{head.number}:{head.digest}"


def _head(tags: dict[str, str], key: str) -> Head:
    number, _, digest = tags.get(key, "0").partition(":")
    if not number.isdecimal():
        raise RefusedError(
            f"The tag {key} was edited in MLflow. Delete it there, and run `flexjudge models --rebuild`."
        )
    return Head(number=int(number), digest=digest or None)


def _all_pages(tracking: Tracking, search: str, query: str | None) -> list[Any]:
    with tracking.client() as client:
        page = getattr(client, search)(query)
        found = list(page)
        while page.token:
            page = getattr(client, search)(query, page_token=page.token)
            found += page
    return found


def _listed(found: Any) -> MlflowVersion:
    return MlflowVersion(
        number=int(found.version),
        **{field: found.tags.get(TAG + field, "") for field in ("weights", "lineage", "decision", "outcome")},
        source=found.source,
        run_id=found.run_id or "",
        created=datetime.fromtimestamp(found.creation_timestamp // 1000, UTC),
    )
