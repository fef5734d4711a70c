"""Commands that make a hard benchmark from your own data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.item_options import AllowOutside, Ignored, Renamed, file_options
from flexjudge.cli.options import Json, Profile, SetsOption, Votes, workspace_here
from flexjudge.cli.output import command
from flexjudge.errors import InputError


def mine(
    files: Annotated[list[Path], Argument(help="A judgments file for each weak judge, on the same items.")],
    suite: Annotated[str | None, Option(help="Which suite, where the files hold several.")] = None,
    items: Annotated[Path | None, Option(help="The items themselves, for --sheet.")] = None,
    sheet: Annotated[Path | None, Option(help="Write the kept pairs as a CSV sheet for people to review.")] = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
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
            mining.sheet_of_kept(workspace_here(), mined, items, file_options(renamed, ignored, allow_outside), sheet)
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
        count = mining.draft(
            workspace,
            answers,
            options,
            *load_judge(workspace, judge, profile, sets or ()),
            gap,
            votes,
            sheet,
        )
        output.result(
            {"pairs": count, "sheet": sheet}, lambda: output.line(f"Wrote {count:,} model-labelled pairs to {sheet}")
        )


def review(
    sheets: Annotated[list[Path], Argument(help="The filled sheets. Each verdict column of each is one reviewer.")],
    out: Annotated[Path, Option(help="The suite to write, as JSON Lines.")],
    pairs: Annotated[
        Path | None, Option(help="The file that was written beside the sheet.", show_default="beside the first")
    ] = None,
    keep_drafts: Annotated[
        bool, Option("--keep-drafts", help="Keep unreviewed pairs, marked with who labelled them.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Read people's verdicts back, report their agreement, and write a suite that the gate can use."""
    with command(as_json) as output:
        from flexjudge.records.decision import figure
        from flexjudge.uses.mining import steps as mining

        result = mining.review(workspace_here(), sheets, pairs, keep_drafts, out)

        def show() -> None:
            output.line(f"Wrote {result.kept:,} pairs to {out}")
            for reason, count in result.left_out.items():
                output.line(f"  left out, {reason}: {count:,}")
            for found in result.agreement:
                output.line(
                    f"  kappa {figure(found.kappa, None)} on {found.pairs:,} pairs: {' and '.join(found.reviewers)}"
                )

        output.result(result, show)
