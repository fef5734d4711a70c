"""One registered model: its versions and its releases, as the store has them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
from flexjudge.records.base import quoted
from flexjudge.records.decision import DECISION_FILE, Champion, Decision
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import HOSTED_FILE, NOT_GATED, Attempted, Event, Hosted, Released, Version
from flexjudge.registry import ledger as ledgers
from flexjudge.registry.ledger import Ledger
from flexjudge.registry.listing import ALIAS, MlflowVersion, Pointers, listed_names, listed_versions, pointers_of
from flexjudge.registry.migration import missing_events
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.tracking import Tracking
from flexjudge.store.bundles import Bundle
from flexjudge.store.workspace import Workspace


class Registry:
    def __init__(self, workspace: Workspace, name: str, beside: "Registry | None" = None) -> None:
        """`beside` is another model in the same workspace, whose connection to MLflow is shared."""
        self.name = name
        self.workspace, self.store = workspace, workspace.store
        self.tracking: Tracking = beside.tracking if beside else Tracking(self.workspace)
        self._ledger = Ledger.unread(self.workspace, name)

    def all_models(self) -> list["Registry"]:
        """Every registered model that may have versions in this store."""
        keys = [*self.store.sizes(ledgers.FOLDER), *self.store.sizes("releases")]
        names = {key.partition("/")[0] for key in keys} | listed_names(self.tracking)
        models = [
            Registry(self.workspace, name, self)
            for name in sorted(names)
            if name.replace("-", "").replace("_", "").isalnum()
        ]
        return [model for model in models if model.own_ledger().versions]

    def versions(self) -> list[Version]:
        """Oldest first."""
        ledger, listed = self._checked()
        return [self._version(ledger, number, listed.get(number)) for number in ledger.versions]

    def find(self, model: str) -> Version:
        """`v3` or `@champion`."""
        if model.lower() == f"@{ALIAS}":
            if (champion := self.log().champion) is None:
                raise InputError(f"{self.name} has no champion yet. Promote a version, as in `flexjudge promote v1`.")
            return self.version_of(champion)
        versions = {f"v{version.number}": version for version in self.versions()}
        if version := versions.get(model.lower()) or versions.get(f"v{model}"):
            return version
        known = f"Its versions are {', '.join(versions)}" if versions else "It has none yet: run `flexjudge run`"
        raise InputError(f"{self.name} has no version {quoted(model)}. {known}.")

    def version_of(self, released: Released) -> Version:
        """The log names a version by its digests, so a number that was used again cannot stand in for it."""
        for version in self.versions():
            if version.weights == released.weights:
                return version
        raise RefusedError(f"The ledger of {self.name} lacks the weights that were released as v{released.version}.")

    def ledger(self) -> Ledger:
        return self._checked()[0]

    def own_ledger(self) -> Ledger:
        """This store's, even where MLflow knows another store's model of the same name."""
        return self._read(self.listed())

    def record(self, events_for: Callable[[Ledger], Sequence[Event]]) -> Ledger:
        """Append the events that the ledger still lacks. Where another process appends first, they are asked anew."""
        while True:
            ledger = self.ledger()
            if not (events := events_for(ledger)):
                return ledger
            if longer := ledger.appended(events):
                self._ledger = longer
                return longer

    def fix_attempt(self, weights: str, champion: Champion) -> int:
        """Which attempt at the champion these weights are. The first call puts that on record."""

        def events_for(ledger: Ledger) -> list[Event]:
            _, on_record = ledger.attempt(weights, champion.weights)
            return [] if on_record else [Attempted(weights=weights, champion=champion)]

        return self.record(events_for).attempt(weights, champion.weights)[0]

    def log(self) -> ReleaseLog:
        """The release log, once MLflow confirms that it is not a shortened copy or another store's."""
        pointers = self.pointers()
        log = ReleaseLog.read(self.workspace, self.name)
        place = self.store.uri(log.chain.folder)
        if pointers.releases > len(log.entries):
            raise RefusedError(
                f"MLflow has seen release {pointers.releases} of {self.name}, but {place} holds {len(log.entries)}. "
                "The release log is broken, or FLEXJUDGE_STORE names another store."
            )
        if pointers.alias and not log.entries:
            raise RefusedError(
                f"The alias {ALIAS} points to v{pointers.alias}, but {place} holds no release, so it was set outside "
                "the gate. Remove the alias in MLflow."
            )
        return log

    def pointers(self) -> Pointers:
        return pointers_of(self.tracking, self.name)

    def listed(self) -> dict[int, MlflowVersion]:
        return listed_versions(self.tracking, self.name)

    def checkpoint(self, version: Version | Released) -> Bundle:
        return Bundle(self.workspace, "checkpoints", version.weights)

    def training(self, version: Version | Released) -> Bundle:
        return Bundle(self.workspace, "lineage", version.lineage)

    def evidence(self, digest: str) -> Bundle:
        """A decision with its evidence."""
        if not digest:
            raise RefusedError(f"That version of {self.name} has no decision. A tuned policy is not gated as a judge.")
        return Bundle(self.workspace, "decisions", digest)

    def lineage(self, version: Version | Released) -> Lineage:
        return self.training(version).record(Lineage, LINEAGE_FILE)

    def decision(self, digest: str) -> Decision:
        return self.evidence(digest).record(Decision, DECISION_FILE)

    def evidence_index(self, digest: str) -> Evidence:
        return self.evidence(digest).record(Evidence, EVIDENCE_FILE)

    def settings(self, version: Version | Released) -> JudgeSettings:
        return self.checkpoint(version).record(JudgeSettings, JUDGE_FILE)

    def hosted(self, version: Version | Released) -> Hosted | None:
        checkpoint = self.checkpoint(version)
        return checkpoint.record(Hosted, HOSTED_FILE) if HOSTED_FILE in checkpoint.manifest().files else None

    def _checked(self) -> tuple[Ledger, dict[int, MlflowVersion]]:
        # MLflow hears of an entry after it is written, so it is asked first.
        seen, listed = self.pointers().ledger, self.listed()
        self._ledger = self._ledger.caught_up()
        if seen > (length := len(self._ledger.chain.entries)):
            raise RefusedError(
                f"MLflow has seen entry {seen} of the ledger of {self.name}, but "
                f"{self.store.uri(self._ledger.chain.folder)} holds {length}. "
                "The ledger is broken, or FLEXJUDGE_STORE names another store."
            )
        return self._read(listed), listed

    def _read(self, listed: dict[int, MlflowVersion]) -> Ledger:
        while True:
            self._ledger = self._ledger.caught_up()
            if not (missing := missing_events(self.workspace, self.name, self._ledger, listed.values())):
                return self._ledger
            unsaved = replace(self._ledger, unsaved=tuple(missing))
            if self.workspace.read_only:
                return unsaved
            try:
                self._ledger.appended(missing)
            except (OSError, ServiceError):
                # Someone who may only read sees the same versions. The next writer saves them.
                return unsaved

    def _version(self, ledger: Ledger, number: int, listed: MlflowVersion | None) -> Version:
        registered, decisions = ledger.versions[number], ledger.decisions_on(number)
        return Version(
            number=number,
            weights=registered.weights,
            lineage=registered.lineage,
            decision=decisions[-1].decision if decisions else "",
            outcome=decisions[-1].outcome if decisions else NOT_GATED,
            decisions=decisions,
            freed=ledger.is_freed(number),
            source=Bundle(self.workspace, "checkpoints", registered.weights).uri(),
            run_id=listed.run_id if listed and listed.weights == registered.weights else "",
            created=registered.created,
        )
