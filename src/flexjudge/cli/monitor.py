"""Commands on the traffic that a server has recorded."""

import math
import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from flexjudge.cli.options import Json, Profile, SetsOption, params_of, repeated_flags, workspace_here
from flexjudge.cli.output import Output, command, plain, table
from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.monitoring.export import ItemsWritten
    from flexjudge.monitoring.signs import SignReading
    from flexjudge.params.profile import Params
    from flexjudge.uses.monitor import MonitorResult


class RecordedTask(StrEnum):
    COMPARE = "compare"
    SCORE = "score"
    RANK = "rank"


def traffic(
    out: Annotated[Path, Option(metavar="FILE", help="The items file. Its media goes in a folder beside it.")],
    pool: Annotated[
        Path | None, Option(metavar="FILE", help="Set some clusters aside in this file, as a pool for the gate.")
    ] = None,
    pool_share: Annotated[
        float | None, Option(metavar="SHARE", help="Of the clusters, for the pool.", show_default="0.5")
    ] = None,
    task: Annotated[RecordedTask, Option(help="Which requests. A file holds one kind.")] = RecordedTask.COMPARE,
    days: Annotated[float | None, Option(help="Only the requests of this many days back.")] = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Write the requests that `serve --record` kept as an items file, with no labels and no verdicts."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        if pool_share is not None and not (pool and 0 < pool_share < 1):
            raise InputError("--pool-share goes with --pool FILE, and must be over 0 and under 1.")
        if days is not None and not days > 0:
            raise InputError("--days must be over 0.")
        from flexjudge.registry.versions import Registry
        from flexjudge.uses.traffic import write_traffic

        registry = Registry(workspace_here(), params.registry.name)
        made = write_traffic(registry, out, task.value, days, pool, pool_share or 0.5)

        def show() -> None:
            for written in filter(None, (made.out, made.pool)):
                output.line(_wrote(written))
            for other, count in made.other_tasks.items():
                output.line(f"Left out {_counted(count, 'item')} to {other}, which --task {other} writes.")

        output.result(made, show)


def monitor(
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Labels on a random sample of the traffic, from `flexjudge label`.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the items to label next.")] = None,
    weekly_labels: Annotated[
        int, Option(min=1, help="How many labels you give in a week, and so how many items it names.")
    ] = 50,
    limits: Annotated[
        list[str] | None,
        Option("--limit", metavar="SIGN=SHARE", help="Tolerate this share, in place of the release's limit."),
    ] = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Hold the recorded traffic against the champion's release. Exits with 3 on an alarm, and 4 with no traffic."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.registry.versions import Registry
        from flexjudge.uses import monitor as watching
        from flexjudge.uses.labels.purpose import save_purpose

        _refuse_disputes(labels, params)
        given = dict(map(_limit, limits or ()))
        request = watching.MonitorRequest(labels=labels, limits=given, out=out, weekly_labels=weekly_labels)
        workspace = workspace_here()
        with workspace.lock():
            found = watching.monitor(Registry(workspace, params.registry.name), request)
        if found.written:
            save_purpose(found.written.file, ["monitor", *shlex.split(repeated_flags(profile, sets))])
        output.result(found, lambda: _show(output, found, labels, weekly_labels), found.exit_code)


def _refuse_disputes(labels: Path | None, params: "Params") -> None:
    for name, pool in params.evaluate.pools.items():
        if labels and labels.resolve() == Path(pool.labels).resolve():
            raise InputError(
                f"{labels} has the disputes of the pool {name}, which are no random sample and would raise a false "
                "alarm. Label the items that --out writes, in a file of their own."
            )


def _limit(word: str) -> tuple[str, float]:
    sign, _, text = word.partition("=")
    try:
        share = float(text)
    except ValueError:
        share = math.nan
    if not 0.001 <= share <= 0.99:
        raise InputError(f"--limit {word}: expected a sign and a share from 0.001 to 0.99, as in ties=0.3.")
    return "_".join(sign.lower().replace("-", " ").split()), share


def _show(output: Output, found: "MonitorResult", labels: Path | None, weekly_labels: int) -> None:
    from flexjudge.uses.traffic import HOW_TO_RECORD

    output.line(
        f"{found.name} v{found.version}, released {found.released:%Y-%m-%d}: {_counted(found.items, 'recorded item')}, "
        f"{found.labels:,} labelled" + (f", the latest at {found.latest:%Y-%m-%d %H:%M} UTC" if found.latest else ""),
        "bold",
    )
    columns = ["sign", "release", "limit", "traffic", "items", "alarm"]
    output.out.print(table(columns, map(_row, found.signs), numbers_from=1))
    output.line("\nHalf of the time, it would see")
    for reading in found.signs:
        output.line(f"  {_delay(reading, weekly_labels)}")
    output.line()
    if found.other_versions:
        output.line(f"Left out {_counted(found.other_versions, 'request')} that other versions answered.")
    if found.alarms:
        output.line(f"Alarm: too many {' and '.join(found.alarms).replace('_', ' ')}.", "red")
    elif found.latest:
        output.line("No alarm.", "green")
    if not found.latest:
        output.line(f"No request to v{found.version} is on record now. {HOW_TO_RECORD}", "yellow")
    if found.written:
        output.line(_wrote(found.written))
        words = shlex.join([str(found.written.file), "--out", str(labels or "labels.csv")])
        output.line(f"Next: flexjudge label {words} --as NAME{' --pass-fail' * (found.task_to_label == 'score')}")
    elif found.to_label:
        output.line(f"To get {_counted(len(found.to_label), 'item')} to label, add --out to-label.jsonl")


def _row(reading: "SignReading") -> list[object]:
    return [
        reading.sign.replace("_", " "),
        f"{reading.release:.1%}",
        f"{reading.limit:.1%}",
        "-" if reading.share is None else f"{reading.share:.1%}",
        f"{reading.items:,}",
        plain(f"at item {reading.alarm_at:,}", "red") if reading.alarm_at else "-",
    ]


def _delay(reading: "SignReading", weekly_labels: int) -> str:
    change = f"{reading.sign.replace('_', ' ')} of {reading.change_to:.1%}"
    if reading.items_to_show is None:
        return f"{change} only after more than one run of the alarm"
    delay = f"{change} within {_counted(reading.items_to_show, 'label' if reading.needs_labels else 'item')}"
    if reading.days_to_show is None:
        return delay
    pace = f"at {weekly_labels:,} a week" if reading.needs_labels else "at the pace so far"
    return f"{delay}: {_counted(math.ceil(reading.days_to_show), 'day')} {pace}"


def _wrote(written: "ItemsWritten") -> str:
    media = f", with their media in {written.media}" if written.media else ""
    return (
        f"Wrote {_counted(written.items, 'item')} in {_counted(written.clusters, 'cluster')} to {written.file}{media}"
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
