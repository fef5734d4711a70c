"""The release log: the only truth about which version is the champion.

MLflow aliases have no compare-and-set, so racing promoters would all win there.
"""

from dataclasses import dataclass

from flexjudge.errors import RefusedError
from flexjudge.records.releases import Change, Release, Released
from flexjudge.registry.chain import Chain, highest_number
from flexjudge.store.workspace import Workspace

FOLDER = "releases"


@dataclass(frozen=True)
class ReleaseLog:
    """The log as it stood when read. Appending fails if it has grown since."""

    name: str
    chain: Chain[Release]

    @classmethod
    def unread(cls, workspace: Workspace, name: str) -> "ReleaseLog":
        return cls(name, Chain(workspace, f"{FOLDER}/{name}/log", Release, "release log"))

    @property
    def entries(self) -> tuple[Release, ...]:
        return self.chain.entries

    @property
    def head(self) -> Release | None:
        return self.entries[-1] if self.entries else None

    @property
    def champion(self) -> Released | None:
        return self.head.champion if self.head else None

    @property
    def version(self) -> int | None:
        """The champion's number."""
        return self.champion.version if self.champion else None

    @property
    def canary(self) -> int | None:
        return self.head.canary if self.head else None

    @property
    def promotions(self) -> list[Release]:
        """The entries that brought a new champion and were not rolled back, oldest first."""
        stack: list[Release] = []
        for entry in self.entries:
            _apply(entry, stack)
        return stack

    @property
    def false_rollbacks(self) -> list[Release]:
        """Those that name another version than the release before. No command writes one."""
        stack, found = list[Release](), []
        for entry in self.entries:
            _apply(entry, stack)
            if entry.action == "rollback" and entry.champion != (stack[-1].champion if stack else None):
                found.append(entry)
        return found

    @property
    def standing(self) -> list[Released]:
        """The versions of those entries. The last is the champion."""
        return [entry.champion for entry in self.promotions if entry.champion]

    @property
    def predecessor(self) -> Released | None:
        """The release that a rollback returns to."""
        return self.standing[-2] if len(self.standing) > 1 else None

    @property
    def ever_released(self) -> list[Released]:
        return list(dict.fromkeys(entry.champion for entry in self.entries if entry.champion))

    def append(self, change: Change) -> "ReleaseLog":
        if (longer := self.chain.appended(change)) is None:
            raise RefusedError("Another release was made at the same moment, and won. See `flexjudge models`.")
        return ReleaseLog(self.name, longer)

    def reread(self) -> "ReleaseLog":
        chain = self.chain.caught_up()
        # A mark is written after its entry, so one with no entry shows that the log has lost its end.
        if (settled := self._last_mark(len(chain.entries))) > len(chain.entries):
            chain = chain.caught_up(settled)
        return ReleaseLog(self.name, chain)

    def is_current(self) -> bool:
        return self.chain.is_current()

    def is_settled(self) -> bool:
        """Whether the command that made the last entry came to its end."""
        return self._last_mark(len(self.entries)) == len(self.entries)

    def mark_settled(self) -> None:
        self.chain.store.write(f"{self._marks}/{len(self.entries):06}", b'{"schema_version": 1}\n')

    def _last_mark(self, start: int) -> int:
        return highest_number(self.chain.store, self._marks, start)

    @property
    def _marks(self) -> str:
        return f"{FOLDER}/{self.name}/settled"


def _apply(entry: Release, promotions: list[Release]) -> None:
    if entry.action == "rollback":
        del promotions[-1:]
    elif not promotions or _weights(promotions[-1]) != _weights(entry):
        promotions.append(entry)
    elif promotions[-1].champion != entry.champion:
        # The same version, on another decision.
        promotions[-1] = entry


def _weights(entry: Release) -> str | None:
    return entry.champion.weights if entry.champion else None
