"""From judgments or unlabelled answers to a review sheet, and from reviewed sheets to a suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge.asking import cached_session
from flexjudge.models.backend import Model
from flexjudge.params.profile import Params
from flexjudge.params.sources import FileOptions
from flexjudge.records.base import quoted
from flexjudge.records.files import check_output
from flexjudge.records.items import Candidates, Item
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import sheets_of
from flexjudge.sources.files import read_items
from flexjudge.store.workspace import Workspace
from flexjudge.uses.mining import pairs as mining
from flexjudge.uses.mining.drafts import Draft, pairs_file, with_media_in_reach, write_items
from flexjudge.uses.mining.review import Reviewed, read_reviews, write_sheet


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
) -> int:
    _check_new(sheet)
    if not (pairs := list(mining.similar_pairs(read_items(workspace, answers, Candidates, options), gap))):
        raise InputError(f"No two answers in {answers} differ, yet have lengths within {gap:.0%}. Raise --gap.")
    judge = cached_session(workspace, model, params.settings, model.weights, params.evaluate.batch_size)
    write_sheet(sheet, with_media_in_reach(workspace, mining.drafted(judge, pairs, votes), answers, sheet))
    return len(pairs)


def _check_new(sheet: Path) -> None:
    check_output(sheet, suffix=".csv")
    for path in (sheet, pairs_file(sheet)):
        if path.exists():
            raise InputError(f"{path} exists, and may hold people's verdicts or their pairs. Name a new sheet.")


def review(workspace: Workspace, sheets: Sequence[Path], pairs: Path | None, keep_drafts: bool, out: Path) -> Reviewed:
    pairs = pairs or pairs_file(sheets[0])
    if not pairs.exists():
        raise InputError(f"There is no {pairs}. Name the file that was written beside the sheet with --pairs.")
    check_output(out, pairs, *sheets)
    # No model is asked here. Media that is out of reach stays so, and is refused when the suite is read.
    drafts = list(read_items(workspace, pairs, Draft, FileOptions(allow_outside_media=True)))
    kept, result = read_reviews(sheets, drafts, keep_drafts)
    if not kept:
        raise InputError("No pair has a verdict of a, b or tie from most of its reviewers.")
    write_items(out, with_media_in_reach(workspace, kept, pairs, out))
    return result
