"""What MLflow lists about a registered model. Anyone may edit that, so the store's own logs are the truth."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from flexjudge.registry.tracking import TAG, Tracking, unless

ALIAS = "champion"


@dataclass(frozen=True)
class MlflowVersion:
    number: int
    weights: str
    """Empty for a version that flexjudge did not make."""
    lineage: str
    decision: str
    outcome: str
    """Empty until the version is in the ledger."""
    source: str
    run_id: str
    created: datetime


@dataclass(frozen=True)
class Pointers:
    alias: int | None = None
    releases: int = 0
    """How long the release log was when MLflow was last told."""
    ledger: int = 0
    """How long the ledger was, likewise."""


def listed_versions(tracking: Tracking, name: str) -> dict[int, MlflowVersion]:
    """By number, oldest first."""
    found = _all_pages(tracking, "search_model_versions", f"name = '{name}'")
    return {version.number: version for version in sorted(map(_listed, found), key=lambda version: version.number)}


def listed_names(tracking: Tracking) -> set[str]:
    return {model.name for model in _all_pages(tracking, "search_registered_models", None)}


def pointers_of(tracking: Tracking, name: str) -> Pointers:
    with tracking.client() as client, unless("RESOURCE_DOES_NOT_EXIST"):
        model = client.get_registered_model(name)
        alias = model.aliases.get(ALIAS)
        lengths = (int(model.tags.get(TAG + log, 0)) for log in ("release", "ledger"))
        return Pointers(int(alias) if alias else None, *lengths)
    return Pointers()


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
