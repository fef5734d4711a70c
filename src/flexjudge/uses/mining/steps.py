"""From judgments or unlabelled answers to a review sheet, and from reviewed sheets to a suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge.resuming import resuming
from flexjudge.models.backend import Model
from flexjudge.params.profile import Params
from flexjudge.params.sources import FileOptions
from flexjudge.records.base import quoted
from flexjudge.records.files import check_output
from flexjudge.records.items import Candidates, Item, Label
from flexjudge.records.labels import Consensus, agreed_labels
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import sheets_of
from flexjudge.sources.files import read_items
from flexjudge.sources.labels import fingerprints_of, read_annotations
from flexjudge.store.workspace import Workspace
from flexjudge.uses.labels.files import items_file, read_unlabelled
from flexjudge.uses.mining import pairs as mining
from flexjudge.uses.mining.drafts import PAIRS_SUFFIX, Draft, SingleDraft, pairs_file, with_media_in_reach, write_items
from flexjudge.uses.mining.review import Reviewed, is_sheet, read_reviews, write_sheet


@dataclass(frozen=True)
class Mined:
    kept: list[str]
    total: int
    judges: tuple[str, ...]
    """Those whose mistakes picked the items, as their judgments name them."""


def mine(files: Sequence[Path], suite: str | None) -> Mined:
    judges = {}
    for path in files:
        sheets = sheets_of(read_judgments(path))
        if (suite not in sheets) if suite else len(sheets) > 1:
            raise InputError(f"{path} has the suites {', '.join(sheets)}. Name one with --suite.")
        sheet = judges[str(path)] = sheets[suite or next(iter(sheets))]
        if cut_off := int(sheet.cut_off.sum()):
            progress.note(
                f"{path}: {cut_off:,} replies were cut off, and count as wrong. See judge.decoding.max_new_tokens."
            )
        if not sheet.judged_by:
            progress.note(f"{path} has no column judged_by, so the gate cannot tell if it is a reference's. Add one.")
    names = dict.fromkeys(sheet.judged_by or Path(path).name for path, sheet in judges.items())
    return Mined(mining.hard_items(judges), len(judges[str(files[0])].items), tuple(names))


def sheet_of_kept(workspace: Workspace, mined: Mined, items: Path, options: FileOptions, sheet: Path) -> None:
    _check_new(sheet)
    by_id = {item.id: item for item in read_items(workspace, items, Item, options)}
    if absent := [name for name in mined.kept if name not in by_id]:
        raise InputError(f"{items} has no item {quoted(absent[0])}.")
    drafts = []
    for item in map(by_id.__getitem__, mined.kept):
        origin = {
            "mined_from": tuple(dict.fromkeys(item.mined_from + mined.judges)),
            "labelled_by": f"as in {items.name}",
        }
        drafts.append(Draft(**item.model_dump() | origin))
    write_sheet(sheet, with_media_in_reach(workspace, drafts, items, sheet))


def draft(
    workspace: Workspace,
    answers: Path,
    options: FileOptions,
    model: Model,
    params: Params,
    gap: float,
    votes: int,
    sheet: Path,
    resume: bool = False,
) -> mining.PairCounts:
    _check_new(sheet)
    pairs, pairing = mining.pairing_of(list(read_items(workspace, answers, Candidates, options)), gap)
    if not pairs:
        raise InputError(f"No two answers in {answers} differ, yet have lengths within {gap:.0%}. Raise --gap.")
    with resuming(workspace, model, params.settings, params.evaluate.batch_size, ["draft", answers], resume) as judge:
        write_sheet(sheet, with_media_in_reach(workspace, mining.drafted(judge, pairs, votes), answers, sheet))
    return pairing


def _check_new(sheet: Path) -> None:
    check_output(sheet, suffix=".csv")
    for path in (sheet, pairs_file(sheet)):
        if path.exists():
            raise InputError(f"{path} exists, and may hold people's verdicts or their pairs. Name a new sheet.")


def review(
    workspace: Workspace,
    files: Sequence[Path],
    items: Path | None,
    options: FileOptions,
    keep_drafts: bool,
    out: Path,
    rubric: str | None = None,
    reference: str | None = None,
) -> Reviewed:
    """`files` are filled sheets and labels files, in any mix."""
    items = items_file(items) if items else pairs_file(files[0])
    if not items.exists():
        raise InputError(f"There is no {items}. With --items, name what was labelled, or the file beside the sheet.")
    check_output(out, items, *files)
    sheets = [path for path in files if is_sheet(path)]
    # No model is asked here. Media that is out of reach stays so, and is refused when the suite is read.
    options = options.model_copy(update={"allow_outside_media": True})
    drafts: Sequence[Draft | SingleDraft]
    if sheets or items.name.endswith(PAIRS_SUFFIX):
        drafts = list(read_items(workspace, items, Draft, options))
    else:
        drafts = read_unlabelled(workspace, items, options)
    labels = _labels_on(drafts, [path for path in files if path not in sheets])
    kept, result = read_reviews(sheets, labels, [draft.guided(rubric, reference) for draft in drafts], keep_drafts)
    if not kept:
        raise InputError(f"No item of {items} has a verdict from most of its reviewers.")
    write_items(out, with_media_in_reach(workspace, kept, items, out))
    return result


def _labels_on(drafts: Sequence[Draft | SingleDraft], files: Sequence[Path]) -> dict[str, Consensus]:
    fingerprints = fingerprints_of(drafts) if files else {}
    found = agreed_labels(fingerprints, [row for path in files for row in read_annotations(path, fingerprints)])
    has_pairs = isinstance(drafts[0], Draft)
    for name, consensus in found.items():
        if odd := [answer for answer in consensus.answers.values() if (answer in get_args(Label)) != has_pairs]:
            kind = "a pair" if has_pairs else "one response"
            raise InputError(f"Item {quoted(name)} is {kind}, so it cannot be {quoted(odd[0])}. Correct that label.")
    return found
