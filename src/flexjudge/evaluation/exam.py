"""The exam is what both sides of a comparison must share: the items, their labels, and the bytes of their media."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from flexjudge.curation.overlap import Place, Suites, fingerprint, fingerprint_of_row, overlapping_items
from flexjudge.errors import RefusedError
from flexjudge.evaluation.suites import Suite
from flexjudge.records.base import digest_of, quoted
from flexjudge.records.evidence import ExamItem
from flexjudge.records.files import file_digest, read_rows
from flexjudge.records.items import LABEL_FIELDS, Labelled
from flexjudge.records.lineage import FINGERPRINTS_FILE, ROWS_FILE, Fingerprint, TrainingRow


def exam_of(suites: Sequence[Suite]) -> Iterator[ExamItem]:
    media_digest = lru_cache(maxsize=64)(file_digest)
    for suite in suites:
        for item in suite:
            yield ExamItem(
                suite=suite.facts.name,
                item=item.id,
                content=content_of(item, media_digest),
                unlabelled=content_of(item, media_digest, without={"id", *LABEL_FIELDS}),
                fingerprint=fingerprint(item),
            )


def content_of(
    item: Labelled, media_digest: Callable[[Path], str] = file_digest, without: Set[str] = frozenset()
) -> str:
    return digest_of(item.model_dump(exclude_defaults=True, exclude=set(without)) | item.with_files(media_digest))[:32]


def refuse_overlap(exam: Iterable[ExamItem], training: Path, name: str) -> None:
    """Refuse an exam that holds what a candidate was trained on. It is the check by which curation drops a trace."""
    suites = Suites()
    for item in exam:
        suites.add(Place(item.suite, item.item), item.fingerprint)
    for prompt in trained_on(training):
        if place := suites.holding(prompt):
            raise RefusedError(
                f"{name} was trained on the item {quoted(place.item)} of {place.suite}, or on one much like it. "
                "Take the item out of the suite, or curate and train again."
            )


def overlapping(exam: Iterable[ExamItem], training: Path) -> dict[str, list[str]]:
    """By suite, the items that a version was trained on."""
    found = {
        suite: overlapping_items(trained_on(training), ((item.item, item.fingerprint) for item in items))
        for suite, items in groupby(exam, key=lambda item: item.suite)
    }
    return {suite: items for suite, items in found.items() if items}


def trained_on(training: Path) -> Iterator[Fingerprint]:
    """Nothing is known of an imported judge."""
    if (training / FINGERPRINTS_FILE).exists():
        yield from read_rows(training / FINGERPRINTS_FILE, Fingerprint)
    elif (training / ROWS_FILE).exists():
        yield from map(fingerprint_of_row, read_rows(training / ROWS_FILE, TrainingRow))
