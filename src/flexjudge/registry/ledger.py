"""The ledger: the store's own record of a model's versions, their decisions, and the attempts at its champions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from flexjudge.records.base import Record
from flexjudge.records.releases import Attempted, Decided, Event, Freed, LedgerEntry, Registered
from flexjudge.registry.chain import Chain
from flexjudge.store.workspace import Workspace

FOLDER = "versions"


class _Events(Record):
    events: list[Event]


@dataclass(frozen=True)
class Ledger:
    chain: Chain[LedgerEntry]
    unsaved: tuple[Event, ...] = ()
    """Carried over from format 1, where the store could not be written."""

    @classmethod
    def unread(cls, workspace: Workspace, name: str) -> "Ledger":
        return cls(Chain(workspace, f"{FOLDER}/{name}", LedgerEntry, "ledger of versions"))

    def caught_up(self) -> "Ledger":
        return Ledger(self.chain.caught_up())

    def appended(self, events: Sequence[Event]) -> "Ledger | None":
        """None where another process has appended first."""
        longer = self.chain.appended(_Events(events=[*self.unsaved, *events]))
        return Ledger(longer) if longer else None

    @cached_property
    def events(self) -> list[Event]:
        return [*(event for entry in self.chain.entries for event in entry.events), *self.unsaved]

    @cached_property
    def versions(self) -> dict[int, Registered]:
        """By number, oldest first."""
        registered = [event for event in self.events if isinstance(event, Registered)]
        return {event.version: event for event in sorted(registered, key=lambda event: event.version)}

    def number_of(self, weights: str) -> int | None:
        return next((number for number, version in self.versions.items() if version.weights == weights), None)

    def decisions_on(self, version: int) -> list[Decided]:
        return [event for event in self.events if isinstance(event, Decided) and event.version == version]

    def is_freed(self, version: int) -> bool:
        changes = [event for event in self.events if isinstance(event, Freed) and event.version == version]
        return bool(changes) and not changes[-1].restored

    def attempt(self, weights: str, champion: str) -> tuple[int, bool]:
        """Which attempt at the champion a candidate is, and whether that is on record already.

        It is fixed when the candidate is first tried. An earlier one counts unless it had passed the bar, and never
        failed. So one that was evaluated and then never registered counts too.
        """
        passes: dict[str, list[bool]] = {}
        on_record = False
        for event in self.events:
            if not isinstance(event, Attempted | Decided) or not event.champion or event.champion.weights != champion:
                continue
            tried = event.weights if isinstance(event, Attempted) else self.versions[event.version].weights
            if tried == weights:
                on_record = True
                break
            if tried != champion:
                seen = passes.setdefault(tried, [])
                if isinstance(event, Decided):
                    seen.append(event.outcome == "pass" and not event.below_the_bar)
        failed = [tried for tried, seen in passes.items() if not (seen and all(seen))]
        return 1 + len(failed), on_record
