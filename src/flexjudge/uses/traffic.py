"""Write a registered model's recorded traffic as files of items."""

from datetime import timedelta
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError, ServiceError
from flexjudge.monitoring.export import ItemsWritten, split, write_items
from flexjudge.monitoring.traffic import Names, Traffic, TrafficEntry, now
from flexjudge.records.base import Record
from flexjudge.records.files import check_output
from flexjudge.registry.versions import Registry

HOW_TO_RECORD = "Start the server with --record SHARE, or set serving.record."


class TrafficWritten(Record):
    out: ItemsWritten
    pool: ItemsWritten | None
    other_tasks: dict[str, int]
    """How many requests were left out because a file holds one kind of item."""


def current_entries(registry: Registry, traffic: Traffic) -> list[TrafficEntry]:
    """Those that have expired or were erased are removed, since there may be no server left to do that."""
    kept, over = traffic.kept_and_over(Names(registry.erasures.ids), now())
    try:
        traffic.sweep(over)
    except (OSError, ServiceError) as error:
        progress.note(f"Requests that have expired are left out, but could not be removed. {error}")
    return [entry for entry in kept if "json" in entry.sizes]


def write_traffic(
    registry: Registry, out: Path, task: str, days: float | None, pool: Path | None, pool_share: float
) -> TrafficWritten:
    check_output(out)
    if pool:
        check_output(pool)
    if pool and pool.resolve() == out.resolve():
        raise InputError(f"--out and --pool both name {out}. Give the pool a file of its own.")
    traffic = Traffic(registry.store, registry.name)
    entries = current_entries(registry, traffic)
    if not entries:
        raise InputError(f"{traffic.uri} has no recorded requests. {HOW_TO_RECORD}")
    recent = [entry for entry in entries if days is None or (now() - entry.time) / timedelta(days=1) < days]
    if not recent:
        raise InputError(f"The latest request is from {entries[-1].time:%Y-%m-%d %H:%M} UTC. Raise --days.")
    by_task: dict[str, dict[str, TrafficEntry]] = {}
    for entry in recent:
        by_task.setdefault(entry.task, {})[entry.id] = entry
    if task not in by_task:
        raise InputError(f"No request to {task} was recorded. Give --task {' or '.join(sorted(by_task))}.")
    chosen = list(by_task.pop(task).values())
    if not (recordings := list(traffic.requests(chosen))):
        raise InputError(f"None of the {len(chosen):,} requests can be read. Use the flexjudge that the server has.")
    others = {name: len(found) for name, found in by_task.items()}
    if pool is None:
        return TrafficWritten(out=write_items(traffic, recordings, out), pool=None, other_tasks=others)
    prompts, pooled = split(recordings, pool_share)
    return TrafficWritten(
        out=write_items(traffic, prompts, out), pool=write_items(traffic, pooled, pool), other_tasks=others
    )
