"""A pool's pairs, and the labels that people have given them so far."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from flexjudge.errors import InputError
from flexjudge.params.sources import PoolParams
from flexjudge.records.base import quoted
from flexjudge.records.items import SKIPPED, UNLABELLED, Item, Label, Pair, Pooled
from flexjudge.records.labels import Consensus
from flexjudge.sources.labels import fingerprints_of, read_labels
from flexjudge.sources.load import Items, benchmark_of, open_source
from flexjudge.store.workspace import Workspace


def open_pool(workspace: Workspace, params: PoolParams) -> Items[Pooled]:
    """With no labels. Any that the source itself has are left out, since a judge may have written them."""
    pairs = open_source(workspace, params, Item if benchmark_of(params) else Pair)
    return Items(params, lambda: map(_pooled, pairs.read()), pairs.revision)


def with_labels(pool: Items[Pooled], path: Path, bad_media: frozenset[str]) -> Items[Pooled]:
    """The file is read once, so that every judge's rows get the same labels while people go on adding to it."""
    found = read_labels(path, fingerprints_of(item for item in pool if item.id not in bad_media))
    labels = {item: _label(consensus, f"{path}, item {quoted(item)}") for item, consensus in found.items()}
    return replace(
        pool, read=lambda: (item.model_copy(update={"label": labels.get(item.id, UNLABELLED)}) for item in pool.read())
    )


def _pooled(pair: Pair) -> Pooled:
    return Pooled.model_construct(**{field: getattr(pair, field) for field in Pair.model_fields})


def _label(consensus: Consensus, place: str) -> str:
    """An item on which people have no majority is as good as skipped."""
    if consensus.status == "unanswered":
        return UNLABELLED
    if consensus.label is None:
        return SKIPPED
    if consensus.label not in get_args(Label):
        raise InputError(f"{place}: label {quoted(consensus.label)} is not one for a pair. Write a, b, tie or skip.")
    return str(consensus.label)
