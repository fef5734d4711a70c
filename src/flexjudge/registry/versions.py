"""One registered model: its versions and its releases, as the store has them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from flexjudge import progress
from flexjudge.errors import InputError, RefusedError, ServiceError
from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
from flexjudge.records.base import quoted
from flexjudge.records.decision import DECISION_FILE, Champion, Decision
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.lineage import LINEAGE_FILE, Lineage
from flexjudge.records.releases import (
    CHAMPION,
    HOSTED_FILE,
    NOT_GATED,
    Attempted,
    Event,
    Hosted,
    Identified,
    Released,
    Version,
)
from flexjudge.registry import format_1
from flexjudge.registry import ledger as ledgers
from flexjudge.registry import releases as logs
from flexjudge.registry.erasures import ErasureLog
from flexjudge.registry.ledger import Ledger
from flexjudge.registry.releases import ReleaseLog
from flexjudge.store.bundles import Bundle
from flexjudge.store.tensors import tensors_of
from flexjudge.store.workspace import TRUSTED_KEYS, Workspace

_NUMBERS_SHOWN = 8


def registry_names(workspace: Workspace) -> list[str]:
    """Those that have a log in the store."""
    names = {*workspace.store.names(ledgers.FOLDER), *workspace.store.names(logs.FOLDER)}
    return sorted(filter(is_registry_name, names))


def is_registry_name(name: str) -> bool:
    return name.replace("-", "").replace("_", "").isalnum()


class Registry:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.name = name
        self.workspace, self.store = workspace, workspace.store
        self._ledger = Ledger.unread(workspace, name)
        self._log = ReleaseLog.unread(workspace, name)
        self._bundle = cache(partial(Bundle, workspace, history=lambda digest: self.erasures.history(digest)))

    @cached_property
    def erasures(self) -> ErasureLog:
        return ErasureLog.read(self.workspace)

    def versions(self) -> list[Version]:
        """Oldest first."""
        ledger = self.ledger()
        return [self._version(ledger, number) for number in ledger.versions]

    def find(self, model: str) -> Version:
        """`v3` or `@champion`."""
        if model.lower() == f"@{CHAMPION}":
            return self.version_of(self.released(model))
        ledger = self.ledger()
        if (number := _number_in(model)) in ledger.versions:
            return self._version(ledger, number)
        raise InputError(f"{self.name} has no version {quoted(model)}. {_known(list(ledger.versions))}.")

    def released(self, model: str) -> Released:
        """What it takes to run `v3` or `@champion`. For a release, the release log is enough."""
        if model.lower() == f"@{CHAMPION}":
            if (champion := self.log().champion) is None:
                raise InputError(f"{self.name} has no champion yet. Promote a version, as in `flexjudge promote v1`.")
            return champion
        try:
            version = self.find(model)
        except RefusedError:
            if found := [release for release in self.log().ever_released if release.version == _number_in(model)]:
                return found[-1]
            raise
        require_weights(version)
        return version.released

    def champion(self) -> Released:
        """The one to run. With trusted keys, only a log that they signed can name it."""
        champion = self.released(f"@{CHAMPION}")
        self._log.require_signed()
        return champion

    def require_released(self, version: Released) -> None:
        """With trusted keys, a server takes only what a log that they signed has released, now or earlier."""
        if not self.workspace.trusted_keys:
            return
        log = self.log()
        log.require_signed()
        if not any((known.version, known.weights) == (version.version, version.weights) for known in log.ever_released):
            raise RefusedError(f"v{version.version} was never released, and {TRUSTED_KEYS} is set. Promote it first.")

    def version_of(self, released: Released) -> Version:
        """The log names a version by its digests, so a number that was used again cannot stand in for it."""
        ledger = self.ledger()
        if (number := ledger.number_of(released.weights)) is None:
            raise RefusedError(
                f"The ledger of {self.name} lacks the weights that were released as v{released.version}."
            )
        return self._version(ledger, number)

    def ledger(self) -> Ledger:
        self._ledger = self._ledger.caught_up()
        if not self._ledger.events and (log := self.log()).entries and log.entries[0].schema_version == 1:
            self._ledger = replace(self._ledger, unsaved=tuple(format_1.missing_events(log, self._ledger, [])))
        return self._ledger

    def log(self) -> ReleaseLog:
        self._log = self._log.reread()
        return self._log

    def record(self, events_for: Callable[[Ledger], Sequence[Event]]) -> Ledger:
        """Append the events that the ledger still lacks. Where another process appends first, they are asked anew."""
        while True:
            ledger = self.ledger()
            if not (events := events_for(ledger)):
                return ledger
            if self.workspace.read_only:
                self._ledger = replace(ledger, unsaved=(*ledger.unsaved, *events))
                return self._ledger
            if longer := ledger.appended(events):
                self._ledger = longer
                return longer

    def carry_over(self, listed: Sequence[format_1.FirstVersion]) -> None:
        """Put the versions of format 1 in the ledger: those that were released, and these."""
        self.ledger()
        while True:
            saved = Ledger(self._ledger.chain.caught_up())
            if not (events := format_1.missing_events(self.log(), saved, listed)):
                return
            self._ledger = replace(saved, unsaved=tuple(events))
            try:
                if self.workspace.read_only or self._ledger.appended([]):
                    return
            except (OSError, ServiceError):
                # Someone who may only read sees the same versions. The next writer saves them.
                return

    def identified(self) -> Ledger:
        """The ledger, once it has the tensors of the versions that older formats stored. Each is read one time."""
        ledger = self.ledger()
        unknown = [old for old in ledger.versions.values() if old.tensors is None and not ledger.is_freed(old.version)]
        found = []
        for done, old in enumerate(unknown, 1):
            checkpoint = self._bundle("checkpoints", old.weights)
            try:
                hosted = HOSTED_FILE in checkpoint.manifest().files
                found.append(Identified(version=old.version, tensors=tensors_of(checkpoint), hosted=hosted))
            except (RefusedError, FileNotFoundError):
                progress.note(f"The checkpoint of {self.name} v{old.version} is damaged, so its tensors are unknown.")
            progress.tick("reading the tensors of earlier versions", done, len(unknown))
        if not found:
            return ledger
        return self.record(lambda now: [event for event in found if now.versions[event.version].tensors is None])

    def fix_attempt(self, weights: str, champion: Champion) -> int:
        """Which attempt at the champion these weights are. The first call puts that on record."""

        def events_for(ledger: Ledger) -> list[Event]:
            _, on_record = ledger.attempt(weights, champion.weights)
            return [] if on_record else [Attempted(weights=weights, champion=champion)]

        return self.record(events_for).attempt(weights, champion.weights)[0]

    def checkpoint(self, version: Version | Released) -> Bundle:
        return self._bundle("checkpoints", version.weights)

    def training(self, version: Version | Released) -> Bundle:
        return self._bundle("lineage", version.lineage)

    def evidence(self, digest: str) -> Bundle:
        """A decision with its evidence."""
        if not digest:
            raise RefusedError(f"That version of {self.name} has no decision. A tuned policy is not gated as a judge.")
        return self._bundle("decisions", digest)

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

    def with_weights(self, releases: Sequence[Released]) -> list[Released]:
        """Those that are not hosted. The ledger says so, at no cost for each."""
        ledger = self.identified()
        hosted = {version.weights for version in ledger.versions.values() if version.hosted}
        return [release for release in releases if release.weights not in hosted]

    def _version(self, ledger: Ledger, number: int) -> Version:
        registered, decisions = ledger.versions[number], ledger.decisions_on(number)
        return Version(
            number=number,
            weights=registered.weights,
            tensors=registered.tensors,
            lineage=registered.lineage,
            decision=decisions[-1].decision if decisions else "",
            outcome=decisions[-1].outcome if decisions else NOT_GATED,
            decisions=decisions,
            freed=ledger.is_freed(number),
            source=Bundle(self.workspace, "checkpoints", registered.weights).uri(),
            created=registered.created,
        )


def require_weights(version: Version) -> None:
    if version.freed:
        raise RefusedError(f"The checkpoint of v{version.number} was freed. Train it again to use it.")


def _number_in(model: str) -> int:
    """0 for what is no version's name."""
    found = re.fullmatch("[vV]?([1-9][0-9]{0,8})", model)
    return int(found[1]) if found else 0


def _known(numbers: list[int]) -> str:
    if not numbers:
        return "It has none yet: run `flexjudge run`"
    if len(numbers) > _NUMBERS_SHOWN:
        return f"Its versions run from v{numbers[0]} to v{numbers[-1]}"
    return f"Its versions are {', '.join(f'v{number}' for number in numbers)}"
