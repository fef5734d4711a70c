"""Review sheets: pairs go out to people as CSV, and their verdicts come back.

A spreadsheet changes text, dates and long numbers. So the pairs themselves stay in a file beside the sheet, and only
the key, the verdicts and the error tag are read back.
"""

import csv
import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal

from flexjudge.errors import InputError
from flexjudge.records.base import Record, digest_of, quoted, validated
from flexjudge.records.cells import Folded, Row, Text
from flexjudge.records.files import write_rows, writing
from flexjudge.records.items import Label, Pair
from flexjudge.records.tables import read_table

# Excel holds 32,767 characters in a cell.
_CELL_CHARACTERS = 32_000


class Draft(Pair):
    label: Label | None = None
    rationale: Text = ""
    labelled_by: Text = ""
    error_tag: Text | None = None

    @property
    def key(self) -> str:
        """Starts with a letter, so that no spreadsheet takes it for a number."""
        return f"k{digest_of(self.id)[:12]}"


class _Mark(Row):
    verdict: Annotated[Literal["a", "b", "tie", "drop"] | None, Folded] = None


class Agreement(Record):
    reviewers: tuple[str, str]
    pairs: int
    kappa: float | None


class Reviewed(Record):
    kept: int
    left_out: dict[str, int]
    error_tags: dict[str, int]
    agreement: list[Agreement]


def pairs_file(sheet: Path) -> Path:
    return sheet.with_suffix(".pairs.jsonl")


def write_sheet(sheet: Path, drafts: Sequence[Draft]) -> None:
    write_items(pairs_file(sheet), drafts)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(
        [
            "key",
            "verdict",
            "error_tag",
            "question",
            "media",
            "response_a",
            "response_b",
            "draft_label",
            "labelled_by",
            "rationale",
        ]
    )
    for draft in drafts:
        media = "\n".join(os.path.relpath(found.path, sheet.parent) for found in draft.all_media()) or draft.smiles
        cells = [
            draft.question,
            media,
            draft.response_a,
            draft.response_b,
            draft.label,
            draft.labelled_by,
            draft.rationale,
        ]
        writer.writerow([draft.key, "", "", *(_inert(cell or "") for cell in cells)])
    with writing(sheet) as file:
        # The BOM tells Excel that this is UTF-8.
        file.write(text.getvalue().encode("utf-8-sig"))


def write_items(path: Path, drafts: Iterable[Draft]) -> int:
    relative = (
        d.model_copy(update=d.with_files(lambda media: Path(os.path.relpath(media, path.parent)))) for d in drafts
    )
    return write_rows(
        path,
        (
            Draft(**draft.model_dump(exclude_defaults=True) | draft.model_dump(include={"response_a", "response_b"}))
            for draft in relative
        ),
    )


def read_reviews(sheets: Sequence[Path], drafts: Sequence[Draft], keep_drafts: bool) -> tuple[list[Draft], Reviewed]:
    """A pair is kept with the verdict that most of its reviewers gave."""
    by_key = {draft.key: draft for draft in drafts}
    verdicts: dict[str, dict[str, str]] = defaultdict(dict)
    tags: dict[str, Counter[str]] = defaultdict(Counter)
    for place, key, reviewer, cell in _cells(sheets):
        if key not in by_key:
            raise InputError(f"{place}: the key {quoted(key)} is not among the sheet's pairs.")
        if reviewer is None:
            tags[key][cell.strip().lower()] += 1
        elif (verdict := validated(_Mark, {"verdict": cell}, place).verdict) and verdicts[reviewer].setdefault(
            key, verdict
        ) != verdict:
            raise InputError(f"{place}: the key {key} has another verdict further up.")
    kept, left_out = [], Counter[str]()
    for key, draft in by_key.items():
        votes = Counter(given[key] for given in verdicts.values() if key in given)
        label, count = votes.most_common(1)[0] if votes else (None, 0)
        if not votes and keep_drafts and draft.label:
            kept.append(draft)
        elif label is None or label == "drop" or 2 * count <= votes.total():
            left_out[
                "not reviewed" if label is None else "no majority" if 2 * count <= votes.total() else "dropped"
            ] += 1
        else:
            tag = tags[key].most_common(1)[0][0] if tags[key] else None
            rationale = draft.rationale if label == draft.label else ""
            kept.append(
                draft.model_copy(
                    update={"label": label, "error_tag": tag, "rationale": rationale, "labelled_by": "reviewers"}
                )
            )
    counted = Counter(draft.error_tag for draft in kept if draft.error_tag)
    return kept, Reviewed(kept=len(kept), left_out=left_out, error_tags=counted, agreement=list(_agreement(verdicts)))


def _cells(sheets: Sequence[Path]) -> Iterator[tuple[str, str, str | None, str]]:
    """Each filled cell with its place, key and reviewer. Every `verdict...` column of every sheet is one reviewer."""
    for sheet in sheets:
        for place, row in read_table(sheet, ("key",)):
            for column, cell in row.items():
                if cell and str(cell).strip() and (column == "error_tag" or column.startswith("verdict")):
                    reviewer = None if column == "error_tag" else f"{sheet}: {column}"
                    yield place, str(row.get("key")).strip().lower(), reviewer, str(cell)


def _agreement(verdicts: dict[str, dict[str, str]]) -> Iterator[Agreement]:
    from sklearn.metrics import cohen_kappa_score

    for first, second in combinations(verdicts, 2):
        shared = sorted(verdicts[first].keys() & verdicts[second].keys())
        ours, theirs = ([verdicts[reviewer][key] for key in shared] for reviewer in (first, second))
        kappa = cohen_kappa_score(ours, theirs) if len({*ours, *theirs}) > 1 else None
        yield Agreement(reviewers=(first, second), pairs=len(shared), kappa=kappa)


def _inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from reading the text as a formula."""
    cell = (
        cell if len(cell) <= _CELL_CHARACTERS else f"{cell[:_CELL_CHARACTERS]} [cut here; the pairs file has the rest]"
    )
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
