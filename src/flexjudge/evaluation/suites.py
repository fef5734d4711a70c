"""Open the suites, probes and pools that a profile names, and check all of each before any model loads."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from flexjudge import progress
from flexjudge.curation.overlap import fingerprint
from flexjudge.errors import InputError
from flexjudge.judge.prompts import TEN
from flexjudge.judge.tasks import Task
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import PoolParams, Source, SuiteParams, TaskName
from flexjudge.records.base import digest_of, quoted
from flexjudge.records.evidence import SuiteFacts
from flexjudge.records.files import file_digest
from flexjudge.records.items import (
    GRADES,
    Item,
    Labelled,
    Modality,
    Pooled,
    Probe,
    Q,
    Question,
    Ranked,
    Rated,
    cluster_digest,
)
from flexjudge.registry.erasures import ErasureLog
from flexjudge.sources.load import Items, benchmark_of, describe, kind_of, open_source
from flexjudge.sources.media import check
from flexjudge.sources.pools import open_pool, with_labels
from flexjudge.store.workspace import Workspace

_TASKS: dict[type, tuple[TaskName, ...]] = {
    Item: ("pair", "pointwise", "four-way"),
    Rated: ("score",),
    Ranked: ("ranking",),
    Probe: (),
}


@dataclass(frozen=True)
class Suite:
    facts: SuiteFacts
    task: Task
    source: Iterable[Any]
    half: str | None
    skipped: frozenset[str] = frozenset()
    under_tricks: bool = False

    @property
    def is_labelled_for_judging(self) -> bool:
        """Whether it is neither a probe nor a pool."""
        return not (self.facts.probe or self.facts.pool)

    @property
    def size(self) -> int:
        return self.facts.data.rows - len(self.skipped)

    def __iter__(self) -> Iterator[Labelled]:
        return (item for item in _chosen(self.source, self.half) if item.id not in self.skipped)


def load_suites(workspace: Workspace, params: EvaluateParams) -> list[Suite]:
    erasures = ErasureLog.read(workspace)
    return [_suite(workspace, name, source, params, erasures) for name, source in params.sources.items()]


def spread_over_clusters(items: Iterable[Question]) -> list[str]:
    """Ids in an order that looks random and depends on them alone. No cluster comes twice before each has come once."""
    shuffled = sorted((digest_of(item.id), item.id, item.cluster) for item in items)
    seen: Counter[str | None] = Counter()
    rounds = {}
    for _, name, cluster in shuffled:
        rounds[name] = seen[cluster]
        seen[cluster] += 1
    return sorted(rounds, key=rounds.__getitem__)


def _suite(workspace: Workspace, name: str, source: Source, params: EvaluateParams, erasures: ErasureLog) -> Suite:
    options = source if isinstance(source, SuiteParams) else None
    pool = source if isinstance(source, PoolParams) else None
    kind, benchmark = Pooled if pool else kind_of(source) if options else Probe, benchmark_of(source)
    items: Items[Any] = open_pool(workspace, pool) if pool else open_source(workspace, source, kind)
    if erased := erasures.ids:
        items = items.without(lambda item: item.id in erased and erasures.has_erased(name, item.id, fingerprint(item)))
    half = None if kind in (Probe, Pooled) else params.half
    survey = _Survey(name, params.skip_bad_media)
    data = describe(name, items, map(survey.add, _chosen(items, half)))
    if not data.rows - len(survey.skipped):
        raise InputError(f"The suite {name} has no items that can be judged.")
    if options and options.needs_media and survey.modalities == {"text"}:
        raise InputError(f"evaluate.suites.{name} sets needs_media, but {source.source} has no media.")
    if kind is Probe and len(survey.modalities) > 1:
        # One image among text questions would otherwise count as covering images.
        raise InputError(
            f"The probe {source.source} mixes {' and '.join(sorted(survey.modalities))}. Use one file for each."
        )
    if survey.skipped:
        progress.note(f"{name}: skipping {len(survey.skipped):,} items whose media is missing or corrupt")
    facts = SuiteFacts(
        data=data,
        modalities=sorted(survey.modalities),
        probe=kind is Probe,
        needs_media=bool(options and options.needs_media),
        adversarial=bool((options and options.adversarial) or (benchmark and benchmark.adversarial)),
        pool=kind is Pooled,
    )
    if pool:
        # Only now, so that a new label changes no digest that curation and training depend on.
        items = with_labels(items, Path(pool.labels), frozenset(survey.skipped))
    return Suite(facts, _task(name, options, kind, survey), items, half, frozenset(survey.skipped))


class _Survey:
    """What one pass over a suite's items shows."""

    def __init__(self, suite: str, skip: bool) -> None:
        self.modalities: set[Modality] = set()
        self.labels: set[Any] = set()
        self.skipped: list[str] = []
        self._suite, self._skip, self._check = suite, skip, lru_cache(maxsize=64)(check)

    def add(self, item: Labelled) -> Labelled:
        self.modalities |= item.modalities()
        self.labels.add(item.label)
        try:
            for media in item.all_media():
                self._check(media)
        except InputError as error:
            if not self._skip:
                raise InputError(f"{self._suite}, item {quoted(item.id)}: {error}") from None
            self.skipped.append(item.id)
        return item


def _task(name: str, options: SuiteParams | None, kind: type, survey: _Survey) -> Task:
    if options is None or kind is Probe:
        return Task()
    benchmark, four_way = benchmark_of(options), bool(survey.labels & {"both_good", "both_bad"})
    allowed: tuple[TaskName, ...] = ("four-way",) if four_way else _TASKS[kind]
    task = Task(options.task or (benchmark and benchmark.task) or allowed[0])
    if task.name not in allowed:
        raise InputError(f"The task {task.name} does not fit the labels of {name}, which allow {', '.join(allowed)}.")
    scale = options.scale or (benchmark.scale if benchmark else None)
    grades = survey.labels & set(GRADES)
    if grades and grades != survey.labels:
        raise InputError(f"The labels of {name} mix numbers with pass and fail. Use one or the other.")
    if (
        kind is Rated
        and not grades
        and not (scale and scale[0] <= min(survey.labels) and max(survey.labels) <= scale[1])
    ):
        raise InputError(
            f"The labels of {name} run from {min(survey.labels):g} to {max(survey.labels):g}. "
            "Give a scale that holds them, as `--scale LOW HIGH` or `scale: [LOW, HIGH]`."
        )
    return task if task.name in ("pair", "four-way") else replace(task, scale=scale or TEN)


def clustered(items: Iterable[Q]) -> Iterator[Q]:
    """Each with its own cluster, or else the one that its content gives it."""
    clusters = _Clusters()
    for item in items:
        yield item if item.cluster else item.model_copy(update={"cluster": clusters.name_for(item)})


def _chosen(items: Iterable[Any], half: str | None) -> Iterator[Labelled]:
    for item in clustered(items):
        if half is None or half == _half_of(item.cluster):
            yield item


def _half_of(cluster: str) -> str:
    return "selection" if int(digest_of(cluster), 16) % 2 == 0 else "holdout"


class _Clusters:
    """The names of a suite's clusters. Its digest and its halves follow from them."""

    def __init__(self) -> None:
        self._content = lru_cache(maxsize=64)(lambda path: file_digest(path) if path.is_file() else path.name)
        self._by_gist: dict[str, str] = {}

    def name_for(self, item: Question) -> str:
        media = [self._content(medium.path) for medium in item.media()]
        shared = cluster_digest(media, item.asked, item.smiles)
        if media:
            return shared[:12]
        # Questions that differ only in spacing or letter case take the name of the first.
        return self._by_gist.setdefault(shared[:16], digest_of([[item.asked, item.smiles], []])[:12])
