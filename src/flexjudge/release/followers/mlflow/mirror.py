"""Keep MLflow in line with the store: the same versions under the same numbers, and the alias on the champion.

MLflow is also the witness. It keeps the number and the digest of each log's last entry, out of reach of someone who can
write only to the store. A log that does not go through that entry is refused, and never takes its place in MLflow.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError
from flexjudge.records.releases import CHAMPION, Decided, Head, Registered, Released, Version
from flexjudge.registry.chain import Chain
from flexjudge.registry.format_1 import FirstVersion
from flexjudge.registry.ledger import Ledger
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.mlflow import listing, runs
from flexjudge.release.followers.mlflow.listing import LEDGER_TAG, RELEASE_TAG, MlflowVersion, Pointers
from flexjudge.release.followers.mlflow.tracking import TAG, MlflowError, Tracking, is_server, unless
from flexjudge.store.addresses import FORMS
from flexjudge.store.workspace import Workspace, locked

REBUILD = "Run `flexjudge models --rebuild`."
CATCHES_UP = "It catches up at the next registration or promotion, or with `flexjudge models --rebuild`."
TRUST_STORE = "`flexjudge models --rebuild --trust-store REASON`"

# Longer than a request to MLflow may take.
CLAIM_SECONDS = 25.0


class WitnessError(RefusedError):
    """A log in the store is not the one that MLflow saw."""


def require_shared_store(workspace: Workspace) -> None:
    """A server cannot point to a folder on this machine."""
    if is_server(workspace.mlflow_uri) and workspace.store.path("checkpoints"):
        raise InputError(
            f"MLFLOW_TRACKING_URI names a server, so checkpoints must be shared: set FLEXJUDGE_STORE={FORMS}."
        )


def check_reachable(workspace: Workspace, name: str) -> None:
    """Before hours of work: the store and MLflow answer, and belong together."""
    require_shared_store(workspace)
    Mirror(Registry(workspace, name)).check_witness()


@contextmanager
def unless_down(consequence: str) -> Iterator[None]:
    """Go on without MLflow, and say what that costs."""
    try:
        yield
    except MlflowError as error:
        progress.note(f"{error} {consequence}")


@contextmanager
def following(registry: Registry) -> Iterator[int]:
    """For a change to the ledger: MLflow is asked as a witness before it, and told after it. It may be down.

    Yields the highest number that MLflow lists, since it could not show a new version under a lower one.
    """
    mirror, highest = None, 0
    with unless_down(CATCHES_UP):
        reached = Mirror(registry)
        mirror, highest = reached, reached.prepare()
    if mirror is None and registry.ledger().unsaved:
        raise MlflowError(
            f"Only MLflow has all the numbers that 0.1.0 gave to {registry.name}. Try again when it is up."
        )
    yield highest
    if mirror:
        with unless_down(CATCHES_UP):
            mirror.follow()


class Mirror:
    """Every step is safe to repeat. Only those that use `all_listed` take more requests as history grows."""

    def __init__(self, registry: Registry) -> None:
        self.registry, self.tracking = registry, Tracking(registry.workspace)
        self._name = registry.name

    def pointers(self) -> Pointers:
        return listing.pointers_of(self.tracking, self._name)

    def listed(self, number: int) -> MlflowVersion | None:
        return listing.listed_version(self.tracking, self._name, number)

    def with_run_ids(self, versions: Sequence[Version]) -> list[Version]:
        ids = {(number, listed.weights): listed.run_id for number, listed in self.all_listed().items()}
        return [
            version.model_copy(update={"run_id": ids.get((version.number, version.weights), "")})
            for version in versions
        ]

    def all_listed(self) -> dict[int, MlflowVersion]:
        return listing.listed_versions(self.tracking, self._name)

    def prepare(self) -> int:
        """What comes before any change to the store. Returns the highest number that MLflow lists."""
        self.check_witness()
        highest, ledger = listing.highest_listed(self.tracking, self._name), self.registry.ledger()
        if highest and not (ledger.chain.entries and highest in ledger.versions):
            self.carry_over()
        if self.registry.ledger().unsaved:
            self.registry.carry_over([])
        return highest

    def check_witness(self) -> Pointers:
        """Refuse logs that were cut short or rewritten, or are another store's."""
        seen = self.check_releases()
        self._hold(self.registry.ledger().chain, seen.ledger, "entry {} of the ledger")
        return seen

    def check_releases(self) -> Pointers:
        # MLflow hears of an entry after it is written, so it is asked first.
        seen, log = self.pointers(), self.registry.log()
        self._hold(log.chain, seen.release, "release {}")
        if seen.alias and not log.entries:
            raise RefusedError(
                f"The alias {CHAMPION} points to v{seen.alias}, but {log.chain.store.uri(log.chain.folder)} holds no "
                "release, so it was set outside the gate. Remove the alias in MLflow."
            )
        return seen

    def carry_over(self) -> None:
        """Give the ledger the versions that format 1 kept only here."""
        self.check_witness()
        finished = [found for found in self.all_listed().values() if found.outcome]
        if finished:
            self.registry.carry_over(
                [FirstVersion(old.number, old.weights, old.lineage, old.created, old.decision) for old in finished]
            )

    def follow(self) -> None:
        """Show what the ledger has gained since MLflow last saw it, and any rollback that it missed."""
        with locked(self.registry.workspace.home / "rebuild.lock"):
            while True:
                seen, ledger = self.check_witness(), self.registry.ledger()
                if not ledger.chain.entries:
                    return
                for number, decisions in news_since(ledger, seen).items():
                    self.show(self.registry.find(f"v{number}"), decisions)
                if has_missed_releases(log := self.registry.log(), seen):
                    self._point_until_current(log)
                elif log.entries and seen.release == Head(number=len(log.entries), digest=None):
                    self.witness(log)
                # Last, and so it says that the rest is there.
                if seen.ledger != ledger.chain.head:
                    self._tag(LEDGER_TAG, ledger.chain.head)
                if ledger.chain.is_current():
                    return

    def witness(self, log: ReleaseLog) -> None:
        """For an entry that this command appended to a log that `check_releases` had accepted."""
        self._tag(RELEASE_TAG, log.chain.head)

    def objection_to(self, champion: Released) -> str | None:
        """MLflow's users load whatever it lists under the alias, so that must be these weights."""
        listed, name = self.listed(champion.version), f"v{champion.version}"
        if listed is None:
            return f"MLflow lacks {name}. {REBUILD}"
        if listed.weights != champion.weights:
            return f"In MLflow, {self._name} {name} has other weights than in the store. {REBUILD}"
        if not listed.source.endswith(self.registry.checkpoint(champion).key):
            return f"MLflow loads {name} from {listed.source}, which is not its checkpoint."
        return None

    def point_to(self, log: ReleaseLog) -> None:
        """With no alias, its users get an error and not a version that was withdrawn."""
        if unsigned := log.objection():
            progress.note(f"{unsigned} Until then MLflow does not follow it.")
            return
        objection = log.champion and self.objection_to(log.champion)
        with self.tracking.client() as client:
            if log.champion and not objection:
                client.set_registered_model_alias(self._name, CHAMPION, str(log.champion.version))
            else:
                client.delete_registered_model_alias(self._name, CHAMPION)
        self.witness(log)
        if objection:
            progress.note(f"{objection} Until then it has no alias {CHAMPION}.")

    def show(self, version: Version, decisions: Sequence[Decided]) -> None:
        """List a version where MLflow can still give it its number, with the files of these decisions on it."""
        listed = self.listed(version.number) or self._list(version)
        if listed is None or listed.weights != version.weights:
            progress.note(f"MLflow has used the number of {self._name} v{version.number} for another. {REBUILD}")
            return
        tags, summary = {"outcome": version.outcome}, ""
        runs.name_run(self.tracking, listed.run_id, f"{self._name} v{version.number}: {version.outcome}")
        if version.decision:
            status = "passed" if version.outcome == "pass" else "blocked"
            if version.decisions and version.decisions[-1].is_open:
                status = "unlabelled"
            tags = {"decision": version.decision, "status": status, **tags}
            with _unless_damaged():
                decision = self.registry.decision(version.decision)
                runs.log_decision(
                    self.tracking, listed.run_id, decision, self.registry.evidence_index(version.decision)
                )
                summary = decision.summary
        for decided in decisions:
            with _unless_damaged():
                runs.log_files(self.tracking, listed.run_id, self.registry.evidence(decided.decision))
        with self.tracking.client() as client:
            client.update_model_version(self._name, str(version.number), summary)
            # The outcome comes last, and so says that the rest is there.
            for name, value in tags.items():
                client.set_model_version_tag(self._name, str(version.number), TAG + name, value)

    def _hold(self, chain: Chain[Any], seen: Head, entry: str) -> None:
        what, place = f"{entry.format(seen.number)} of {self._name}", chain.store.uri(chain.folder)
        if seen.number > len(chain.entries):
            found = f"MLflow has seen {what}, but {place} holds {len(chain.entries)}."
        elif seen.digest and seen.digest != chain.digest_at(seen.number):
            found = f"MLflow has seen another {what} than {place} holds."
        else:
            return
        raise WitnessError(
            f"{found} The {chain.title} is broken, or FLEXJUDGE_STORE names another store. "
            f"If you restored the store from a backup, run {TRUST_STORE}."
        )

    def _point_until_current(self, log: ReleaseLog) -> None:
        self.point_to(log)
        while not log.is_current():
            self.point_to(log := log.reread())

    def _tag(self, key: str, head: Head) -> None:
        with self.tracking.client() as client:
            client.set_registered_model_tag(self._name, key, listing.tag_of(head))

    def _list(self, version: Version) -> MlflowVersion | None:
        """MLflow cannot be told a number. It only counts upward, so it is made to count to this one."""
        if listing.highest_listed(self.tracking, self._name) > version.number:
            return None
        run_id, training = None, self.registry.training(version)
        with _unless_damaged():
            run_id = runs.log_lineage(self.tracking, self._name, self.registry.lineage(version))
            runs.log_files(self.tracking, run_id, training)
        run_id = run_id or runs.open_run(self.tracking, version.weights)
        tags = {f"{TAG}weights": version.weights, f"{TAG}lineage": version.lineage}
        with self.tracking.client() as client:
            with unless("RESOURCE_ALREADY_EXISTS"):
                client.create_registered_model(self._name)
            if self.tracking.is_server:
                self._claim(version.number, client.get_registered_model(self._name).creation_timestamp)
            number = listing.highest_listed(self.tracking, self._name)
            while number < version.number:
                number = int(client.create_model_version(self._name, version.source, run_id, tags).version)
                if number != version.number:
                    client.delete_model_version(self._name, str(number))
        return self.listed(version.number)

    def _claim(self, number: int, model_created: int) -> None:
        """Return once it is this machine's turn to list a version, or another has listed it.

        A second copy would use up the next version's number. A claim lapses, since its holder may have been killed.
        """
        for turn in count():
            if self.registry.store.create(f"claims/{self._name}/{model_created}-{number}-{turn}", b""):
                return
            deadline = time.monotonic() + CLAIM_SECONDS
            while time.monotonic() < deadline:
                if listing.highest_listed(self.tracking, self._name) >= number:
                    return
                time.sleep(0.2)


def news_since(ledger: Ledger, seen: Pointers) -> dict[int, list[Decided]]:
    """The versions that were registered or decided on since MLflow last followed, in order, with those decisions."""
    news: dict[int, list[Decided]] = {}
    for event in ledger.events_after(seen.ledger.number):
        if isinstance(event, Registered | Decided):
            news.setdefault(event.version, []).extend([event] if isinstance(event, Decided) else [])
    return dict(sorted(news.items()))


def has_missed_releases(log: ReleaseLog, seen: Pointers) -> bool:
    """Whether MLflow is new, or was down for a rollback. Nothing else is released behind its back."""
    unseen = log.entries[seen.release.number :]
    is_new = not (seen.ledger.number or seen.release.number)
    only_rollbacks = all(entry.action == "rollback" for entry in unseen) and not log.false_rollbacks
    return bool(unseen) and (is_new or (only_rollbacks and log.is_settled()))


@contextmanager
def _unless_damaged() -> Iterator[None]:
    """One version's damaged records must not keep the others out of MLflow. Its own audit fails."""
    try:
        yield
    except RefusedError as error:
        progress.note(f"{error} MLflow will not show it.")
