"""The release log: the only truth about which version is the champion.

MLflow aliases have no compare-and-set, so racing promoters would all win there.
"""

from dataclasses import dataclass

from flexjudge.errors import RefusedError
from flexjudge.records.releases import Change, Release, Released
from flexjudge.registry.chain import Chain, highest_number
from flexjudge.store.workspace import Workspace


@dataclass(frozen=True)
class ReleaseLog:
    """The log as it stood when read. Appending fails if it has grown since."""

    name: str
    chain: Chain[Release]

    @classmethod
    def read(cls, workspace: Workspace, name: str) -> "ReleaseLog":
        # The marks are listed first, so that each has its entry even while another process appends.
        settled = highest_number(workspace.store, f"releases/{name}/settled")
        return cls(name, Chain(workspace, f"releases/{name}/log", Release, "release log").caught_up(settled))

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
            if entry.action == "rollback":
                stack.pop()
            elif not stack or stack[-1].champion != entry.champion:
                stack.append(entry)
        return stack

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
        return ReleaseLog(self.name, self.chain.caught_up())

    def is_current(self) -> bool:
        return self.chain.stored_length() == len(self.entries)

    def is_settled(self) -> bool:
        """Whether the alias and serving were brought into line with the last entry."""
        return not self.entries or f"{len(self.entries):06}" in self.chain.store.sizes(self._marks)

    def mark_settled(self) -> None:
        self.chain.store.write(f"{self._marks}/{len(self.entries):06}", b'{"schema_version": 1}\n')

    @property
    def _marks(self) -> str:
        return f"releases/{self.name}/settled"
