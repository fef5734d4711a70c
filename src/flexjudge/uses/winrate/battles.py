"""Pairs of an old and a new response, from one file or from two, with whatever labels they have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.params.sources import FileOptions
from flexjudge.records.base import quoted
from flexjudge.records.cells import gist, outcome_name
from flexjudge.records.files import file_digest
from flexjudge.records.items import MEDIA_KINDS, Item, Label, Pair, Question, Single
from flexjudge.sources.files import kind_of_file, read_items
from flexjudge.sources.labels import fingerprints_of, read_labels
from flexjudge.store.workspace import Workspace


class Battle(Pair):
    """`response_a` is the old response, and `response_b` the new."""

    when_disputed = "tie"

    label: Annotated[Label, BeforeValidator(outcome_name)] | None = None


def battles_in(workspace: Workspace, path: Path, options: FileOptions) -> list[Battle]:
    if kind_of_file(path, options) is not Item:
        raise InputError(
            f"{path} has no pairs. Give it the columns response_a and response_b, or name a second file of outputs."
        )
    return list(read_items(workspace, path, Battle, options))


def battles_between(workspace: Workspace, old: Path, new: Path, options: FileOptions) -> list[Battle]:
    """Leaving out what only one side answered would flatter the side that failed on it."""
    before, after = ({item.id: item for item in read_items(workspace, path, Single, options)} for path in (old, new))
    if not before.keys() & after.keys():
        raise InputError(f"{old} and {new} share no id. Give both an id column, or name it with --column id=NAME.")
    for path, lacking in ((new, before.keys() - after.keys()), (old, after.keys() - before.keys())):
        if lacking:
            raise InputError(
                f"{path} lacks {len(lacking):,} of the other file's ids, such as {quoted(min(lacking))}. "
                "Add those rows, with an empty response where the model gave none."
            )
    return [_battle(item, after[name], f"{old} and {new}") for name, item in before.items()]


def with_labels(battles: Sequence[Battle], path: Path) -> list[Battle]:
    """What people agree on in a labels file takes the place of a row's own label."""
    if not path.exists():
        raise InputError(f"There is no file {path}. `flexjudge label` makes one.")
    found = read_labels(path, fingerprints_of(battles))
    labels = {}
    for name, consensus in found.items():
        if odd := [answer for answer in consensus.answers.values() if answer not in get_args(Label)]:
            raise InputError(f"{path}: item {quoted(name)} is a pair, so it cannot be {quoted(odd[0])}.")
        # Pairs that people disagree on are the close ones, so the rest would be no random sample.
        if consensus.answers:
            labels[name] = consensus.label or "tie"
    if not labels:
        progress.note(f"{path} has no label on any of these pairs.")
    if skipped := sum(consensus.status == "skipped" for consensus in found.values()):
        progress.note(f"{path}: {skipped:,} pairs were skipped. The rate holds only if they are like the others.")
    return [battle.model_copy(update={"label": labels.get(battle.id, battle.label)}) for battle in battles]


def _battle(old: Single, new: Single, files: str) -> Battle:
    """Where neither has words, the media are the responses."""
    fields: dict[str, Any] = {"response_a": old.response, "response_b": new.response}
    for field in Question.model_fields:
        first, second = getattr(old, field), getattr(new, field)
        if field in MEDIA_KINDS and not (old.response or new.response):
            fields |= {f"{field}_a": first, f"{field}_b": second}
        elif first and second and _content(first) != _content(second):
            raise InputError(f"{files} differ in the {field} of {quoted(old.id)}, so they do not answer the same item.")
        else:
            fields[field] = first or second
    return Battle(**fields)


def _content(value: object) -> object:
    match value:
        case str():
            return gist(value)
        case Path():
            return file_digest(value)
        case tuple():
            return tuple(map(_content, value))
        case _:
            return value
