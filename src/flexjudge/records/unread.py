"""Why replies gave no verdict."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Protocol

from flexjudge.records.base import Record


class HasReplies(Protocol):
    @property
    def replies(self) -> int: ...
    @property
    def unreadable(self) -> int: ...
    @property
    def cut_off(self) -> int: ...
    @property
    def failures(self) -> Mapping[str, int]: ...


class Unread(Record):
    """Counts of replies. `unreadable` includes those that were cut off and those that failed."""

    replies: int = 0
    unreadable: int = 0
    cut_off: int = 0
    failures: dict[str, int] = {}
    """By cause, such as `filtered`."""

    @classmethod
    def among(cls, results: Iterable[HasReplies]) -> "Unread":
        replies = unreadable = cut_off = 0
        failures: Counter[str] = Counter()
        for result in results:
            replies += result.replies
            unreadable += result.unreadable
            cut_off += result.cut_off
            failures.update(result.failures)
        return cls(replies=replies, unreadable=unreadable, cut_off=cut_off, failures=failures)

    @property
    def is_total(self) -> bool:
        return 0 < self.replies == self.unreadable

    def explanation(self) -> str | None:
        """One line for the user, or None where every reply gave a verdict."""
        if not self.unreadable:
            return None
        causes = [f"{self.cut_off:,} cut off"] if self.cut_off else []
        causes += [f"{count:,} {cause}" for cause, count in sorted(self.failures.items())]
        if misspelt := self.unreadable - self.cut_off - sum(self.failures.values()):
            causes.append(f"{misspelt:,} unreadable")
        advice = " Raise judge.decoding.max_new_tokens." if self.cut_off else ""
        return f"{self.unreadable:,} of {self.replies:,} replies gave no verdict: {', '.join(causes)}.{advice}"
