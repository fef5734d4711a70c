"""One registered model: its versions, its alias and its release log."""

from datetime import UTC, datetime
from typing import Any

from flexjudge.errors import InputError, RefusedError
from flexjudge.records.base import quoted
from flexjudge.records.decision import DECISION_FILE, Decision
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import Released, Version
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.tracking import Tracking, unless
from flexjudge.store.bundles import Bundle
from flexjudge.store.locations import open_store

ALIAS = "champion"
TAG = "flexjudge."


class Registry:
    def __init__(self, name: str) -> None:
        self.name, self.store, self.tracking = name, open_store(), Tracking()

    def versions(self) -> list[Version]:
        """Oldest first. Versions that flexjudge did not make are left out."""
        return [version for _, version in self.all_versions(f"name = '{self.name}'")]

    def all_versions(self, query: str = "") -> list[tuple[str, Version]]:
        """Of every registered model, each with that model's name."""
        found: list[Any] = []
        with self.tracking.client() as client:
            token = None
            while True:
                page = client.search_model_versions(query, page_token=token)
                found += page
                if not (token := page.token):
                    break
        return sorted(
            ((v.name, _version(v)) for v in found if f"{TAG}weights" in v.tags), key=lambda named: named[1].number
        )

    def find(self, model: str) -> Version:
        """`v3` or `@champion`."""
        if model.lower() == f"@{ALIAS}":
            if (champion := self.log().champion) is None:
                raise InputError(f"{self.name} has no champion yet. Promote a version, as in `flexjudge promote v1`.")
            model = f"v{champion.version}"
        versions = {f"v{version.number}": version for version in self.versions()}
        if version := versions.get(model.lower()) or versions.get(f"v{model}"):
            return version
        known = f"Its versions are {', '.join(versions)}" if versions else "It has none yet: run `flexjudge run`"
        raise InputError(f"{self.name} has no version {quoted(model)}. {known}.")

    def log(self) -> ReleaseLog:
        """The release log, once MLflow confirms that it is not a shortened copy or another store's."""
        alias, seen = self.pointers()
        log = ReleaseLog.read(self.store, self.name)
        place = self.store.uri(f"releases/{self.name}/log")
        if seen > len(log.entries):
            raise RefusedError(
                f"MLflow has seen release {seen} of {self.name}, but {place} holds {len(log.entries)}. "
                "The release log is broken, or FLEXJUDGE_STORE names another store."
            )
        if alias and not log.entries:
            raise RefusedError(
                f"The alias {ALIAS} points to v{alias}, but {place} holds no release, so it was set outside the gate. "
                "Remove the alias in MLflow."
            )
        return log

    def pointers(self) -> tuple[int | None, int]:
        """The version that the alias points to, and the last release that MLflow was told of."""
        with self.tracking.client() as client, unless("RESOURCE_DOES_NOT_EXIST"):
            model = client.get_registered_model(self.name)
            alias = model.aliases.get(ALIAS)
            return (int(alias) if alias else None), int(model.tags.get(f"{TAG}release", 0))
        return None, 0

    def point_to(self, log: ReleaseLog) -> None:
        with self.tracking.client() as client:
            if log.champion:
                client.set_registered_model_alias(self.name, ALIAS, str(log.champion.version))
            else:
                client.delete_registered_model_alias(self.name, ALIAS)
            client.set_registered_model_tag(self.name, f"{TAG}release", str(len(log.entries)))

    def checkpoint(self, version: Version | Released) -> Bundle:
        return Bundle(self.store, "checkpoints", version.weights)

    def training(self, version: Version | Released) -> Bundle:
        return Bundle(self.store, "lineage", version.lineage)

    def evidence(self, version: Version | Released) -> Bundle:
        if not version.decision:
            raise RefusedError(f"That version of {self.name} has no decision. A tuned policy is not gated as a judge.")
        return Bundle(self.store, "decisions", version.decision)

    def lineage(self, version: Version) -> Lineage:
        bundle = self.training(version)
        return Lineage.decode(bundle.read(LINEAGE_FILE), bundle.uri(LINEAGE_FILE))

    def decision(self, version: Version | Released) -> Decision:
        bundle = self.evidence(version)
        return Decision.decode(bundle.read(DECISION_FILE), bundle.uri(DECISION_FILE))


def _version(found: Any) -> Version:
    return Version(
        number=found.version,
        **{field: found.tags.get(TAG + field, "") for field in ("weights", "lineage", "decision", "outcome")},
        source=found.source,
        run_id=found.run_id or "",
        created=datetime.fromtimestamp(found.creation_timestamp // 1000, UTC),
    )
