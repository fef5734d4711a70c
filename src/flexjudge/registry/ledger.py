"""The ledger: the store's own record of a model's versions, their decisions, and the attempts at its champions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from flexjudge.records.base import Record
from flexjudge.records.releases import Attempted, Decided, Event, Freed, Identified, LedgerEntry, Registered
from flexjudge.registry.chain import Chain
from flexjudge.store.workspace import Workspace

FOLDER = "versions"

K = TypeVar("K", bound=Event)


class _Events(Record):
    events: list[Event]


@dataclass(frozen=True)
class Ledger:
    chain: Chain[LedgerEntry]
    unsaved: tuple[Event, ...] = ()
    """What was worked out about state of an older format. It goes into the next entry."""

    @classmethod
    def unread(cls, workspace: Workspace, name: str) -> "Ledger":
        return cls(Chain(workspace, f"{FOLDER}/{name}", LedgerEntry, "ledger of versions"))

    def caught_up(self) -> "Ledger":
        chain = self.chain.caught_up()
        return self if chain.head == self.chain.head else Ledger(chain)

    def appended(self, events: Sequence[Event]) -> "Ledger | None":
        """None where another process has appended first."""
        longer = self.chain.appended(_Events(events=[*self.unsaved, *events]))
        return Ledger(longer) if longer else None

    @cached_property
    def events(self) -> list[Event]:
        return [*self.events_after(0), *self.unsaved]

    def events_after(self, entry: int) -> list[Event]:
        return [event for later in self.chain.entries[entry:] for event in later.events]

    def of_kind(self, kind: type[K]) -> list[K]:
        return [event for event in self.events if isinstance(event, kind)]

    @cached_property
    def versions(self) -> dict[int, Registered]:
        """By number, oldest first."""
        found = {event.version: event for event in sorted(self.of_kind(Registered), key=lambda event: event.version)}
        for read in self.of_kind(Identified):
            found[read.version] = found[read.version].model_copy(
                update={"tensors": read.tensors, "hosted": read.hosted}
            )
        return found

    def number_of(self, weights: str) -> int | None:
        return self._numbers.get(weights)

    def same_tensors(self, tensors: str | None) -> list[Registered]:
        """The versions that have these tensors, under whatever settings. Oldest first."""
        return [version for version in self.versions.values() if tensors and version.tensors == tensors]

    def decisions_on(self, version: int) -> list[Decided]:
        return self._decisions.get(version, [])

    def is_freed(self, version: int) -> bool:
        return self._freed.get(version, False)

    def attempt(self, weights: str, champion: str) -> tuple[int, bool]:
        """Which attempt at the champion a candidate is, and whether that is on record already.

        It is fixed when the candidate is first tried. An earlier one counts unless it had passed the bar, and never
        failed. So one that was evaluated and then never registered counts too.

        One that waits for labels has not failed, and its own number is not fixed until it stops waiting. Otherwise
        many could wait side by side, and each be decided as the first.
        """
        passes: dict[str, list[bool]] = {}
        on_record, has_waited = False, self._began_by_waiting(weights, champion)
        for event in self.events:
            if not isinstance(event, Attempted | Decided) or not event.champion or event.champion.weights != champion:
                continue
            tried = event.weights if isinstance(event, Attempted) else self.versions[event.version].weights
            if tried == weights:
                on_record = True
                if not has_waited or (isinstance(event, Decided) and not event.is_open):
                    break
            elif tried != champion:
                seen = passes.setdefault(tried, [])
                if isinstance(event, Decided):
                    seen.append(event.met_the_bar or event.is_open)
        failed = [tried for tried, seen in passes.items() if not (seen and all(seen))]
        return 1 + len(failed), on_record

    def _began_by_waiting(self, weights: str, champion: str) -> bool:
        decisions = self.decisions_on(self.number_of(weights) or 0)
        return next((made.is_open for made in decisions if made.champion and made.champion.weights == champion), False)

    def first_attempt(self, weights: str, tensors: str | None) -> int:
        """The same with no champion, where only the earlier settings that these tensors failed under count."""
        failed = 0
        for version in self.same_tensors(tensors):
            if version.weights == weights:
                break
            failed += not all(decided.met_the_bar for decided in self.decisions_on(version.version))
        return 1 + failed

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {version.weights: number for number, version in self.versions.items()}

    @cached_property
    def _decisions(self) -> dict[int, list[Decided]]:
        by_version = defaultdict(list)
        for decided in self.of_kind(Decided):
            by_version[decided.version].append(decided)
        return by_version

    @cached_property
    def _freed(self) -> dict[int, bool]:
        return {event.version: not event.restored for event in self.of_kind(Freed)}
