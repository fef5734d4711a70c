"""A user's file of items, as the batch to label."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from flexjudge.errors import InputError
from flexjudge.params.sources import FileOptions
from flexjudge.records.items import Item, Rated
from flexjudge.sources.files import kind_of_file, read_items
from flexjudge.store.workspace import Workspace
from flexjudge.uses.labels.batch import in_sample_order
from flexjudge.uses.mining.drafts import Draft, SingleDraft, pairs_file


def read_unlabelled(workspace: Workspace, path: Path, options: FileOptions) -> Sequence[Draft | SingleDraft]:
    """Pairs or single responses. A column of labels is set aside, whatever it holds."""
    options = options.model_copy(update={"ignore_columns": (*options.ignore_columns, "label")})
    kind = kind_of_file(path, options)
    if kind is Item:
        return list(read_items(workspace, path, Draft, options))
    if kind is Rated:
        return list(read_items(workspace, path, SingleDraft, options))
    raise InputError(
        f"{path} has lists of responses or options, but people label a pair or one response. "
        "`flexjudge draft` makes pairs of responses."
    )


def items_file(path: Path) -> Path:
    """A review sheet stands for the pairs beside it."""
    return pairs_file(path) if path.suffix.lower() == ".csv" and pairs_file(path).exists() else path


def sample_of(
    workspace: Workspace, path: Path, options: FileOptions, limit: int | None
) -> Sequence[Draft | SingleDraft]:
    return in_sample_order(read_unlabelled(workspace, path, options))[:limit]


def review_command(labels: Path, items: Path, options: FileOptions, rubric: str | None, reference: str | None) -> str:
    """The command that makes a suite of the labelled items."""
    suite = labels.with_suffix(".suite.jsonl")
    words = ["flexjudge", "review", str(labels), "--items", str(items), "--out", str(suite)]
    for ours, theirs in options.columns.items():
        for name in [theirs] if isinstance(theirs, str) else theirs:
            words += ["--column", f"{ours}={name}"]
    for column in options.ignore_columns:
        words += ["--ignore-column", column]
    for flag, text in {"--rubric": rubric, "--reference": reference}.items():
        words += [flag, text] if text else []
    return shlex.join([*words, "--allow-urls"] if options.allow_urls else words)
