"""The command that says whether new responses beat old ones."""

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
    from flexjudge.scoring.figures import Figure
    from flexjudge.uses.winrate.standing import WinRate, WinRates


def winrate(
    file: Annotated[Path, Argument(help="Pairs, whose `response_b` is the new one. Or the old model's outputs.")],
    new: Annotated[Path | None, Argument(help="The new model's outputs, which are matched by id.")] = None,
    judge: Annotated[str, Option(help="A hub id, a folder, an endpoint URL, v3 or @champion.")] = "@champion",
    labels: Annotated[Path | None, Option(help="What `flexjudge label` wrote on a random sample.")] = None,
    target: Annotated[
        float | None,
        Option("--at-least", min=0, max=1, help="Exit with 3 if the rate is below this share, and 4 if it may be."),
    ] = None,
    trust_judge: Annotated[
        bool, Option("--trust-judge", help="With no labels, let the judge's own figure decide --at-least.")
    ] = False,
    pairs: Annotated[Path | None, Option(help="Also write the pairs as JSON Lines, for `flexjudge label`.")] = None,
    revision: Annotated[
        str | None, Option(help="A hub revision, or your name for the model behind an endpoint, to keep its replies.")
    ] = None,
    resume: Resume = False,
    rubric: Rubric = None,
    reference: ReferenceOption = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
    meanings: LabelMeanings = None,
    allow_outside: AllowOutside = False,
    allow_urls: AllowUrls = False,
    votes: Votes = 1,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Say how often the new response beats the old. Rows that have a label correct the judge's bias."""
    with command(as_json) as output:
        workspace = workspace_here()
        if trust_judge and target is None:
            raise InputError("--trust-judge is for --at-least, as in --at-least 0.5.")
        from flexjudge.records.decision import EXIT_CODES
        from flexjudge.records.files import check_output
        from flexjudge.release.opening import load_judge
        from flexjudge.uses.labels.purpose import save_purpose
        from flexjudge.uses.mining.drafts import with_media_in_reach, write_items
        from flexjudge.uses.winrate.battles import battles_between, battles_in, with_labels
        from flexjudge.uses.winrate.standing import verdicts_on, win_rates

        if pairs:
            check_output(pairs, file, new, labels, judge)
        model, params = load_judge(workspace, judge, profile, sets or (), revision)
        options = file_options(renamed, ignored, allow_outside, allow_urls, meanings)
        battles = battles_between(workspace, file, new, options) if new else battles_in(workspace, file, options)
        battles = [battle.guided(rubric, reference) for battle in battles]
        if pairs:
            written = with_media_in_reach(workspace, battles, file, pairs)
            write_items(pairs, with_media_in_reach(workspace, written, new or file, pairs))
            given = {"--judge": judge, "--revision": revision, "--votes": votes > 1 and votes, "--profile": profile}
            again = [f"{flag}={value}" for flag, value in given.items() if value]
            save_purpose(pairs, ["winrate", str(pairs), *again, *(f"--set={value}" for value in sets or ())])
        if labels:
            battles = with_labels(battles, labels)
        with workspace.lock():
            found = win_rates(battles, verdicts_on(workspace, model, params, battles, votes, resume))
        _warn(output, found, pairs if new else file)
        decision = None if target is None else found.against(target, trust_judge)
        if found.unread.is_total:
            decision = "inconclusive"

        def show() -> None:
            _show(output, found)
            if target is not None:
                output.line(f"At least {target:.1%}: {decision}")

        output.result(found.model_dump() | {"decision": decision}, show, EXIT_CODES[decision or "pass"])


def _warn(output: Output, found: "WinRates", to_label: Path | None) -> None:
    if explanation := found.unread.explanation():
        output.note(explanation)
    if found.no_verdict:
        output.note(f"{found.no_verdict:,} of {found.pairs:,} pairs have no verdict, which widens the intervals.")
    if found.uneven_labels:
        output.note(f"The labels look like no random sample, so the rate may be wrong: {found.uneven_labels}")
    if not found.labels:
        how = f"`flexjudge label` on {to_label}" if to_label else "--pairs FILE and `flexjudge label`"
        output.note(
            "No pair has a label, so the figure is only the judge's, and people may say otherwise. "
            f"Label 30 or more at random with {how}, and give --labels."
        )


def _show(output: Output, found: "WinRates") -> None:
    def row(name: str, rate: "WinRate") -> list[str]:
        return [name, f"{rate.pairs:,}", f"{rate.labels:,}", _in_words(rate.win_rate), _in_words(rate.judge_alone)]

    rows = [row("all", found), *(row(f"  {name}", rate) for name, rate in found.slices.items())]
    output.out.print(table(["", "pairs", "labels", "new wins, with 95% interval", "judge alone"], rows, numbers_from=1))
    if found.labels_saved is not None and found.labels < found.pairs:
        output.line(
            f"The labels alone give {_in_words(found.labels_alone)}. "
            f"The judge saved about {found.labels_saved:,} more of them."
        )


def _in_words(figure: "Figure | None") -> str:
    return f"{figure.value:.1%} ({figure.lower:.1%} to {figure.upper:.1%})" if figure else "no labels"
