"""Review sheets: pairs go out to people as CSV, and their verdicts come back.

A spreadsheet changes text, dates and long numbers. So the pairs themselves stay in a file beside the sheet, and only
the key, the verdicts and the error tag are read back.
"""

import csv
import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, get_args

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.base import Record, quoted, validated
from flexjudge.records.cells import Folded, Row, fold
from flexjudge.records.columns import is_blank
from flexjudge.records.files import writing
from flexjudge.records.labels import Consensus, agreed_answer
from flexjudge.sources.spreadsheets import inert
from flexjudge.sources.tables import read_table
from flexjudge.uses.labels.agreement import Agreement, agreement_of, by_annotator
from flexjudge.uses.mining.drafts import Draft, SingleDraft, pairs_file, sheet_key, write_items

# Excel holds 32,767 characters in a cell.
_CELL_CHARACTERS = 32_000
_TO_FILL_IN = ("verdict", "error_tag")
_SHOWN = ("question", "media", "response_a", "response_b", "draft_label", "labelled_by", "rationale")
_COLUMNS = ("key", *_TO_FILL_IN, *_SHOWN)
_GUIDANCE = ("rubric", "reference")
_REMARK = re.compile(r"(?<![a-z])(note|comment|reason|why)s?(?![a-z])")
_Verdict = Literal["a", "b", "tie", "drop"]


class _Mark(Row):
    verdict: Annotated[_Verdict | None, Folded] = None


class Reviewed(Record):
    kept: int
    left_out: dict[str, int]
    error_tags: dict[str, int]
    agreement: list[Agreement]


def write_sheet(sheet: Path, drafts: Sequence[Draft]) -> None:
    write_items(pairs_file(sheet), drafts)
    text = io.StringIO()
    rows = [_sheet_row(draft, sheet.parent) for draft in drafts]
    guidance = [column for column in _GUIDANCE if any(row[column] for row in rows)]
    writer = csv.DictWriter(text, [*_COLUMNS, *guidance], quoting=csv.QUOTE_ALL, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    with writing(sheet) as file:
        # The BOM tells Excel that this is UTF-8.
        file.write(text.getvalue().encode("utf-8-sig"))


def _sheet_row(draft: Draft, folder: Path) -> dict[str, str]:
    media = "\n".join(os.path.relpath(found.path, folder) for found in draft.all_media())
    cells = dict(draft) | {"key": sheet_key(draft), "media": media or draft.smiles, "draft_label": draft.label}
    cells["question"] = draft.asked
    cells |= dict.fromkeys(_TO_FILL_IN)
    return {column: inert(_within_a_cell(cells.get(column) or "")) for column in (*_COLUMNS, *_GUIDANCE)}


def is_sheet(path: Path) -> bool:
    """The other kind of file that `review` takes is a labels file."""
    _, row = next(read_table(path, ("key",), ("id", "label")))
    return "key" in row


def read_reviews(
    sheets: Sequence[Path], labels: Mapping[str, Consensus], drafts: Sequence[Draft | SingleDraft], keep_drafts: bool
) -> tuple[list[Draft | SingleDraft], Reviewed]:
    """An item is kept with the verdict that most of its reviewers gave, or the mean of their scores."""
    marks, tags = _marks(sheets, {sheet_key(draft): draft.id for draft in drafts})
    verdicts: dict[str, Mapping[str, str | float]] = {**marks, **by_annotator(labels)}
    kept, left_out = [], Counter[str]()
    for draft in drafts:
        votes = [given[draft.id] for given in verdicts.values() if draft.id in given]
        label = agreed_answer(votes)
        if not votes and draft.id in labels and labels[draft.id].skipped_by:
            left_out["skipped"] += 1
        elif not votes and keep_drafts and draft.label:
            kept.append(draft)
        elif not votes:
            left_out["not reviewed"] += 1
        elif label is None:
            left_out["no majority"] += 1
        elif label == "drop":
            left_out["dropped"] += 1
        else:
            kept.append(_reviewed(draft, label, tags[draft.id]))
    counted = Counter(draft.error_tag for draft in kept if draft.error_tag)
    return kept, Reviewed(kept=len(kept), left_out=left_out, error_tags=counted, agreement=list(agreement_of(verdicts)))


def _marks(sheets: Sequence[Path], ids: Mapping[str, str]) -> tuple[dict[str, dict[str, str]], dict[str, Counter[str]]]:
    """Each reviewer's verdicts by id, and each id's error tags. `ids` are by key."""
    verdicts: dict[str, dict[str, str]] = defaultdict(dict)
    tags: dict[str, Counter[str]] = defaultdict(Counter)
    for place, key, reviewer, cell in _cells(sheets):
        if key not in ids:
            raise InputError(f"{place}: the key {quoted(key)} is not among the sheet's pairs.")
        if reviewer is None:
            tags[ids[key]][cell.strip().lower()] += 1
            continue
        verdict = validated(_Mark, {"verdict": cell}, place).verdict
        if verdict and verdicts[reviewer].setdefault(ids[key], verdict) != verdict:
            raise InputError(f"{place}: the key {key} has another verdict further up.")
    return verdicts, tags


def _reviewed(draft: Draft | SingleDraft, label: str | float, tags: Counter[str]) -> Draft | SingleDraft:
    changes = {
        "label": label,
        "error_tag": tags.most_common(1)[0][0] if tags else None,
        "rationale": draft.rationale if label == draft.label else "",
        "labelled_by": "reviewers",
    }
    return draft.model_copy(update=changes)


def _cells(sheets: Sequence[Path]) -> Iterator[tuple[str, str, str | None, str]]:
    """Each filled cell with its place, key and reviewer. An error tag has no reviewer."""
    for sheet in sheets:
        unclaimed = set()
        for place, row in read_table(sheet, ("key",)):
            key = str(row.get("key")).strip().lower()
            for column, cell in row.items():
                if is_blank(cell):
                    continue
                if "error_tag" in column:
                    yield place, key, None, str(cell)
                elif "verdict" in column and not _REMARK.search(column):
                    yield place, key, f"{sheet}: {column}", str(cell)
                elif column not in (*_COLUMNS, *_GUIDANCE) and fold(cell) in get_args(_Verdict):
                    unclaimed.add(column)
        for column in sorted(unclaimed):
            progress.note(f'{sheet}: ignoring the column {column}. If it is a reviewer\'s, name it "{column} verdict".')


def _within_a_cell(text: str) -> str:
    if len(text) <= _CELL_CHARACTERS:
        return text
    return f"{text[:_CELL_CHARACTERS]} [cut here; the pairs file has the rest]"
