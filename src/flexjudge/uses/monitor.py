"""Hold the champion's recorded traffic, and the labels on it, against its release."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path

from flexjudge import progress, webhook
from flexjudge.errors import InputError
from flexjudge.gate.reading import policy_of, stored_sheets
from flexjudge.monitoring.export import ItemsWritten, ReadRequest, write_items
from flexjudge.monitoring.journal import load_journal, save_journal, with_labels, with_requests, worth_labelling
from flexjudge.monitoring.signs import SIGNS, SignReading, reading_of
from flexjudge.monitoring.traffic import Traffic, TrafficEntry, now
from flexjudge.records.base import Record
from flexjudge.records.cells import is_blank
from flexjudge.records.decision import EXIT_CODES
from flexjudge.records.evidence import CANDIDATE_FILE, Evidence
from flexjudge.records.files import check_output
from flexjudge.records.labels import LabelValue
from flexjudge.records.releases import Release, Released
from flexjudge.records.traffic import Journal
from flexjudge.registry.versions import Registry
from flexjudge.scoring.sheets import Sheet
from flexjudge.sources.labels import read_labels
from flexjudge.uses.traffic import current_entries

_DAY = timedelta(days=1)
_MOST_IN_A_CLUSTER = 20


class MonitorRequest(Record):
    labels: Path | None = None
    limits: Mapping[str, float] = {}
    """By sign, in place of those that follow from the release."""
    out: Path | None = None
    """For the items to label."""
    weekly_labels: int


class MonitorResult(Record):
    name: str
    version: int
    released: datetime
    items: int
    """That the champion was recorded judging since then."""
    latest: datetime | None
    """None where none of those is recorded any more, or can be read."""
    other_versions: int
    """Recorded requests that the champion did not answer."""
    labels: int
    signs: list[SignReading]
    alarms: list[str]
    to_label: list[str]
    task_to_label: str | None
    written: ItemsWritten | None

    @property
    def exit_code(self) -> int:
        """A server that has stopped recording must not look like one that is doing well."""
        if self.alarms:
            return EXIT_CODES["regressed"]
        return EXIT_CODES["pass" if self.latest else "inconclusive"]


def monitor(registry: Registry, request: MonitorRequest) -> MonitorResult:
    _check(request)
    champion, traffic = registry.champion(), Traffic(registry.store, registry.name)
    release, entries = _release_of(registry, champion), current_entries(registry, traffic)
    own = [entry for entry in entries if champion.weights.startswith(entry.weights)]
    recent = [entry for entry in own if entry.time > release.time]
    journal = load_journal(registry.store, registry.name, release.number, champion.weights)
    journal = with_requests(journal, traffic, recent, release.time)
    seen = {verdict.id for verdict in journal.verdicts}
    recent = [entry for entry in recent if entry.id in seen]
    _note_few_clusters(journal)
    labels, answered = _labels(request.labels, journal)
    journal = with_labels(journal, labels.keys())
    readings = _readings(registry, champion, journal, labels, request)
    wanted = _wanted(journal, readings, [entry for entry in recent if entry.id not in answered], request.weekly_labels)
    written = _write(traffic, wanted, registry.settings(champion).prompt.rubric, request.out)
    result = MonitorResult(
        name=registry.name,
        version=champion.version,
        released=release.time,
        items=len(journal.verdicts),
        latest=recent[-1].time if recent else None,
        other_versions=len(entries) - len(own),
        labels=len(labels),
        signs=readings,
        alarms=[reading.sign for reading in readings if reading.alarm_at],
        to_label=[entry.id for entry in wanted],
        task_to_label=wanted[0].task if wanted else None,
        written=written,
    )
    save_journal(registry.store, registry.name, _announced(journal, result, request))
    return result


def _check(request: MonitorRequest) -> None:
    names = [sign.name for sign in SIGNS]
    if unknown := request.limits.keys() - set(names):
        raise InputError(f"--limit {min(unknown)}: there is no such sign. Choose from {', '.join(names)}.")
    if request.labels and not request.labels.is_file():
        raise InputError(f"There is no file {request.labels}. Leave out --labels until `flexjudge label` has made it.")
    if request.out:
        check_output(request.out, request.labels)


def _release_of(registry: Registry, champion: Released) -> Release:
    """The entry since which these weights have been the champion."""

    def has_them(entry: Release) -> bool:
        return entry.champion is not None and entry.champion.weights == champion.weights

    return list(takewhile(has_them, reversed(registry.log().entries)))[-1]


def _note_few_clusters(journal: Journal) -> None:
    items, clusters = len(journal.verdicts), len({verdict.cluster for verdict in journal.verdicts})
    if items > _MOST_IN_A_CLUSTER * clusters:
        progress.note(
            f"The alarm can count only {clusters:,} of the {items:,} recorded items, since the others share an image "
            "or a question with those. Where callers send one stock question, have them send what varies as context."
        )


def _labels(path: Path | None, journal: Journal) -> tuple[dict[str, LabelValue], set[str]]:
    """The agreed labels, and all items that people have been shown. An id stands for its content, so it is enough."""
    if path is None:
        if journal.labelled:
            progress.note(f"{len(journal.labelled):,} items were labelled earlier. Errors count only with --labels.")
        return {}, set()
    found = read_labels(path, {verdict.id: None for verdict in (*journal.labelled, *journal.verdicts)})
    answered = {name for name, consensus in found.items() if consensus.status != "unanswered"}
    if not answered:
        progress.note(f"{path} has no label on an item that the champion was recorded judging since its release.")
    return {name: consensus.label for name, consensus in found.items() if consensus.label is not None}, answered


def _readings(
    registry: Registry, champion: Released, journal: Journal, labels: Mapping[str, LabelValue], request: MonitorRequest
) -> list[SignReading]:
    evidence = registry.evidence_index(champion.decision)
    suites, margin, readings = _suites(registry, champion, evidence), policy_of(evidence).margin, []
    for sign in SIGNS:
        verdicts = journal.labelled if sign.needs_labels else journal.verdicts
        if reading := reading_of(sign, suites, verdicts, labels, margin, request.limits.get(sign.name)):
            readings.append(_with_days(reading, journal, request.weekly_labels))
        elif sign.name in request.limits:
            raise InputError(f"--limit {sign.name}: no suite of v{champion.version} shows that sign. Leave it out.")
    return readings


def _suites(registry: Registry, champion: Released, evidence: Evidence) -> list[Sheet]:
    """Those that were asked as a server asks. Suites of picked mistakes count only where there are no others."""
    sheets = stored_sheets(registry.evidence(champion.decision).folder() / CANDIDATE_FILE)
    is_alone = registry.settings(champion).prompt.compare == "alone"
    unserved = ("four-way",) if is_alone else ("four-way", "pointwise")
    asked = [facts for facts in evidence.suites if not facts.probe and not (facts.task or "").startswith(unserved)]
    ordinary = [facts for facts in asked if not facts.adversarial] or asked
    if not ordinary:
        raise InputError(
            f"No suite of v{champion.version} was asked as a server asks, so there is nothing to hold traffic against. "
            "Release a version with a suite of pairs, scores or rankings."
        )
    return [sheets[facts.name] for facts in ordinary if facts.name in sheets]


def _with_days(reading: SignReading, journal: Journal, weekly_labels: int) -> SignReading:
    """Under a day of traffic says little about its pace."""
    days = (now() - journal.verdicts[0].time) / _DAY if journal.verdicts else 0
    items_per_day = reading.items / days if days >= 1 else 0
    per_day = weekly_labels / 7 if reading.needs_labels else items_per_day
    if not (reading.items_to_show and per_day):
        return reading
    return reading.model_copy(update={"days_to_show": reading.items_to_show / per_day})


def _wanted(
    journal: Journal, readings: Sequence[SignReading], entries: Sequence[TrafficEntry], count: int
) -> list[TrafficEntry]:
    """A file holds one kind of item, so they are of the labelled task that has the most traffic."""
    watched = {reading.sign for reading in readings}
    tasks = [sign.labelled_task for sign in SIGNS if sign.labelled_task and sign.name in watched]
    by_task = [{entry.id: entry for entry in entries if entry.task == task} for task in tasks]
    open_ones = max(by_task, key=len, default={})
    return [open_ones[name] for name in worth_labelling(journal, open_ones.keys(), count)]


def _write(
    traffic: Traffic, wanted: Sequence[TrafficEntry], rubric: str | None, out: Path | None
) -> ItemsWritten | None:
    if out is None:
        return None
    if not wanted:
        progress.note(f"There is nothing to label, so {out} was not written.")
        return None
    return write_items(traffic, [_guided(each, rubric) for each in traffic.requests(wanted)], out)


def _guided(read: ReadRequest, rubric: str | None) -> ReadRequest:
    """People who did not see the rubric that the judge went by would mark its verdicts wrong."""
    entry, request = read
    if not (rubric and is_blank(request.texts.get("rubric"))):
        return read
    return entry, request.model_copy(update={"texts": request.texts | {"rubric": rubric}})


def _announced(journal: Journal, result: MonitorResult, request: MonitorRequest) -> Journal:
    """The webhook hears of each alarm once. Where it cannot be reached, the next look tries again."""
    raised = {f"{reading.sign} over {reading.limit}": reading for reading in result.signs if reading.alarm_at}
    if not (new := [key for key in raised if key not in journal.announced]):
        return journal
    signs = [f"{reading.sign.replace('_', ' ')} (limit {reading.limit:.1%})" for reading in raised.values()]
    text = f"Alarm: {result.name} v{result.version} has too many {' and '.join(signs)}."
    if result.to_label:
        command = f"flexjudge monitor {'--labels LABELS ' if request.labels else ''}--out to-label.jsonl"
        text += f" Label the {len(result.to_label):,} items that `{command}` writes."
    details = result.model_dump(mode="json", include={"name", "version", "alarms", "signs", "to_label"})
    if not webhook.post(text, {"outcome": "alarm", **details}):
        return journal
    return journal.model_copy(update={"announced": [*journal.announced, *new]})
