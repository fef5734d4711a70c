"""Keep the verdicts of one release in a fixed order, so that each look at the alarm extends the one before."""

from collections.abc import Iterable, Sequence, Set
from datetime import datetime

from flexjudge import progress
from flexjudge.errors import InputError, ServiceError
from flexjudge.monitoring.alarm import RUN
from flexjudge.monitoring.traffic import Traffic, TrafficEntry
from flexjudge.records.traffic import Journal
from flexjudge.store import Store, read

FOLDER = "monitoring"

_RUNS_KEPT = 10


def load_journal(store: Store, name: str, release: int, weights: str) -> Journal:
    """An empty one, where the stored one is of another release."""
    key, fresh = _key(name), Journal(release=release, weights=weights)
    try:
        stored = Journal.decode(read(store, key), store.uri(key))
    except FileNotFoundError:
        return fresh
    except InputError as error:
        raise InputError(f"{error} Remove it to start again from the requests that are still recorded.") from None
    return stored if (stored.release, stored.weights) == (release, weights) else fresh


def save_journal(store: Store, name: str, journal: Journal) -> None:
    """Someone who may only read still gets the readings."""
    try:
        store.write(_key(name), _trimmed(journal).encode())
    except (OSError, ServiceError) as error:
        progress.note(f"What was found could not be saved, so it lasts only until the requests expire. {error}")


def with_requests(journal: Journal, traffic: Traffic, entries: Iterable[TrafficEntry], since: datetime) -> Journal:
    """Only those that are new to it are read."""
    known, since = {verdict.id for verdict in journal.verdicts}, journal.forgotten_until or since
    new = {entry.id: entry for entry in entries if entry.id not in known and entry.time > since}
    found = [request.verdict for _, request in traffic.requests(list(new.values()))]
    return journal.model_copy(update={"verdicts": [*journal.verdicts, *found]})


def with_labels(journal: Journal, labelled: Set[str]) -> Journal:
    lacking = labelled - {verdict.id for verdict in journal.labelled}
    found = [verdict for verdict in journal.verdicts if verdict.id in lacking]
    return journal.model_copy(update={"labelled": [*journal.labelled, *found]})


def worth_labelling(journal: Journal, among: Set[str], count: int) -> Sequence[str]:
    """Ids from new clusters, at random from the latest week that has any. No verdict has a say."""
    taken = {verdict.cluster for verdict in journal.labelled}
    open_ones = [verdict for verdict in journal.verdicts if verdict.id in among and verdict.cluster not in taken]
    latest = max((verdict.time for verdict in open_ones), default=None)
    if latest is None:
        return []
    by_cluster: dict[str, str] = {}
    # An id is a digest, so their order is as good as random.
    for verdict in sorted(open_ones, key=lambda verdict: ((latest - verdict.time).days // 7, verdict.id)):
        by_cluster.setdefault(verdict.cluster, verdict.id)
    return list(by_cluster.values())[:count]


def _trimmed(journal: Journal) -> Journal:
    """Whole runs go, so that the others start where they did."""
    excess = max(0, len(journal.verdicts) // RUN - _RUNS_KEPT) * RUN
    if not excess:
        return journal
    until = max(verdict.time for verdict in journal.verdicts[:excess])
    return journal.model_copy(update={"verdicts": journal.verdicts[excess:], "forgotten_until": until})


def _key(name: str) -> str:
    return f"{FOLDER}/{name}.json"
