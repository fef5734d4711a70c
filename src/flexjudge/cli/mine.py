"""Commands that make a hard benchmark from your own data."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flexjudge.cli.item_options import (
    AllowOutside,
    Ignored,
    LabelMeanings,
    ReferenceOption,
    Renamed,
    Rubric,
    file_options,
)
from flexjudge.cli.options import AllowUrls, Json, Profile, Resume, SetsOption, Votes, workspace_here
from flexjudge.cli.output import Output, command, table
from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.uses.mining.pairs import PairCounts


def mine(
    files: Annotated[list[Path], Argument(help="A judgments file for each weak judge, on the same items.")],
    suite: Annotated[str | None, Option(help="Which suite, where the files hold several.")] = None,
    items: Annotated[Path | None, Option(help="The items themselves, for --sheet.")] = None,
    sheet: Annotated[Path | None, Option(help="Write the kept pairs as a CSV sheet for people to review.")] = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
    meanings: LabelMeanings = None,
    allow_outside: AllowOutside = False,
    as_json: Json = False,
) -> None:
    """Keep the items that every judge gets wrong by majority."""
    with command(as_json) as output:
        if (items is None) != (sheet is None):
            raise InputError("--items and --sheet go together.")
        from flexjudge.uses.mining import steps as mining

        mined = mining.mine(files, suite)
        kept, total = mined.kept, mined.total
        if items and sheet:
            options = file_options(renamed, ignored, allow_outside, meanings=meanings)
            mining.sheet_of_kept(workspace_here(), mined, items, options, sheet)
        output.note(f"Every judge is wrong on {len(kept):,} of {total:,} items." + (f" Wrote {sheet}" if sheet else ""))
        output.result({"kept": kept}, lambda: None if sheet else output.line("\n".join(kept)))


def draft(
    answers: Annotated[Path, Argument(help="A file of questions, each with unlabelled `responses`.")],
    sheet: Annotated[Path, Option(help="The CSV sheet to write.")],
    judge: Annotated[str, Option(help="A strong judge.")] = "@champion",
    gap: Annotated[float, Option(min=0, max=1, help="How far a pair's word counts may differ, as a share.")] = 0.1,
    renamed: Renamed = None,
    ignored: Ignored = None,
    allow_outside: AllowOutside = False,
    votes: Votes = 1,
    resume: Resume = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Pair answers of similar length, and have a judge draft a label and a rationale for people to review."""
    with command(as_json) as output:
        workspace = workspace_here()
        from flexjudge.release.opening import load_judge
        from flexjudge.uses.mining import steps as mining

        options = file_options(renamed, ignored, allow_outside)
        made = mining.draft(
            workspace,
            answers,
            options,
            *load_judge(workspace, judge, profile, sets or ()),
            gap,
            votes,
            sheet,
            resume,
        )

        def show() -> None:
            words = ["flexjudge", "label", str(sheet), "--out", str(sheet.with_suffix(".labels.csv")), "--as", "NAME"]
            _show_dropped(output, made)
            output.line(f"Wrote {made.pairs:,} model-labelled pairs to {sheet}")
            output.line(f"Fill it in, or run: {shlex.join(words)}")

        output.result(made.model_dump() | {"sheet": sheet}, show)


def _show_dropped(output: Output, made: "PairCounts") -> None:
    if not made.dropped:
        return
    output.line(f"{made.questions - made.kept:,} of {made.questions:,} questions gave no pair. --gap keeps more.")
    for reason, count in made.dropped.items():
        output.line(f"  {reason}: {count:,}")
    rows = []
    for name, each in made.slices.items():
        counts = (f"{count:,}" for count in (each.questions, each.questions - each.kept, each.pairs))
        rows.append([name, *counts, f"{each.questions / made.questions:.0%}", f"{each.pairs / made.pairs:.0%}"])
    if rows:
        columns = ["slice", "questions", "dropped", "pairs", "share of questions", "share of pairs"]
        output.out.print(table(columns, rows, numbers_from=1))


def review(
    sheets: Annotated[
        list[Path],
        Argument(
            help="Labels files, or filled sheets. Each verdict column of a sheet is one reviewer.",
        ),
    ],
    out: Annotated[Path, Option(help="The suite to write, as JSON Lines.")],
    items: Annotated[
        Path | None,
        Option("--items", "--pairs", help="The items that were labelled.", show_default="beside the first sheet"),
    ] = None,
    keep_drafts: Annotated[
        bool, Option("--keep-drafts", help="Keep unreviewed pairs, marked with who labelled them.")
    ] = False,
    rubric: Rubric = None,
    reference: ReferenceOption = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
    allow_urls: AllowUrls = False,
    as_json: Json = False,
) -> None:
    """Read people's verdicts back, report their agreement, and write a suite that the gate can use."""
    with command(as_json) as output:
        from flexjudge.uses.mining import steps as mining

        options = file_options(renamed, ignored, allow_outside=False, allow_urls=allow_urls)
        result = mining.review(workspace_here(), sheets, items, options, keep_drafts, out, rubric, reference)

        def show() -> None:
            output.line(f"Wrote {result.kept:,} items to {out}")
            for reason, count in result.left_out.items():
                output.line(f"  left out, {reason}: {count:,}")
            for found in result.agreement:
                output.line(f"  {found}")

        output.result(result, show)
