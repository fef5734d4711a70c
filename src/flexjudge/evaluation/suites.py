"""Load the suites and probes that a profile names."""

from collections.abc import Sequence
from dataclasses import dataclass

from flexjudge.errors import InputError
from flexjudge.params.profile import EvaluateParams, Source, SuiteParams
from flexjudge.records.base import digest_of
from flexjudge.records.evidence import SuiteFacts
from flexjudge.records.files import file_digest
from flexjudge.records.items import Item, Probe, Question
from flexjudge.synthetic.sources import describe, load_items


@dataclass(frozen=True)
class Suite:
    facts: SuiteFacts
    items: Sequence[Question]


def load_suites(params: EvaluateParams) -> list[Suite]:
    return [_suite(name, source) for name, source in {**params.suites, **params.probes}.items()]


def _clustered(item: Question) -> Question:
    """Items are one cluster when they share the question's media or, lacking any, the question."""
    if item.cluster:
        return item
    text = [] if item.media() else [item.question, item.smiles]
    media = [file_digest(medium.path) for medium in item.media() or item.all_media()]
    return item.model_copy(update={"cluster": digest_of([text, media])[:12]})


def _suite(name: str, source: Source) -> Suite:
    judging = isinstance(source, SuiteParams)
    items: list[Question] = [*load_items(source, Item)] if judging else [*load_items(source, Probe)]
    items = [_clustered(item) for item in items]
    modalities = sorted({modality for item in items for modality in item.modalities()})
    flags = source.model_dump(include={"needs_media", "adversarial"})
    if flags.get("needs_media") and modalities == ["text"]:
        raise InputError(f"evaluate.suites.{name} sets needs_media, but {source.source} has no media.")
    if not judging and len(modalities) > 1:
        # One image among text questions would otherwise count as covering images.
        raise InputError(f"The probe {source.source} mixes {' and '.join(modalities)}. Use one file for each.")
    return Suite(
        SuiteFacts(data=describe(name, source, items), modalities=modalities, probe=not judging, **flags), items
    )
