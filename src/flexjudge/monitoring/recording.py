"""Keep a sample of a server's requests. Only a thread of its own touches the store, so no verdict waits for that."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from flexjudge import progress
from flexjudge.errors import FAILURES, explained
from flexjudge.judge.asks import AnyResult, Ask
from flexjudge.judge.judging import Comparison, Score
from flexjudge.judge.local import ITEM_KINDS
from flexjudge.monitoring.traffic import Names, NewEntry, Traffic, TrafficEntry, now
from flexjudge.params.serving import ServingParams
from flexjudge.records.base import digest_of
from flexjudge.records.files import medium_name
from flexjudge.records.items import cluster_digest
from flexjudge.records.traffic import RecordedRequest, ServedVerdict
from flexjudge.sources.files import items_of

_FATES = ("kept", "repeated", "dropped", "failed")

_WAITING_REQUESTS = 1000
_WAITING_BYTES = 64 * 2**20
_SWEEP_SECONDS = 600
_CLOSING_SECONDS = 5


@dataclass(frozen=True)
class Answered:
    ask: Ask
    result: AnyResult
    version: str | None
    weights: str
    time: datetime = field(default_factory=now)

    @property
    def media(self) -> list[bytes]:
        return [attachment.content for attachments in self.ask.media.values() for attachment in attachments]

    @property
    def size(self) -> int:
        """About what it holds in memory."""
        return sum(map(len, self.media)) + len(str(self.ask.texts))

    def is_among(self, share: float) -> bool:
        """Every replica draws the same for the same request, and the verdict has no say."""
        draw = digest_of(["record", self.result.id, dict(self.ask.texts), list(map(len, self.media))])
        return int(draw[:12], 16) < share * 16**12


class Recorder:
    def __init__(self, params: ServingParams, traffic: Callable[[], Traffic], erased: Callable[[], Set[str]]) -> None:
        """Both functions may be slow or fail, so only the recorder's thread calls them."""
        self.fates = Counter(dict.fromkeys(_FATES, 0))
        """What became of the sampled requests."""
        self._share, self._shelf = params.record, _Shelf(params, traffic, erased)
        self._waiting: deque[Answered] = deque()
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        self._is_closing = self._is_failing = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def offer(self, answered: Answered) -> None:
        """Returns at once. Where the store has fallen behind, the request is not kept."""
        if not answered.is_among(self._share):
            return
        size = answered.size
        with self._changed:
            if len(self._waiting) >= _WAITING_REQUESTS or self._waiting_bytes + size > _WAITING_BYTES:
                self.fates["dropped"] += 1
                return
            self._waiting.append(answered)
            self._waiting_bytes += size
            self._changed.notify()

    def close(self) -> None:
        """Write what is waiting, unless that would hold up the server's end."""
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join(_CLOSING_SECONDS)

    def _work(self) -> None:
        self._attend(None)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closing, _SWEEP_SECONDS / 10)
                if self._is_closing and not self._waiting:
                    return
                answered = self._waiting.popleft() if self._waiting else None
                self._waiting_bytes -= answered.size if answered else 0
            if fate := self._attend(answered):
                with self._changed:
                    self.fates[fate] += 1

    def _attend(self, answered: Answered | None) -> str | None:
        """Never raises. With no request, it only removes what has expired."""
        try:
            self._shelf.sweep_if_due()
            fate = self._shelf.put(answered) if answered else None
        except Exception as error:
            if not self._is_failing:
                # Any other error might quote what was judged.
                cause = explained(error) if isinstance(error, FAILURES) else type(error).__name__
                progress.log.error(f"Requests are not being recorded, and verdicts go on. {cause}")
            self._is_failing = True
            return "failed" if answered else None
        self._is_failing &= fate != "kept"
        return fate


class _Shelf:
    """Holds the store to the caps. It learns at each sweep what other replicas have written."""

    def __init__(self, params: ServingParams, traffic: Callable[[], Traffic], erased: Callable[[], Set[str]]) -> None:
        self._params, self._traffic, self._read_erased = params, traffic, erased
        self._most_bytes = params.record_megabytes * 10**6
        self._erased = Names(set())
        self._hold([])
        self._next_sweep = time.monotonic()

    def sweep_if_due(self) -> None:
        if time.monotonic() < self._next_sweep:
            return
        traffic, self._erased = self._traffic(), Names(self._read_erased())
        kept, over = traffic.kept_and_over(self._erased, now(), self._params.record_days)
        traffic.sweep(over)
        self._hold(kept)
        self._make_room(0, 0)
        self._next_sweep = time.monotonic() + _SWEEP_SECONDS

    def put(self, answered: Answered) -> str:
        request, sent_as = _request(answered, self._params.record), answered.ask.texts.get("id")
        new = NewEntry.of(request, answered.media, sent_as, self._params.record_days)
        if new.entry.identity in self._identities:
            return "repeated"
        if new.entry in self._erased or new.entry.size > self._most_bytes:
            return "dropped"
        self._make_room(1, new.entry.size)
        self._traffic().add(new)
        self._entries.append(new.entry)
        self._identities.add(new.entry.identity)
        self._bytes += new.entry.size
        return "kept"

    def _hold(self, entries: list[TrafficEntry]) -> None:
        self._entries = deque(entries)
        self._identities = {entry.identity for entry in entries if "json" in entry.sizes}
        self._bytes = sum(entry.size for entry in entries)

    def _make_room(self, requests: int, size: int) -> None:
        """The oldest go, so that the sample follows the traffic."""
        excess_requests = len(self._entries) + requests - self._params.record_requests
        excess_bytes, going = self._bytes + size - self._most_bytes, list[TrafficEntry]()
        for entry in self._entries:
            if len(going) >= excess_requests and excess_bytes <= 0:
                break
            going.append(entry)
            excess_bytes -= entry.size
        self._traffic().remove(going)
        for entry in going:
            self._entries.popleft()
            self._identities.discard(entry.identity)
            self._bytes -= entry.size


def _request(answered: Answered, share: float) -> RecordedRequest:
    ask, result = answered.ask, answered.result
    texts = {name: text for name, text in ask.texts.items() if name != "id"}
    media = {name: [medium_name(each.content) for each in attachments] for name, attachments in ask.media.items()}
    item = next(items_of([("The item", texts | media)], ITEM_KINDS[ask.task], Path()))
    verdict = ServedVerdict(
        id=item.id,
        cluster=cluster_digest([medium.path.name for medium in item.media()], item.asked, item.smiles)[:12],
        time=answered.time,
        task=ask.task,
        outcome=_outcome(ask, result),
        orders_agree=isinstance(result, Score) or result.orders_agree,
        abstained=result.abstained,
    )
    return RecordedRequest(
        verdict=verdict,
        version=answered.version,
        weights=answered.weights,
        share=share,
        texts=texts,
        media=media,
        result=result.model_dump(mode="json", exclude={"id"}),
    )


def _outcome(ask: Ask, result: AnyResult) -> Any:
    if isinstance(result, Comparison):
        return result.verdict
    if not isinstance(result, Score):
        return "ranked" if result.ranking else None
    if result.score is None:
        return None
    return "pass" if result.score > sum(ask.scale) / 2 else "fail"
